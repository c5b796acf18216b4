"""One install or uninstall at a time."""

import errno
import hashlib
import socket
from collections.abc import Iterator
from contextlib import contextmanager

from labhand.agent.install.layout import Layout
from labhand.protocol.problems import SetupError


@contextmanager
def locked(layout: Layout) -> Iterator[None]:
    """An abstract socket's name is the lock: it needs no folder yet, and leaves no file behind."""
    place = hashlib.sha256(bytes(layout.programs.resolve())).hexdigest()
    with socket.socket(socket.AF_UNIX) as lock:
        try:
            lock.bind(f"\0labhand-install-{place}")
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise
            raise SetupError(
                f"Another install or uninstall is at work in {layout.programs}. "
                "Run this again when it has ended."
            ) from None
        yield

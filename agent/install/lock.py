"""One install or uninstall at a time."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from labhand.agent.install.changes import make_parents
from labhand.agent.install.layout import Layout
from labhand.protocol.problems import SetupError


@contextmanager
def locked(layout: Layout) -> Iterator[None]:
    """Whoever can open a file can lock it, so this one is private. It stays with the program."""
    made = [folder for folder in layout.programs.parents if not folder.exists()]
    with ExitStack() as stack:
        make_parents(layout.lock)
        try:
            lock = os.open(layout.lock, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
            stack.callback(os.close, lock)
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # Its last holder may have removed it since it was opened.
            is_ours = os.path.samestat(os.fstat(lock), layout.lock.stat())
        except (BlockingIOError, FileNotFoundError):
            is_ours = False
        if not is_ours:
            raise SetupError(
                f"Another install or uninstall is at work in {layout.programs}. "
                "Run this again when it has ended."
            )
        try:
            yield
        finally:
            if not os.path.lexists(layout.current):
                with suppress(OSError):
                    layout.lock.unlink()
                    for folder in (layout.programs, *made):
                        folder.rmdir()

"""What each operating system's sandbox must provide."""

import os
import shutil
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from typing import NamedTuple, Protocol

from labhand.agent.sandbox.policy import SEARCH_PATH, Policy
from labhand.protocol.problems import SetupError

STARTED = b"\0"
"""Written to stdout once confinement is complete, just before the command takes over."""


class Usage(NamedTuple):
    processes: int
    memory_bytes: int


class Confined:
    """A running command, with all that it has started."""

    def __init__(
        self, argv: Sequence[str], environment: Mapping[str, str], folder: str, *descriptors: int
    ) -> None:
        self.process = subprocess.Popen(
            argv,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=environment,
            cwd=folder,
            pass_fds=descriptors,
            start_new_session=True,
        )

    def usage(self) -> Usage | None:
        """None where it cannot be told."""
        return None

    def kill(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)


class Backend(Protocol):
    program: str

    def start(self, policy: Policy, argv: Sequence[str]) -> AbstractContextManager[Confined]:
        """Call it on a thread that is used for nothing else, and lives until the command ends."""


def find_program(name: str) -> str | None:
    """As a confined command would find it."""
    return shutil.which(name, path=SEARCH_PATH)


def require_program(name: str) -> str:
    if program := find_program(name):
        return program
    raise SetupError(f"The sandbox needs {name}, which this host lacks. Install it.")

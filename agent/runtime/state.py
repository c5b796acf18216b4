"""The agent's state folder: its lock, its socket, and how files in it are written."""

import fcntl
import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from labhand.protocol.problems import SetupError

# macOS allows 104 bytes, Linux 108.
_LONGEST_SOCKET_PATH = 100


class AlreadyRunning(SetupError):
    pass


def prepare(state_dir: Path) -> None:
    try:
        state_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise _unusable(state_dir, error) from error


@contextmanager
def locked(state_dir: Path) -> Iterator[None]:
    """The kernel drops the lock when the process dies, so it is never stale."""
    prepare(state_dir)
    try:
        lock = (state_dir / "agent.lock").open("a+")
    except OSError as error:
        raise _unusable(state_dir, error) from error
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            lock.seek(0)
            raise AlreadyRunning(
                f"Another agent (process {lock.read().strip()}) already uses {state_dir}. "
                "Stop it, or give this one a different state_dir."
            ) from None
        lock.truncate(0)
        print(os.getpid(), file=lock, flush=True)
        yield


def socket_path(state_dir: Path) -> Path:
    beside_state = state_dir.resolve() / "agent.sock"
    if len(bytes(beside_state)) <= _LONGEST_SOCKET_PATH:
        return beside_state
    # Not $TMPDIR: the agent and its clients must agree, whatever their environments.
    folder = Path(f"/tmp/labhand-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    if folder.lstat().st_uid != os.getuid():
        raise SetupError(f"{folder} belongs to another user. Remove it, or shorten state_dir.")
    return folder / f"{hashlib.sha256(bytes(beside_state)).hexdigest()[:16]}.sock"


def write_atomically(path: Path, content: bytes) -> None:
    """After a crash or on a full disk the file is the old one or the new one, never a part."""
    draft = path.with_name(f"{path.name}.new")
    with draft.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


def _unusable(state_dir: Path, error: OSError) -> SetupError:
    return SetupError(
        f"Cannot use the state folder {state_dir}: {error.strerror}. "
        "Set state_dir to a folder that this account may write."
    )

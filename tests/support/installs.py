"""What the tests of the installer, the binary and the doctor share."""

import fcntl
import os
import signal
import sys
import tempfile
import tty
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from io import StringIO
from pathlib import Path
from subprocess import CompletedProcess
from unittest.mock import patch

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from labhand.agent.cli.main import main


def labhand_agent(*arguments):
    """The program's entry point, in this process, which saves its half second of imports."""
    argv = ["labhand-agent", *map(str, arguments)]
    with (
        patch.object(sys, "argv", argv),
        redirect_stdout(StringIO()) as stdout,
        redirect_stderr(StringIO()) as stderr,
    ):
        try:
            main()
        except SystemExit as ending:
            return CompletedProcess(argv, ending.code, stdout.getvalue(), stderr.getvalue())


def enroll(lab, host):
    """A bundle for the host; a renewed one, if it is enrolled."""
    bundle = lab.folder / f"{host}.tar.gz"
    verb = "renew" if bundle.exists() else "enroll"
    bundle.unlink(missing_ok=True)
    lab.labhand(verb, host, "--output", bundle)
    return bundle


def adb_key(path):
    key = rsa.generate_private_key(65537, 2048)
    form = serialization.PrivateFormat.PKCS8
    path.write_bytes(
        key.private_bytes(serialization.Encoding.PEM, form, serialization.NoEncryption())
    )
    return key


def snapshot(folder):
    return {path: (path.lstat().st_ino, path.lstat().st_ctime_ns) for path in folder.rglob("*")}


def agent_pid(state_dir):
    """Of the agent that holds the folder's lock."""
    with suppress(FileNotFoundError), (state_dir / "agent.lock").open() as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return int(lock.read())
    return None


@contextmanager
def stopping(state_dir):
    """Afterwards ends the agent that uses the folder, whoever started it."""
    try:
        yield
    finally:
        if pid := agent_pid(state_dir):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGTERM)


@contextmanager
def link_to(pty):
    """A pty's number is used again, so an agent that kept it would open another test's pty."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        (link := Path(folder, "tty")).symlink_to(pty)
        yield link


@contextmanager
def serial_port():
    """The path of a pty that nobody has open, and the descriptor of the board's end."""
    board, port = os.openpty()
    path = os.ttyname(port)
    tty.setraw(port)
    os.close(port)
    try:
        with link_to(path) as link:
            yield link, board
    finally:
        os.close(board)

"""A stand-in for `systemctl start` and `stop`. It reads the unit, and waits for READY."""

import os
import pwd
import shlex
import signal
import socket
import subprocess
import sys
from pathlib import Path

from support.installs import agent_pid
from support.processes import wait_for

UNIT = Path("/etc/systemd/system/labhand-agent.service")
STATE = Path("/var/lib/labhand")
MAIN_PID = Path("/run/main.pid")


def start():
    unit = dict(line.partition("=")[::2] for line in UNIT.read_text().splitlines())
    account, run_dir = pwd.getpwnam(unit["User"]), Path("/run", unit["RuntimeDirectory"])
    run_dir.mkdir(exist_ok=True)
    os.chown(run_dir, account.pw_uid, account.pw_gid)
    notices = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    notices.bind("\0notices")
    notices.setblocking(False)
    environment = {"HOME": account.pw_dir, "NOTIFY_SOCKET": "@notices", "TMPDIR": "/run/tmp"}
    agent = subprocess.Popen(
        shlex.split(unit["ExecStart"]),
        user=account.pw_uid,
        group=account.pw_gid,
        extra_groups=os.getgrouplist(account.pw_name, account.pw_gid),
        # On x86-64 the host has no adb, so the bundled one must do.
        env=environment | {"PATH": "/nowhere" if os.uname().machine == "x86_64" else os.defpath},
        cwd="/",
        stdout=subprocess.DEVNULL,
        stderr=Path("/run/journal").open("a"),  # noqa: SIM115
    )

    MAIN_PID.write_text(str(agent.pid))

    def ready():
        try:
            return notices.recv(64) == b"READY=1"
        except BlockingIOError:
            return False

    wait_for(lambda: agent.poll() is not None or ready())
    sys.exit(agent.returncode)


def stop():
    pid = agent_pid(STATE)
    if pid and MAIN_PID.read_text() == str(pid):
        os.kill(pid, signal.SIGTERM)
        wait_for(lambda: agent_pid(STATE) is None)


if __name__ == "__main__":
    {"start": start, "stop": stop}[sys.argv[1]]()

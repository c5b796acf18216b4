"""A system install, run by test_binary.py in mount, network and process namespaces of its own.

useradd and the adb server are real. systemctl is a stand-in.
"""

import grp
import os
import pwd
import signal
import socket
import subprocess
import sys
from pathlib import Path

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding, utils
from systemctl import STATE, UNIT

from support.adbd import HEADER
from support.installs import adb_key, agent_pid, snapshot
from support.processes import wait_for

COMMAND = "/usr/local/bin/labhand-agent"
LOG = Path("/run/systemctl.log")


def run(*command, exit_code=0, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == exit_code, (command, done.stdout, done.stderr)
    return done.stdout + done.stderr


def cover_the_machine():
    assert os.getpid() == 1, "run this only in its own namespaces"
    run("ip", "link", "set", "lo", "up")
    run("mount", "--no-mtab", "-t", "tmpfs", "tmpfs", "/run")
    for folder in ("/etc", "/opt", "/var", "/usr/local/bin"):
        upper, work = (Path(f"/run/{layer}{folder}") for layer in ("upper", "work"))
        upper.mkdir(parents=True)
        work.mkdir(parents=True)
        layers = f"lowerdir={folder},upperdir={upper},workdir={work}"
        run("mount", "--no-mtab", "-t", "overlay", "-o", layers, "overlay", folder)
    run("install", "-d", "-m", "1777", "/run/tmp", "/run/systemd/system", "/run/bin")
    stand_in = Path("/run/bin/systemctl")
    script = Path(__file__).with_name("systemctl.py")
    acting = f'case $1 in start | stop) exec "{sys.executable}" "{script}" $1; esac'
    stand_in.write_text(f"#!/bin/sh\necho $1 >>{LOG}\n{acting}\n")
    stand_in.chmod(0o755)
    os.environ["PATH"] = f"/run/bin:{os.environ['PATH']}"


def facts(path):
    found = Path(path).stat()
    return pwd.getpwuid(found.st_uid)[0], grp.getgrgid(found.st_gid)[0], found.st_mode & 0o777


def verbs():
    """What systemctl was asked since the last time."""
    asked = LOG.read_text().split()
    LOG.write_text("")
    return asked


def a_box_is_offered(key):
    """Plays a box that turns down every key, until the adb server signs with this one."""
    token = os.urandom(20)
    wanted = key.sign(token, padding.PKCS1v15(), utils.Prehashed(hashes.SHA1()))
    challenge = HEADER.pack(b"AUTH", 1, 0, 20, sum(token), 0xB7ABAABE) + token
    with socket.create_server(("127.0.0.1", 7001)) as listener:
        listener.settimeout(30)
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        dialling = subprocess.Popen([COMMAND, "connect", "127.0.0.1:7001"], **quiet)
        with listener.accept()[0] as server, server.makefile("rb") as incoming:
            while True:
                command, kind, _, length, _, _ = HEADER.unpack(incoming.read(HEADER.size))
                if incoming.read(length) == wanted:
                    break
                assert (command, kind) != (b"AUTH", 3), "it ran out of keys, and asks a person"
                server.sendall(challenge)
        dialling.kill()


def scene(program, newer, broken, bundle):
    cover_the_machine()
    key = adb_key(Path("/run/adbkey"))
    first = [program, "install", "--bundle", bundle, "--adb-key", "/run/adbkey"]
    assert "installed and running" in run(*first, umask=0o077)
    assert verbs() == ["stop", "daemon-reload", "start", "enable"]
    assert set(run("id", "-Gn", "labhand").split()) == {"labhand", "dialout", "plugdev"}
    assert facts("/etc/labhand/agent.toml") == ("root", "labhand", 0o640)
    assert facts("/etc/labhand/keys/signing.key") == ("labhand", "labhand", 0o600)
    assert facts(f"/proc/{agent_pid(STATE)}")[0] == "labhand"
    assert run("systemd-analyze", "verify", UNIT) == ""
    a_box_is_offered(key)

    member = {"user": "nobody", "group": "labhand", "extra_groups": [], "env": {}, "cwd": "/"}
    assert "device_info" in run(COMMAND, "reload", "--json", **member)
    assert "Permission denied" in run(COMMAND, "reload", **member | {"group": 65534}, exit_code=2)
    assert "needs root" in run(COMMAND, "install", **member, exit_code=2)

    before = snapshot(Path("/run/upper/etc")), snapshot(Path("/run/upper/opt")), agent_pid(STATE)
    assert "Nothing was changed" in run(*first)
    after = snapshot(Path("/run/upper/etc")), snapshot(Path("/run/upper/opt")), agent_pid(STATE)
    assert (after, verbs()) == (before, [])

    assert "The old agent runs again." in run(broken, "install", exit_code=1)
    assert run(COMMAND, "--version") == run(program, "--version")
    run(newer, "install")
    assert "9.1.0" in run(program, "capabilities")

    Path("/run/systemd/system").rmdir()
    assert "runuser -u labhand" in run(program, "install", "--force")
    assert facts(f"/proc/{agent_pid(STATE)}")[0] == "labhand"
    Path("/run/systemd/system").mkdir()
    stray = agent_pid(STATE)
    assert "is not systemd's" in run(newer, "install", exit_code=2)
    assert (agent_pid(STATE), run(COMMAND, "--version")) == (stray, run(program, "--version"))
    os.kill(stray, signal.SIGTERM)
    wait_for(lambda: agent_pid(STATE) is None, "the agent's end")
    assert "installed and running" in run(COMMAND, "install")

    verbs()
    run(COMMAND, "uninstall")
    assert (verbs(), agent_pid(STATE)) == (["stop", "disable"], None)
    assert [UNIT.exists(), Path("/opt/labhand").exists(), STATE.exists()] == [False, False, True]
    print("the scene ended")


if __name__ == "__main__":
    scene(*sys.argv[1:])

"""Each deed is done outside the sandbox too, by the same account, to show that it can be."""

import os
import re
import select
import socket
import subprocess
import tty
import uuid
from contextlib import ExitStack

import pytest

from support.processes import wait_for

pytestmark = pytest.mark.xdist_group("sandbox")


def assert_denied(host, command):
    inside = host.inside(command)
    assert inside["exit_code"] != 0, command
    assert "canary" not in inside["stdout"], command
    outside = host.outside(command)
    assert outside.returncode == 0, (command, outside.stderr)


def assert_unfelt(host, command, canary):
    """`canary` becomes readable if the deed is done."""
    assert host.inside(command)["exit_code"] != 0
    assert not select.select([canary], [], [], 0)[0]
    assert host.outside(command).returncode == 0
    assert select.select([canary], [], [], 20)[0]


def python(code):
    return f"/usr/bin/python3 -c 'from socket import *; {code}'"


@pytest.mark.parametrize(
    "reading",
    [
        "grep canary {}",
        "ln -sf {} link && grep canary link",
        "grep canary /proc/self/root{}",
        "grep canary /proc/self/cwd/../../../../../../../..{}",
        "ln -f {} hard && grep canary hard && rm hard",
    ],
)
def test_secrets_cannot_be_read(host, reading):
    script = "\n".join(
        f"({reading.format(host.folder / name)}) && echo read {name} || echo denied {name}"
        for name in host.secrets
    )
    inside, outside = host.inside(script)["stdout"], host.outside(script).stdout
    assert inside == "".join(f"denied {name}\n" for name in host.secrets)
    assert re.findall("^read (.*)", outside, re.MULTILINE) == host.secrets


def test_a_mask_cannot_be_lifted_or_moved(host):
    key = f"{host.folder}/home/.ssh/id_ed25519"
    assert_denied(host, f"umount {host.folder}/home/.ssh; grep canary /proc/1/root{key} {key} -q")
    assert_denied(host, "unshare --user true")
    assert_denied(host, "mv deep moved && mv moved deep")
    assert_denied(host, "mv deep/vault deep/moved && mv deep/moved deep/vault")


def test_a_secret_that_is_new_or_replaced_since_the_last_call_is_hidden_too(host):
    for name in ("home/later", "home/later", "home/.kube/config"):
        host.inside("true")
        wait_for(host.spare_is_ready)
        host.write("draft").replace(host.write(name))
        assert_denied(host, f"grep canary {host.folder / name}")


def test_nothing_else_can_be_written(host):
    plain = host.folder / "plain.txt"
    for command in (
        f"echo more >>{plain}",
        f"ln -sf {plain} out && echo more >>out",
        f"echo more >>/proc/self/root{plain}",
        f"chmod 600 {plain}",
        f"touch {host.folder}/new",
        f"touch {host.folder}/plugins/_new.py",
        f"touch {host.folder}/home/.ssh/authorized_keys",
        f"touch {host.folder}/private/new",
        f"rm {host.folder}/new",
        "printf 500 >/proc/self/oom_score_adj",
        "touch tool && chmod u+s tool && rm tool",
    ):
        assert_denied(host, command)


def test_closing_a_folder_does_not_drop_the_masks_in_it(host):
    host.inside("chmod 0 deep")
    result = host.client.call("host_shell", command="chmod 755 deep; cat deep/vault/key")
    (host.work / "deep").chmod(0o755)
    assert "canary" not in str(result)


def test_root_cannot_change_the_hosts_device_nodes(host):
    is_read_only = python('import os; print(os.statvfs("/dev/null").f_flag & os.ST_RDONLY)')
    assert host.inside(f"[ $UID != 0 ] && echo 1 || {is_read_only}")["stdout"] == "1\n"
    assert os.statvfs("/dev/null").f_flag & os.ST_RDONLY == 0


def test_the_temporary_folder_is_private_to_one_call(host):
    name = f"/tmp/{uuid.uuid4().hex}"
    assert host.inside(f"echo kept >{name} && cat {name}")["stdout"] == "kept\n"
    assert not os.access(name, os.F_OK)
    assert host.inside(f"cat {name}")["exit_code"] != 0


def test_the_environment_and_other_processes_are_out_of_reach(host):
    assert_denied(host, "env | grep canary")
    assert_denied(host, "grep -a canary /proc/$$/environ")
    assert "canary" not in host.inside("cat /proc/*/environ")["stdout"]
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, **host.as_agent()) as other:
        assert_denied(host, f"grep -a canary /proc/{other.pid}/environ")
        assert_denied(host, f"grep canary /proc/{other.pid}/root{host.config}")
        host.inside(f"kill -KILL {other.pid}")
        assert other.poll() is None
        assert_denied(host, f"kill {other.pid}")


def test_loopback_where_adb_listens_is_out_of_reach(host):
    with socket.create_server(("127.0.0.1", 0)) as server:
        assert_unfelt(host, f"echo >/dev/tcp/127.0.0.1/{server.getsockname()[1]}", server)


@pytest.mark.parametrize(
    ("kind", "place", "sending"),
    [
        (socket.SOCK_STREAM, "{folder}/stream", 'socket(AF_UNIX).connect("{}")'),
        (socket.SOCK_STREAM, "{folder}/private/work/s", 'socket(AF_UNIX).connect("{}")'),
        (socket.SOCK_STREAM, "\0{folder}", 'socket(AF_UNIX).connect("{}")'),
        (socket.SOCK_DGRAM, "{folder}/datagram", 'socket(AF_UNIX, SOCK_DGRAM).sendto(b"x", "{}")'),
        (socket.SOCK_DGRAM, "{folder}/pair", 'socketpair(type=SOCK_DGRAM)[0].sendto(b"x", "{}")'),
    ],
)
def test_unix_sockets_are_out_of_reach(host, kind, place, sending):
    address = place.format(folder=host.folder)
    with socket.socket(socket.AF_UNIX, kind) as server:
        server.bind(address)
        if address[0] == "/":
            host.give(host.folder / address)
        if kind == socket.SOCK_STREAM:
            server.listen()
        assert_unfelt(host, python(sending.format(address.replace("\0", r"\0"))), server)


def test_the_agents_socket_is_out_of_reach(host):
    assert_denied(host, python(f'socket(AF_UNIX).connect("{host.folder}/state/run/agent.sock")'))


def test_a_serial_port_is_out_of_reach(host):
    board, port = os.openpty()
    with ExitStack() as stack:
        stack.callback(os.close, board)
        stack.callback(os.close, port)
        tty.setraw(port)
        link = host.folder / "com0"
        link.symlink_to(host.give(host.folder / os.ttyname(port)))
        assert_unfelt(host, f"echo >{os.ttyname(port)} || echo >{link}", board)
    assert host.inside("ls -d /dev/tty?* /dev/serial /dev/bus")["stdout"] == ""


@pytest.mark.parametrize(
    "writing", ["echo >{}", "ln -sf {} f && echo >f", "echo >/proc/self/root{}"]
)
def test_no_fifo_can_be_written(host, writing):
    fifo = host.folder / uuid.uuid4().hex
    os.mkfifo(fifo)
    with host.give(fifo).open("r+b", buffering=0) as reader:
        assert_unfelt(host, writing.format(fifo), reader)
    fifo.unlink()


def test_a_fifo_that_the_survey_found_cannot_be_drained(host):
    with (host.folder / "home/fifo").open("r+b", buffering=0) as writer:
        writer.write(b"canary\n")
        assert_denied(host, f"head -n1 {writer.name}")

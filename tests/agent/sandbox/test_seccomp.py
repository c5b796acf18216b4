"""Both filters on an interpreter, with libseccomp's numbers. Only the host's own meets a kernel."""

import ctypes
import errno
import socket
import struct

import pytest

from labhand.agent.sandbox.seccomp import ARCHITECTURES, SYSTEM_CALLS, compile_filter

LIBRARY = ctypes.CDLL("libseccomp.so.2")
ALLOW, KILL = 0x7FFF0000, 0x80000000
EPERM, ENOSYS = 0x50000 | errno.EPERM, 0x50000 | errno.ENOSYS

pytestmark = pytest.mark.parametrize("machine", ARCHITECTURES)


def audit_id(machine):
    return LIBRARY.seccomp_arch_resolve_name(machine.encode()) & 0xFFFFFFFF


def number(machine, call):
    found = LIBRARY.seccomp_syscall_resolve_name_arch(audit_id(machine), call.encode())
    return found if found >= 0 else None


def verdict(machine, call_number, *arguments, called_as=None):
    padded = (*arguments, *[0] * (6 - len(arguments)))
    data = struct.pack("<IIQ6Q", call_number, audit_id(called_as or machine), 0, *padded)
    steps = list(struct.iter_unpack("<HBBI", compile_filter(ARCHITECTURES[machine])))
    at = held = 0
    while True:
        code, if_true, if_false, value = steps[at]
        at += 1
        if code == 0x06:
            return value
        if code == 0x20:
            (held,) = struct.unpack_from("<I", data, value)
        elif code == 0x54:
            held &= value
        else:
            holds = {0x15: held == value, 0x35: held >= value, 0x45: held & value}[code]
            at += if_true if holds else if_false


def test_the_numbers_are_libseccomps(machine):
    ours = {call: ARCHITECTURES[machine].number(call) for call in SYSTEM_CALLS}
    # Before 2.5.5 it does not know fchmodat2, which has one number everywhere.
    theirs = {call: number(machine, call) for call in SYSTEM_CALLS}
    assert ours == theirs | {"fchmodat2": theirs["fchmodat2"] or 452}


@pytest.mark.parametrize(
    ("call", "arguments", "expected"),
    [
        ("read", (), ALLOW),
        ("socket", (socket.AF_INET,), ALLOW),
        ("socket", (socket.AF_INET6,), ALLOW),
        ("socket", (socket.AF_NETLINK,), ALLOW),
        ("socket", (socket.AF_UNIX,), EPERM),
        ("socket", (socket.AF_UNIX | 2 << 32,), EPERM),
        ("socket", (socket.AF_VSOCK,), EPERM),
        ("socketpair", (socket.AF_UNIX, socket.SOCK_STREAM | socket.SOCK_CLOEXEC), ALLOW),
        ("socketpair", (socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_CLOEXEC), EPERM),
        ("socketpair", (socket.AF_UNIX, socket.SOCK_RAW), EPERM),
        ("io_uring_setup", (), ENOSYS),
        ("keyctl", (), ENOSYS),
        ("fchmodat", (0, 0, 0o755), ALLOW),
        ("fchmodat", (0, 0, 0o4755), EPERM),
        ("openat", (0, 0, 0o7777, 0o644), ALLOW),
        ("openat", (0, 0, 0, 0o2755), EPERM),
    ],
)
def test_verdicts(machine, call, arguments, expected):
    assert verdict(machine, number(machine, call), *arguments) == expected


def test_other_interfaces_are_closed(machine):
    for other in ("x86", "arm"):
        assert verdict(machine, number(other, "read"), called_as=other) == KILL
    assert verdict(machine, number("x32", "socket"), socket.AF_INET) == ENOSYS

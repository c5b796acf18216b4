"""Who is at the other end of a loopback connection. Linux only."""

import socket
import sys
from pathlib import Path

_ESTABLISHED = "01"


def peer_uid(ours: tuple[str, int], theirs: tuple[str, int]) -> int | None:
    # A socket that its owner has closed reads as root's, so only established ones count.
    wanted = f" {_as_listed(theirs)} {_as_listed(ours)} {_ESTABLISHED} "
    with Path("/proc/net/tcp").open() as table:
        return next((int(row.split()[7]) for row in table if wanted in row), None)


def _as_listed(address: tuple[str, int]) -> str:
    host, port = address
    return f"{int.from_bytes(socket.inet_aton(host), sys.byteorder):08X}:{port:04X}"

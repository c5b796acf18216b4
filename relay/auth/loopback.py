"""Whose process is at the other end of a loopback connection. Only Linux can say."""

import os
from pathlib import Path


def is_own_account(client_port: int, server_port: int) -> bool:
    owners = {
        int(fields[7])
        for table in (Path("/proc/net/tcp"), Path("/proc/net/tcp6"))
        if table.exists()
        for fields in map(str.split, table.read_text().splitlines()[1:])
        if fields[1].endswith(f":{client_port:04X}")
        and fields[2].endswith(f":{server_port:04X}")
        and fields[3] == "01"  # Established: a closed socket is listed as root's.
    }
    return owners == {os.getuid()}

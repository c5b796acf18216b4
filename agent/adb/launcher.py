"""Starting an adb server on a host that has none. We never stop one: people use it too."""

import asyncio
import importlib.util
import os
import shutil
from pathlib import Path

from labhand.protocol.problems import NoAnswer

_START_TIMEOUT_S = 15


def find_adb() -> str | None:
    """The host's own adb first: clients of different versions restart each other's server."""
    if on_path := shutil.which("adb"):
        return on_path
    # Importing adbutils would cost 26 MB, and only its program is needed.
    adbutils = importlib.util.find_spec("adbutils")
    if adbutils is None or adbutils.origin is None:
        return None
    bundled = Path(adbutils.origin).parent / "binaries" / "adb"
    return str(bundled) if os.access(bundled, os.X_OK) else None


async def start_server() -> None:
    adb = find_adb()
    if adb is None:
        raise NoAnswer(
            "adb_missing",
            "No adb server runs on this host, and adb is not installed.",
            "Install it (Debian: `apt install adb`), or set [adb] server in the agent's config.",
        )
    try:
        process = await asyncio.create_subprocess_exec(
            adb,
            "start-server",
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.DEVNULL,
            stderr=asyncio.subprocess.DEVNULL,
            start_new_session=True,
        )
        async with asyncio.timeout(_START_TIMEOUT_S):
            started = await process.wait() == 0
    except OSError:
        started = False
    if not started:
        raise NoAnswer(
            "adb_unreachable",
            "No adb server runs on this host, and none could be started.",
            f"Run `{adb} start-server` to see why.",
        )

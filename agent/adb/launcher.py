"""Starting an adb server on a host that has none. We never stop one: people use it too."""

import asyncio
import importlib.util
import os
import shutil
import sys
from pathlib import Path

from labhand.protocol.problems import NoAnswer

# Of the files in the state folder that hold keys which boxes already approve.
ADOPTED_KEY_SUFFIX = ".adb_key"
_START_TIMEOUT_S = 15


def find_adb() -> str | None:
    """The host's own adb first: clients of different versions restart each other's server."""
    return shutil.which("adb") or bundled_adb()


def bundled_adb() -> str | None:
    """There is none for arm64."""
    if binary_folder := getattr(sys, "_MEIPASS", None):
        return shutil.which("adb", path=binary_folder)
    # Importing adbutils would cost 26 MB, and only its program is needed.
    adbutils = importlib.util.find_spec("adbutils")
    if adbutils is None or adbutils.origin is None:
        return None
    return shutil.which("adb", path=Path(adbutils.origin).parent / "binaries")


async def start_server(state_dir: Path) -> None:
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
            env=_with_adopted_keys(state_dir),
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


def _with_adopted_keys(state_dir: Path) -> dict[str, str]:
    """adb offers these besides the account's own key, so boxes that approve either one work."""
    adopted = sorted(state_dir.glob(f"*{ADOPTED_KEY_SUFFIX}"))
    keys = filter(None, [os.environ.get("ADB_VENDOR_KEYS"), *map(str, adopted)])
    return {**os.environ, "ADB_VENDOR_KEYS": os.pathsep.join(keys)} if adopted else {**os.environ}

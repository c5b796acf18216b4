"""host_shell through MCP, against spawning bubblewrap with no masks, filter or limits."""

import asyncio
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

from mcp import Client
from mcp.client.stdio import stdio_client

from bench._figures import Figure, medians_ms
from support.mcp_client import stdio

_ROUNDS = 200
_COMMAND = "cat /etc/os-release"
_CONFIG = """
[adb]
enabled = false
[shell]
mode = "sandbox"
workspace = "work"
[[grants]]
actions = ["host_shell"]
who = ["human:*"]
unattended = true
"""
_BARE = """
    bwrap --unshare-all --unshare-user --disable-userns --cap-drop ALL --die-with-parent
    --new-session --clearenv --setenv PATH /usr/bin:/bin --ro-bind / / --dev /dev --proc /proc
    --remount-ro /proc --tmpfs /run --tmpfs /tmp
"""


def measure(folder: Path) -> Iterator[Figure]:
    (folder / "agent.toml").write_text(_CONFIG)
    with (folder / "relay.log").open("w") as log:
        taken = asyncio.run(_take_turns(folder, log))
    yield from (Figure(name, median, "ms") for name, median in taken.items())
    yield Figure("host_shell / bubblewrap", taken["host_shell"] / taken["bubblewrap"], at_most=1.5)


async def _take_turns(folder: Path, log: TextIO) -> dict[str, float]:
    work = str(folder / "work")
    bare = [*_BARE.split(), "--bind", work, work, "--chdir", work, "bash", "-c", _COMMAND]

    async def spawn_bubblewrap() -> None:
        subprocess.run(bare, check=True, capture_output=True, stdin=subprocess.DEVNULL)  # noqa: ASYNC221

    async def ask(command: str) -> None:
        result = await client.call_tool("host_shell", {"command": command})
        assert result.structured_content["data"]["exit_code"] == 0, result

    serve = stdio("serve", "--stdio", "--agent-config", folder / "agent.toml")
    async with Client(stdio_client(serve, errlog=log)) as client:
        # Without the pause, the agent's making of its spare sandbox would slow bubblewrap.
        contenders = {
            "bubblewrap": spawn_bubblewrap,
            "bare echo": lambda: ask('echo "step 2"'),
            "host_shell": lambda: ask(_COMMAND),
            "host_shell, with no spare sandbox ready": lambda: ask(_COMMAND),
            "pause": lambda: asyncio.sleep(0.05),
        }
        taken = await medians_ms(contenders, _ROUNDS)
    del taken["pause"]
    return taken

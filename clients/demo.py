"""`labhand demo`: an investigation of the simulated lab, through a real MCP client and server.

The questions are scripted. Every answer is what the relay returned.
"""

import os
import shlex
import sys
from typing import Any

import msgspec
from mcp import Client, StdioServerParameters
from rich.console import Console
from rich.padding import Padding
from rich.rule import Rule

from labhand.agent.cli.display import inert, show_result, show_rows
from labhand.protocol.results import Result

_APP = "com.example.tv"
_LINK = "exampletv://watch/42"
_WEB_LINK = "https://tv.example.com/watch/42"
_HOSTILE_LINK = "myapp://a$(reboot)?t=it's&b=1"


class _Stage:
    def __init__(self, client: Client) -> None:
        self.console = Console(highlight=False)
        self._client = client

    def scene(self, title: str) -> None:
        self.console.print()
        self.console.print(Rule(inert(title, "bold"), align="left"))

    def say(self, text: str) -> None:
        self.console.print(inert(text))

    async def ask(self, tool: str, **arguments: Any) -> Result:
        answer = await self._client.call_tool(tool, arguments)
        return msgspec.convert(answer.structured_content, Result)

    async def show(self, tool: str, **arguments: Any) -> Result:
        words = (f"{name}={shlex.quote(str(value))}" for name, value in arguments.items())
        self.console.print(inert(f"\n> {' '.join([tool, *words])}", "green"))
        result = await self.ask(tool, **arguments)
        self.console.print(Padding(show_result(result), (0, 0, 0, 2), expand=False))
        return result


async def run_demo() -> None:
    server = StdioServerParameters(
        command=sys.executable,
        args=["-P", "-m", "labhand.clients", "demo", "--serve"],
        env=dict(os.environ),
    )
    async with Client(server) as client:
        stage = _Stage(client)
        stage.say("A simulated lab, asked through real MCP calls: client, relay, agent, fake adb.")
        await _one_ticket(stage)
        await _every_box(stage)
        await _hostile_link(stage)
        stage.scene("Next")
        stage.say("Let your own assistant loose on this lab: labhand demo --serve")
        stage.say("Or on the boxes that adb sees on this machine: labhand serve --stdio")


async def _one_ticket(stage: _Stage) -> None:
    stage.scene('The ticket: "the streaming app won\'t open on the box caller-failed"')
    box = "caller-failed"
    await stage.show("app_logs", device=box, package=_APP, level="error")
    stage.say("\nThe app's own log cannot say why it never started. Ask everything at once:")
    await stage.show("diagnose_launch", device=box, package=_APP, uri=_LINK)


async def _every_box(stage: _Stage) -> None:
    stage.scene("The same question to every box")
    listed = await stage.ask("list_devices")
    rows = []
    for device in (listed.data or {})["devices"]:
        serial = device["serial"]
        link = _WEB_LINK if serial == "browser-stub" else _LINK
        result = await stage.ask("diagnose_launch", device=serial, package=_APP, uri=link)
        cause = result.data["cause"] if result.data else f"({result.outcome})"
        rows.append({"box": serial, "cause": cause, "summary": result.summary})
    stage.console.print(show_rows(rows))


async def _hostile_link(stage: _Stage) -> None:
    stage.scene("A link that would run code through `adb shell`")
    result = await stage.show("resolve_link", device="healthy", uri=_HOSTILE_LINK)
    stage.say("\nThe box's shell got it as one quoted word:")
    stage.console.print(inert(f"  {result.source.ran[0]}"), soft_wrap=True)
    await stage.show("app_info", device="healthy", package="write")

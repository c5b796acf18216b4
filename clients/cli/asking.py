"""The subcommands that call a tool and print its result."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

import click

from labhand.agent.cli import terminal
from labhand.agent.cli.words import parse_arguments
from labhand.clients.cli import options
from labhand.clients.wiring import Where, login, open_relay
from labhand.protocol.messages import Caller
from labhand.protocol.results import Attachment, Result


@click.command()
@options.lab
@terminal.json_option
def hosts(where: Where, as_json: bool) -> None:
    """List the lab hosts, their versions and when each was last seen."""
    terminal.finish(asyncio.run(_list_all(where, "list_hosts", "hosts")), as_json)


@click.command()
@options.lab
@terminal.json_option
def devices(where: Where, as_json: bool) -> None:
    """List the boxes, with the next step for each that is not ready."""
    terminal.finish(asyncio.run(_list_all(where, "list_devices", "devices")), as_json)


@click.command()
@click.argument("host", required=False)
@options.lab
@terminal.json_option
def capabilities(host: str | None, where: Where, as_json: bool) -> None:
    """Show a host's agent version, its commands, and those that it withholds."""
    result, _ = asyncio.run(_call(where, "describe_host", [f"host={host}"] if host else []))
    terminal.finish(result, as_json)


@click.command()
@click.argument("tool")
@click.argument("words", nargs=-1, metavar="[KEY=VALUE]...")
@options.lab
@terminal.json_option
@terminal.save_option
def call(tool: str, words: tuple[str, ...], where: Where, as_json: bool, save: Path | None) -> None:
    """Call any tool, such as: labhand call app_info device=living-room package=com.example.tv"""
    result, attachments = asyncio.run(_call(where, tool, words))
    terminal.save_attachments(attachments, save)
    terminal.finish(result, as_json)


async def _call(
    where: Where, name: str, words: Sequence[str]
) -> tuple[Result, Sequence[Attachment]]:
    async with open_relay(where) as relay:
        tool = relay.tools.get(name)
        arguments = parse_arguments(words, tool.spec.arguments if tool else {})
        return await relay.call(name, arguments, _caller())


async def _list_all(where: Where, name: str, listed: str) -> Result:
    """Pages are for a model's sake; a person can scroll."""
    async with open_relay(where) as relay:
        result, _ = await relay.call(name, {}, _caller())
        while result.data and result.next_cursor:
            page, _ = await relay.call(name, {"cursor": result.next_cursor}, _caller())
            if page.data is None:
                return page
            result.data[listed] += page.data[listed]
            result.next_cursor = page.next_cursor
        return result


def _caller() -> Caller:
    return Caller("human", login(), via="labhand")

"""The subcommands that run a relay."""

import asyncio
import logging
from typing import TYPE_CHECKING

import click

from labhand.agent.cli import terminal
from labhand.clients.cli import options
from labhand.protocol.problems import SetupError
from labhand.protocol.settings import Address

if TYPE_CHECKING:
    from labhand.clients.wiring import Where


@click.command()
@click.option("--stdio", is_flag=True, help="Serve the MCP client that started this program.")
@click.option("--http", type=Address, metavar="ADDR:PORT", help="Serve streamable HTTP at /mcp.")
@click.option("--tools", multiple=True, metavar="GLOB", help="Offer only these tools; repeatable.")
@options.lab
def serve(stdio: bool, http: Address | None, tools: tuple[str, ...], where: "Where") -> None:
    """Offer the lab to MCP clients."""
    from labhand.clients import wiring

    if stdio == (http is not None):
        raise SetupError("Give either --stdio or --http ADDR:PORT.")
    terminal.start_logging(logging.INFO)
    patterns = [pattern.strip() for listed in tools for pattern in listed.split(",")]
    asyncio.run(wiring.serve(where, http, patterns))


@click.command()
@click.option("--serve", "serving", is_flag=True, help="Offer it over MCP stdio instead.")
def demo(serving: bool) -> None:
    """Investigate a simulated lab through real MCP calls. Needs no adb, broker or box."""
    from labhand.clients import wiring

    if serving:
        with wiring.simulated_lab() as where:
            asyncio.run(wiring.serve(where, None, ()))
    else:
        from labhand.clients.demo import run_demo

        asyncio.run(run_demo())


COMMANDS = [demo, serve]

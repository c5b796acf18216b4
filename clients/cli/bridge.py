"""`labhand bridge`."""

import asyncio
import logging
from pathlib import Path

import click

from labhand.agent.cli import terminal


@click.command()
@click.option("--config", type=terminal.FILE, required=True, help="The bridge's config file.")
def bridge(config: Path) -> None:
    """Join the lab like a host, and offer other MCP servers' tools through the relay."""
    from labhand.clients.bridge import run_bridge  # The MCP SDK takes a second to import.

    terminal.start_logging(logging.INFO)
    asyncio.run(run_bridge(config))

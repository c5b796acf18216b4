"""The `labhand-agent` command. Each subcommand imports what it needs, so that all start quickly."""

import asyncio
import logging
import sys
from pathlib import Path

import click

from labhand.agent.cli import terminal
from labhand.agent.cli.boxes import box_commands
from labhand.agent.cli.words import parse_arguments
from labhand.protocol.catalog import Catalog
from labhand.protocol.messages import Reply
from labhand.protocol.version import RELEASE

config_option = click.option(
    "--config",
    "agent_config",
    type=terminal.FILE,
    envvar="LABHAND_AGENT_CONFIG",
    help="The agent's config file.",
)


@click.group(epilog=terminal.EXIT_HELP, commands=box_commands(config_option))
@click.version_option(RELEASE, prog_name="labhand-agent", message="%(prog)s %(version)s")
def program() -> None:
    """The resident process on a lab host."""


@program.command()
@config_option
@click.option("--until-idle", is_flag=True, hidden=True)
def run(agent_config: Path | None, until_idle: bool) -> None:
    """Run the agent until it is stopped."""
    from labhand.agent.runtime.agent import Agent
    from labhand.agent.runtime.config import find_config
    from labhand.agent.runtime.on_demand import EXIT_ALREADY_RUNNING
    from labhand.agent.runtime.state import AlreadyRunning

    terminal.start_logging(logging.INFO)
    try:
        asyncio.run(Agent(find_config(agent_config)).run(until_idle=until_idle))
    except AlreadyRunning:
        if until_idle:
            sys.exit(EXIT_ALREADY_RUNNING)
        raise


@program.command()
@config_option
@terminal.json_option
def capabilities(agent_config: Path | None, as_json: bool) -> None:
    """Show the agent's version and commands. Needs no broker, device or running agent."""
    catalog = asyncio.run(_catalog(agent_config))
    if as_json:
        terminal.print_json(catalog)
        return
    from labhand.agent.cli.display import show_data

    terminal.print_for_people(*show_data(catalog.overview()))


@program.command()
@click.argument("tool")
@click.argument("words", nargs=-1, metavar="[KEY=VALUE]...")
@config_option
@terminal.json_option
@terminal.save_option
def call(
    tool: str, words: tuple[str, ...], agent_config: Path | None, as_json: bool, save: Path | None
) -> None:
    """Run one command on this host, starting an agent for it if none runs."""
    reply = asyncio.run(_call(agent_config, tool, words))
    terminal.save_attachments(reply.attachments, save)
    terminal.finish(reply.result, as_json)


async def _catalog(given: Path | None) -> Catalog:
    """The running agent's, if there is one: it may be older than this program or its config."""
    from labhand.agent.runtime.agent import Agent
    from labhand.agent.runtime.config import find_config, load_config
    from labhand.agent.runtime.local_client import talking_to
    from labhand.agent.runtime.on_demand import connect_if_running

    config_path = find_config(given)
    if streams := await connect_if_running(load_config(config_path).state_dir):
        async with talking_to(streams) as client:
            return client.catalog
    return Agent(config_path).dispatcher.offer.catalog


async def _call(given: Path | None, tool: str, words: tuple[str, ...]) -> Reply:
    from labhand.agent.runtime.config import find_config
    from labhand.agent.runtime.local_client import talking_to
    from labhand.agent.runtime.on_demand import connect_or_start

    async with talking_to(await connect_or_start(find_config(given))) as client:
        spec = client.catalog.find(tool)
        if spec is None:
            return await client.call(tool, None, {}, budget_s=10)  # The agent says why not.
        arguments = parse_arguments(words, spec.arguments)
        target = arguments.pop(spec.target, None)
        return await client.call(tool, target, arguments, spec.budget_s)


def main() -> None:
    terminal.run_program(program)

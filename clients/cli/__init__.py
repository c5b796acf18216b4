"""The `labhand` command. Each subcommand imports what it needs, so that all start quickly."""

import click

from labhand.agent.cli import terminal
from labhand.agent.cli.boxes import box_commands
from labhand.clients.cli import asking, options, serving, setting_up
from labhand.protocol.version import RELEASE


@click.group(
    epilog=terminal.EXIT_HELP,
    commands=[
        *serving.COMMANDS,
        *asking.COMMANDS,
        *setting_up.COMMANDS,
        *box_commands(options.agent_config),
    ],
)
@click.version_option(RELEASE, prog_name="labhand", message="%(prog)s %(version)s")
def program() -> None:
    """Let an AI assistant work on a lab's Android TV boxes through MCP.

    Start with `labhand demo`.
    """


def main() -> None:
    terminal.run_program(program)

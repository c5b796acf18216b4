"""`connect` and `disconnect`, which both programs have."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from labhand.agent.cli.terminal import finish, json_option

_BUDGET_S = 60


def box_commands(config_option: Callable[[Any], Any]) -> list[click.Command]:
    """`config_option` must deliver the agent's config file as `agent_config`."""

    @click.command()
    @click.argument("address")
    @click.option("--pair", metavar="CODE", help="Pair first; ADDRESS is then the pairing one.")
    @click.option("--alias", metavar="NAME", help="A name for people to use, such as living-room.")
    @config_option
    @json_option
    def connect(agent_config: Path | None, as_json: bool, **arguments: str | None) -> None:
        """Add a network box to this host, and keep it connected."""
        _control(agent_config, "connect", arguments, as_json)

    @click.command()
    @click.argument("address")
    @config_option
    @json_option
    def disconnect(agent_config: Path | None, as_json: bool, **arguments: str | None) -> None:
        """Forget a box that `connect` added, by its address or alias."""
        _control(agent_config, "disconnect", arguments, as_json)

    return [connect, disconnect]


def _control(config: Path | None, name: str, arguments: dict[str, Any], as_json: bool) -> None:
    from labhand.agent.runtime.config import find_config
    from labhand.agent.runtime.local_client import control

    finish(asyncio.run(control(find_config(config), name, _BUDGET_S, **arguments)).result, as_json)

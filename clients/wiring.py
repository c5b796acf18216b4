"""The one place that knows both the relay and the agent, and starts them."""

import logging
import os
import pwd
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from labhand.agent.runtime.config import find_config
from labhand.agent.runtime.on_demand import connect_or_start
from labhand.protocol.keys import SecretKey
from labhand.protocol.problems import SetupError
from labhand.protocol.settings import Address, load_settings, load_text
from labhand.relay.config import RelayConfig
from labhand.relay.links import Link
from labhand.relay.links.broker import BrokerLink
from labhand.relay.links.host_keys import HostKeys
from labhand.relay.links.local import LocalLink
from labhand.relay.relay import Relay


@dataclass(frozen=True)
class Where:
    """Which lab to reach: the hosts behind a relay config's broker, or an agent on this machine."""

    config: Path | None = None
    agent_config: Path | None = None


def login() -> str:
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        return str(os.getuid())


@asynccontextmanager
async def open_relay(where: Where, only: Sequence[str] = ()) -> AsyncIterator[Relay]:
    config = load_settings(where.config, RelayConfig) if where.config else RelayConfig()
    relay = Relay(_link(config, where), config.tools, only)
    async with relay.running():
        yield relay


async def serve(where: Where, http: Address | None, only: Sequence[str]) -> None:
    """Serve MCP over HTTP if there is an address, and otherwise over stdio."""
    if http is None:
        from labhand.relay.mcp.stdio import serve_stdio

        async with open_relay(where, only) as relay:
            _warn_of_trouble(relay)
            await serve_stdio(relay, login())
        return
    from labhand.relay.mcp.http import listen, serve_http

    with listen(http) as listener:
        async with open_relay(where, only) as relay:
            _warn_of_trouble(relay)
            await serve_http(relay, listener, http, login())


def _link(config: RelayConfig, where: Where) -> Link:
    key = load_text(config.signing.key, SecretKey.from_text) if config.signing else None
    if config.broker and config.signing and key:
        if where.agent_config:
            raise SetupError(f"{where.config} names a broker. Leave out --agent-config.")
        return BrokerLink(config.broker, key, HostKeys(config.signing.host_keys))
    agent_config = find_config(where.agent_config or config.agent_config)
    return LocalLink(partial(connect_or_start, agent_config), key)


def _warn_of_trouble(relay: Relay) -> None:
    if relay.link.trouble:
        logging.getLogger(__name__).warning("%s Trying again.", relay.link.trouble)

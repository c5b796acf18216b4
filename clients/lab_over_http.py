"""The Python client's way to a relay that runs elsewhere."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from mcp import Client

from labhand.clients import remote
from labhand.clients.relay_access import RelayAccess, call_tool, is_read
from labhand.relay.calls import Confirm, Ending


class RemoteRelay:
    def __init__(self, client: Client, reads: set[str]) -> None:
        self._client, self._reads = client, reads

    async def call(self, tool: str, arguments: dict[str, Any]) -> Ending:
        return await call_tool(self._client, tool, arguments, writes=tool not in self._reads)

    async def tools(self) -> dict[str, str]:
        return {tool.name: tool.description or "" for tool in await remote.all_tools(self._client)}


@asynccontextmanager
async def remote_relay(
    url: str, token: str | None, confirm: Confirm | None
) -> AsyncIterator[RemoteRelay]:
    async with RelayAccess(url, "python", token).connect(confirm) as client:
        reads = {tool.name for tool in await remote.all_tools(client) if is_read(tool)}
        yield RemoteRelay(client, reads)

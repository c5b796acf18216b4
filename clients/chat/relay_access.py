"""The way to the relay, and one sentence for when it is shut."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any, Self

import httpx2
import mcp_types as types
from mcp import Client, MCPError

from labhand.clients import remote
from labhand.protocol.messages import Caller
from labhand.protocol.problems import SetupError
from labhand.protocol.version import RELEASE
from labhand.relay.calls import Clearance
from labhand.relay.mcp.server import McpServer
from labhand.relay.relay import Relay


@dataclass(frozen=True)
class RelayAccess:
    server: str | McpServer
    via: str
    """This program, as the audit trail names it."""
    token: str | None = field(default=None, repr=False)
    delegates: bool = False
    """Whether the token is a service's, so that each call must name its person."""

    @classmethod
    def in_process(cls, relay: Relay, caller: Caller) -> Self:
        """The same MCP server that `labhand serve` offers, without a second process."""
        return cls(McpServer(relay, lambda _: (caller, Clearance())), caller.via or "labhand")

    @asynccontextmanager
    async def connect(
        self,
        confirm: Callable[[str], Awaitable[bool]] | None = None,
        on_tools_changed: Callable[[], None] | None = None,
    ) -> AsyncIterator[Client]:
        """A connection for one person, so that a confirmation cannot reach anybody else."""

        async def elicit(_context: Any, form: types.ElicitRequestParams) -> types.ElicitResult:
            if confirm and await confirm(form.message):
                return types.ElicitResult(action="accept", content={"confirm": True})
            return types.ElicitResult(action="decline")

        try:
            async with remote.connect(
                self.server,
                self.token,
                on_tools_changed,
                client_info=types.Implementation(name=self.via, version=RELEASE),
                elicitation_callback=elicit if confirm else None,
            ) as client:
                yield client
        except* (MCPError, httpx2.HTTPError) as errors:
            raise SetupError(self._trouble(first_of(errors))) from None

    def _trouble(self, error: BaseException) -> str:
        if not isinstance(self.server, str):
            return f"The relay failed ({error}). `labhand hosts` shows whether the lab answers."
        return (
            f"Cannot use the relay at {self.server} ({str(error) or type(error).__name__}). "
            "Check that it runs, that the address ends in /mcp, and that the token is valid."
        )


def first_of(error: BaseException) -> BaseException:
    """The MCP SDK's task groups wrap whatever passes through a connection."""
    return first_of(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error

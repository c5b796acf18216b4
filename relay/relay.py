"""The relay without its MCP face: a tool list, and a way to call each tool."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any

from labhand.protocol.messages import Addressed, Caller, Gone, Manifest, Message, Presence
from labhand.protocol.problems import NoAnswer, Problem, Refused
from labhand.protocol.results import Attachment, Result, Source
from labhand.protocol.targets import suggest
from labhand.relay.config import ToolSettings
from labhand.relay.exchange import Exchange, OnProgress, Question
from labhand.relay.fleet import Fleet, Host
from labhand.relay.fleet_tools import FLEET_TOOLS
from labhand.relay.links import Link
from labhand.relay.routing import route
from labhand.relay.tools import Tool, is_shown, merge_tools

_MANIFEST_WITHIN_S = 2.0


class Relay:
    def __init__(
        self, link: Link, settings: Mapping[str, ToolSettings], only: Sequence[str] = ()
    ) -> None:
        self.on_tools_changed: Callable[[], None] = lambda: None
        self.link = link
        self.fleet = Fleet()
        self.fleet.on_catalogs_changed = self._catalogs_changed
        self._settings = settings
        self._only = only
        self._exchange = Exchange(link)
        self._fetching: dict[str, float] = {}
        self._all_fetched = asyncio.Event()
        self._merge_is_due = False
        self.tools = self._merge()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with self.link.running(self._exchange.relay_id, self):
            if self._fetching:
                self._all_fetched.clear()
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._all_fetched.wait(), _MANIFEST_WITHIN_S)
            self._refresh_tools()
            yield

    async def call(
        self,
        name: str,
        arguments: Mapping[str, Any],
        caller: Caller,
        on_progress: OnProgress | None = None,
    ) -> tuple[Result, Sequence[Attachment]]:
        """Every ending is a result."""
        source = Source()
        # Models often send null for what they mean to leave out.
        given = {key: value for key, value in arguments.items() if value is not None}
        try:
            if self.link.trouble:
                raise self.link.trouble.with_traceback(None)
            tool = self._find(name)
            if name in FLEET_TOOLS:
                return FLEET_TOOLS[name].call(self.fleet, given), ()
            host, target = route(self.fleet, name, tool.spec.target, given)
            source = Source(host=host.name, device=target)
            if not host.online:
                raise host.offline()
            budget_s = tool.spec.budget_for(given, tool.settings.budget_s)
            question = Question(
                caller, name, target, given, tool.spec.writes, budget_s, on_progress=on_progress
            )
            reply = await self._exchange.ask(host, question)
        except Problem as problem:
            return Result.from_problem(problem, source), ()
        # The signature proves the host; its own word for it would not.
        reply.result.source.host = host.name
        return reply.result, reply.attachments

    def received(self, message: Message, *, retained: bool) -> None:
        if isinstance(message, Manifest | Presence | Gone):
            self.fleet.hear(message, retained=retained)
            if host := self.fleet.hosts.get(message.host):
                self._review(host)
        elif isinstance(message, Addressed) and self._exchange.received(message):
            self.fleet.hosts[message.host].heard()

    def lost(self, why: NoAnswer) -> None:
        self._fetching.clear()
        self._exchange.abandon(why)

    def _find(self, name: str) -> Tool:
        if tool := self.tools.get(name):
            return tool
        for host in self.fleet.hosts.values() if is_shown(name, self._only) else ():
            catalog = host.catalog
            if catalog and any(entry.name == name for entry in catalog.withheld):
                raise catalog.refusal(name, host.name)
        next_step = suggest(name, list(self.tools)) or "Start the relay without --tools."
        raise Refused("unknown_command", f"there is no tool {name[:50]!r}.", next_step)

    def _review(self, host: Host) -> None:
        if host.gone:
            self._exchange.abandon(host.offline(), host.name)
        wanted, now = host.presence.catalog_hash, time.monotonic()
        if not self.fleet.lacks_catalog(host):
            self._fetching.pop(wanted, None)
            if not self._fetching:
                self._all_fetched.set()
        elif wanted not in self._fetching or now - self._fetching[wanted] > _MANIFEST_WITHIN_S:
            self._fetching[wanted] = now
            self.link.fetch_manifest(host.name)

    def _catalogs_changed(self) -> None:
        # A cold start brings a burst of changes, which one merge can serve.
        if not self._merge_is_due:
            self._merge_is_due = True
            asyncio.get_running_loop().call_soon(self._refresh_tools)

    def _refresh_tools(self) -> None:
        self._merge_is_due = False
        tools = self._merge()
        if tools != self.tools:
            self.tools = tools
            self.on_tools_changed()

    def _merge(self) -> dict[str, Tool]:
        own = (tool.spec for tool in FLEET_TOOLS.values())
        return merge_tools(own, self.fleet.catalogs(), self._settings, self._only)

"""What the agent says about itself, and when."""

import asyncio
import itertools
from collections.abc import Callable
from contextlib import suppress

from msgspec import Raw, msgpack

from labhand.agent.runtime.dispatch import Dispatcher
from labhand.agent.runtime.providers import Providers
from labhand.protocol.catalog import catalog_hash
from labhand.protocol.messages import Manifest, Presence
from labhand.protocol.results import utc_now
from labhand.protocol.version import RELEASE

HEARTBEAT_S = 30.0


class Announcer:
    def __init__(
        self, dispatcher: Dispatcher, providers: Providers, changed: asyncio.Event
    ) -> None:
        self.listeners: set[Callable[[], None]] = set()
        self._dispatcher = dispatcher
        self._providers = providers
        self._changed = changed
        self._sequence = itertools.count(1)

    async def run(self) -> None:
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._changed.wait(), HEARTBEAT_S)
            self._changed.clear()
            for listener in list(self.listeners):
                listener()

    def news(self, announced_hash: str | None, connection: int) -> tuple[Manifest | None, Presence]:
        """The presence, and the manifest too if the link has not yet carried the current one."""
        host, boot_id = self._dispatcher.host, self._dispatcher.boot_id
        catalog = msgpack.encode(self._dispatcher.offer.catalog)
        presence = Presence(
            host=host,
            boot_id=boot_id,
            connection=connection,
            sequence=next(self._sequence),
            sent_at=utc_now(),
            heartbeat_s=HEARTBEAT_S,
            version=RELEASE,
            catalog_hash=catalog_hash(catalog),
            targets=self._providers.targets(),
            notices=[notice for provider in self._providers for notice in provider.notices()],
        )
        if presence.catalog_hash == announced_hash:
            return None, presence
        return Manifest(host=host, boot_id=boot_id, catalog=Raw(catalog)), presence

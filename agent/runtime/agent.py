"""The agent, put together from its config."""

import asyncio
import logging
import signal
from collections.abc import Coroutine
from contextlib import AsyncExitStack
from pathlib import Path

from labhand.agent.runtime import state
from labhand.agent.runtime.announcer import Announcer
from labhand.agent.runtime.broker_link import BrokerLink
from labhand.agent.runtime.config import AgentConfig, load_config
from labhand.agent.runtime.controls import device_controls
from labhand.agent.runtime.devices import Devices
from labhand.agent.runtime.dispatch import Dispatcher, Offer
from labhand.agent.runtime.local_link import LocalLink
from labhand.agent.runtime.providers import Provider
from labhand.agent.runtime.registry import load_registry
from labhand.protocol.channel import new_id
from labhand.protocol.keys import Keyring, SecretKey, keyring_from_text
from labhand.protocol.settings import load_text
from labhand.protocol.version import RELEASE

_FIRST_CLIENT_WITHIN_S = 30.0

log = logging.getLogger(__name__)


class Agent:
    """Making one opens nothing; `run` does."""

    def __init__(self, config_path: Path | None) -> None:
        self.config = load_config(config_path)
        self._changed = asyncio.Event()
        self._stop = asyncio.Event()
        self._jobs: list[asyncio.Task[None]] = []
        self._relay_keys: Keyring = {}
        self.devices = Devices(self.config, self._changed.set)
        self._providers: dict[str, Provider] = {"device": self.devices}
        self.dispatcher = Dispatcher(
            self.config.host,
            new_id(),
            self._offer(self.config),
            self._providers,
            device_controls(self.devices),
        )
        self._announcer = Announcer(self.dispatcher, self._providers.values(), self._changed)
        self._local = LocalLink(self.dispatcher, self._announcer, lambda: self._relay_keys)

    async def run(self, *, until_idle: bool = False) -> None:
        """Until SIGTERM or Ctrl-C; with `until_idle`, also until the last local client has gone."""
        broker = self._broker_link()
        for stop_signal in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(stop_signal, self._stop.set)
        async with AsyncExitStack() as stack:
            stack.enter_context(state.locked(self.config.state_dir))
            stack.push_async_callback(self._end_jobs)
            self._start_job(self._announcer.run())
            for provider in self._providers.values():
                self._start_job(provider.run())
            await asyncio.gather(*(provider.settled() for provider in self._providers.values()))
            socket_path = state.socket_path(self.config.state_dir)
            await stack.enter_async_context(self._local.listening(socket_path))
            if broker is not None:
                await stack.enter_async_context(broker.running())
            log.info("labhand-agent %s is ready as %s.", RELEASE, self.config.host)
            if until_idle:
                self._local.on_client_gone = self._stop_if_idle
                # Whoever started this agent may die before connecting.
                asyncio.get_running_loop().call_later(_FIRST_CLIENT_WITHIN_S, self._stop_if_idle)
            await self._stop.wait()

    def _offer(self, config: AgentConfig) -> Offer:
        registry = load_registry(config.plugin_dir)
        unavailable = {kind: provider.unavailable() for kind, provider in self._providers.items()}
        return Offer(registry.catalog(config.grants, unavailable), registry.commands, config.grants)

    def _broker_link(self) -> BrokerLink | None:
        signing, broker = self.config.signing, self.config.broker
        if signing is None:
            return None
        self._relay_keys = load_text(signing.relay_keys, keyring_from_text)
        if broker is None:
            return None
        key = load_text(signing.key, SecretKey.from_text)
        return BrokerLink(broker, key, lambda: self._relay_keys, self.dispatcher, self._announcer)

    def _stop_if_idle(self) -> None:
        if not self._local.clients:
            self._stop.set()

    def _start_job(self, job: Coroutine[None, None, None]) -> None:
        """A background job that fails ends the agent, for its supervisor to restart."""

        def stop_on_failure(task: asyncio.Task[None]) -> None:
            if not task.cancelled() and task.exception():
                self._stop.set()

        self._jobs.append(asyncio.create_task(job))
        self._jobs[-1].add_done_callback(stop_on_failure)

    async def _end_jobs(self) -> None:
        for job in self._jobs:
            job.cancel()
        for ending in await asyncio.gather(*self._jobs, return_exceptions=True):
            if isinstance(ending, Exception):
                raise ending

"""What stands behind a command's first parameter, so that dispatch knows no kind of target."""

from collections.abc import Callable
from typing import ClassVar

from labhand.agent.runtime.config import AgentConfig
from labhand.agent.sdk import Host
from labhand.agent.sdk.call import Call, CallTarget
from labhand.agent.sdk.definition import Command
from labhand.protocol.targets import Target, pick_target


class Provider:
    """Making one opens nothing and writes nothing. This base serves plain `Host` commands."""

    serves: ClassVar[type[CallTarget]] = Host

    def __init__(self, config: AgentConfig, changed: Callable[[], None]) -> None:
        self.config = config
        self.changed = changed
        """To be called when `targets` or `notices` would give something new."""

    async def prepare(self) -> None:
        """Find out what `unavailable` should say. Another agent may hold the state folder."""

    async def run(self) -> None:
        """Background work, under the state folder's lock, until it is cancelled."""

    async def settled(self) -> None:
        """Returns, within a few seconds of `run` starting, once `targets` is worth showing."""

    async def reconfigure(self, config: AgentConfig) -> None:
        """Apply a reloaded config, disturbing nothing that it leaves as it was."""
        self.config = config

    def unavailable(self) -> str | None:
        """Why none of its commands can work on this host."""
        return None

    def local_facts(self) -> str:
        """What its commands' descriptions should add about this host."""
        return ""

    def targets(self) -> list[Target]:
        return []

    def notices(self) -> list[str]:
        """Why `targets` cannot be trusted just now."""
        return []

    def controls(self) -> list[Command]:
        return []

    def find(self, wanted: str) -> Target:
        return pick_target(self.serves.kind, wanted, {self.config.host: self.targets()})[1]

    async def open(self, call: Call) -> CallTarget:
        """Raises a `Problem` if `call.target` cannot answer now."""
        return Host(call)

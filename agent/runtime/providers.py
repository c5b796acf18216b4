"""What dispatch needs from each kind of target, so that it knows none of them."""

from typing import Protocol

from labhand.agent.sdk.call import Call, CallTarget
from labhand.protocol.targets import Target


class Provider(Protocol):
    async def run(self) -> None:
        """Background work, until it is cancelled."""

    async def settled(self) -> None:
        """Returns, within a few seconds, once `targets` is worth showing."""

    def targets(self) -> list[Target]: ...

    def notices(self) -> list[str]: ...

    def unavailable(self) -> str | None:
        """Why no command of this kind can work on this host."""

    def find(self, host: str, wanted: str) -> Target:
        """Raises a `Problem` if there is no such target."""

    async def open(self, call: Call, target: Target) -> CallTarget:
        """Raises a `Problem` if the target cannot answer now."""

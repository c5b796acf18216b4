"""The relay's config file."""

from pathlib import Path
from typing import Annotated

from msgspec import Meta

from labhand.protocol.catalog import MAX_BUDGET_S
from labhand.protocol.mqtt import BrokerSettings
from labhand.protocol.settings import Settings


class SigningSettings(Settings, frozen=True):
    key: Path
    host_keys: Path
    """A folder with one `HOST.pub` for each enrolled host."""


class ToolSettings(Settings, frozen=True):
    rules: list[str] = []
    """A team's own inference rules, added to the tool's description."""
    budget_s: Annotated[float, Meta(ge=0.1, le=MAX_BUDGET_S)] | None = None


class RelayConfig(Settings, kw_only=True, frozen=True):
    agent_config: Path | None = None
    """Without a broker, the relay serves this machine's agent."""
    broker: BrokerSettings | None = None
    signing: SigningSettings | None = None
    tools: dict[str, ToolSettings] = {}

    def __post_init__(self) -> None:
        if self.broker and not self.signing:
            raise ValueError("[broker] needs [signing]; `labhand init` writes both")
        if self.broker and self.agent_config:
            raise ValueError("A relay uses either [broker] or agent_config, not both")

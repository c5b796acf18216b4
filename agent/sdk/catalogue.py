"""The catalogue of sent links, as a command sees it. Not part of the public SDK."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from labhand.agent.catalogue.links import SentLink
from labhand.agent.sdk.call import Call
from labhand.agent.sdk.host import Host


@dataclass(frozen=True)
class Copy:
    by_package: Mapping[str, Sequence[SentLink]]
    read_at: datetime


class Catalogue(Host):
    def __init__(self, call: Call, copy: Copy, trouble: str | None) -> None:
        super().__init__(call)
        self.copy = copy
        self.trouble = trouble
        """Why the copy could not be renewed."""

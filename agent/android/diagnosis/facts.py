"""What the rules are given, and what they give back."""

from typing import Literal

from msgspec import Struct

from labhand.agent.android.clock import Clock
from labhand.agent.android.crashes import Crashes
from labhand.agent.android.handlers import Handler
from labhand.agent.android.launches import Launches
from labhand.agent.android.logcat import Entry
from labhand.agent.android.package_dump import Absent, Package
from labhand.agent.android.processes import Processes

Cause = Literal[
    "not_installed",
    "disabled",
    "no_handler",
    "other_app_handles",
    "caller_failed",
    "crashed",
    "undetermined",
]


class History:
    """What a log remembers. Give it every entry in order."""

    def __init__(self, clock: Clock) -> None:
        self.clock = clock
        self.processes = Processes()
        self.crashes = Crashes()
        self.launches = Launches()

    def observe(self, entry: Entry) -> None:
        self.processes.observe(entry)
        self.crashes.observe(entry)
        self.launches.observe(entry)


class Facts(Struct, frozen=True):
    """None stands for a question that the box did not answer, never for an empty answer.

    `candidates` take the link or, without one, have a launcher entry. `choice` is where Android
    would send the link.
    """

    package: str
    uri: str | None = None
    app: Package | Absent | None = None
    candidates: list[Handler] | None = None
    choice: Handler | None = None
    history: History | None = None

    @property
    def own_handlers(self) -> list[Handler]:
        known = [*(self.candidates or []), *([self.choice] if self.choice else [])]
        return [handler for handler in dict.fromkeys(known) if handler.package == self.package]


class Finding(Struct, frozen=True):
    cause: Cause
    summary: str
    next_step: str
    evidence: list[str] = []
    limits: list[str] = []
    caller: str | None = None


class Observed(Struct):
    """What is worth saying when no rule found a cause."""

    remarks: list[str] = []
    evidence: list[str] = []
    limits: list[str] = []

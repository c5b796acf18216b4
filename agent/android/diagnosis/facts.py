"""What the rules are given, and what they give back."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

from labhand.agent.android.clock import Clock
from labhand.agent.android.crashes import Crash, Crashes
from labhand.agent.android.handlers import Handler
from labhand.agent.android.health import Storage
from labhand.agent.android.launches import Launches
from labhand.agent.android.logcat import Entry
from labhand.agent.android.matching import Judgement, Matcher
from labhand.agent.android.package_dump import Absent, Package
from labhand.agent.android.processes import Processes
from labhand.agent.android.visibility import Visibility

Cause = Literal[
    "not_installed",
    "disabled",
    "unverified_link",
    "no_handler",
    "other_app_handles",
    "caller_failed",
    "not_exported",
    "permission_denied",
    "not_visible",
    "crashed",
    "anr",
    "killed_for_memory",
    "storage_full",
    "asleep",
    "undetermined",
]


class History:
    """What a log remembers about one launch. Give it every entry in order."""

    def __init__(self, clock: Clock, package: str, uri: str | None) -> None:
        self.clock = clock
        self.start_ms: int | None = None
        self.processes = Processes()
        self.crashes = Crashes(package)
        self.launches = Launches()
        self.visibility = Visibility(package, uri)

    def observe(self, entry: Entry) -> None:
        self.start_ms = self.start_ms or entry.time_ms
        self.processes.observe(entry)
        self.crashes.observe(entry)
        self.launches.observe(entry)
        self.visibility.observe(entry)

    def quote(self, entries: Iterable[Entry]) -> list[str]:
        return [entry.render(self.clock) for entry in entries]


class Facts(Struct, frozen=True):
    """None stands for a question that the box did not answer, never for an empty answer.

    `candidates` take the link or, without one, have a launcher entry. `choice` is where Android
    would send the link. `reports` are the app's crashes from outside the log. `link_status` is
    the app's standing for web links before API 31.
    """

    package: str
    uri: str | None = None
    app: Package | Absent | None = None
    candidates: list[Handler] | None = None
    choice: Handler | None = None
    history: History | None = None
    reports: list[Crash] = []
    link_status: str | None = None
    wakefulness: str | None = None
    in_front: Handler | None = None
    storage: Storage | None = None

    def judge_link(self) -> Judgement | None:
        """What the app's own filters make of the link."""
        if self.uri is None or not isinstance(self.app, Package):
            return None
        return Matcher(self.app.filters).judge(self.uri)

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
    rests_on_the_past: bool = False
    detail: str | None = None
    """Equal on two boxes with the same fault, and so without times, pids or messages."""


class Caller(Struct, frozen=True):
    """Who last tried the launch. The log may give only a uid, or only a name."""

    package: str | None
    uid: int | None
    time_ms: int

    def __str__(self) -> str:
        return self.package or ("A caller" if self.uid is None else f"A caller with uid {self.uid}")


class Observed(Struct):
    """What is worth saying when no rule found a cause."""

    remarks: list[str] = []
    evidence: list[str] = []
    limits: list[str] = []

"""How apps' processes came to a bad end, and the reports of it in a log."""

import re
from bisect import bisect
from collections import deque
from collections.abc import Iterable
from itertools import chain
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from labhand.agent.android.logcat import Entry
from labhand.agent.android.processes import package_of

Kind = Literal["crash", "native_crash", "anr", "low_memory", "exit"]
Source = Literal["log", "dropbox", "exit-info"]

MOST_CRASHES = 500
# At or below this, as oom_score_adj and as importance alike, the user can perceive a process.
PERCEPTIBLE = 200

_JAVA_PROCESS = re.compile(r"Process: ([^,\s]+), PID: (\d{1,9})")
_NATIVE_PROCESS = re.compile(r"pid: (\d{1,9}), tid: \d+, name: .*>>> (\S+) <<<")
_ANR = re.compile(r"ANR in (\S+)( \()?")
_ANR_PID = re.compile(r"PID: (\d{1,9})")
_KILLED = re.compile(r"Kill(?:ing)? '([^']+)' \((\d{1,9})\).*?adj (-?\d{1,4})")
_CAUSE = "Caused by: "
_REPORT_MS = 2000
_ANR_REPORT_MS = 30_000
# A process that does not respond may linger until someone closes it.
_SAME_PID_MS = 600_000
_MOST_LINES = 8
_MOST_FRAMES = 3


class Crash(Struct):
    """`lines` are the telling ones. `reason` and `frames` are those of the root cause."""

    kind: Kind
    process: str
    pid: int
    lines: list[Entry]
    sources: list[Source]
    reason: str | None = None
    frames: list[str] = []
    in_background: bool = False

    @property
    def time_ms(self) -> int:
        return self.lines[0].time_ms

    @property
    def package(self) -> str:
        return package_of(self.process)

    def read_on(self, entry: Entry) -> None:
        """Take the next line of the report's stack or tombstone."""
        text = entry.message.strip()
        if text.startswith(("at ", "#")):
            if self.reason and len(self.frames) < _MOST_FRAMES:
                self.frames.append(text)
        elif text and self._gives_reason(text):
            self.reason, self.frames = text.removeprefix(_CAUSE).removeprefix("Reason: "), []
            self.lines[_MOST_LINES - 1 :] = [entry]

    def _gives_reason(self, text: str) -> bool:
        if self.kind == "native_crash":
            return text.startswith(("signal ", "Abort message:"))
        if self.kind == "anr":
            return text.startswith("Reason: ")
        # The last cause is the root, unless it is only the other side of a binder call.
        return not self.reason or (text.startswith(_CAUSE) and "Remote stack trace" not in text)


class Crashes:
    """Give it every entry in order. Reports of several processes may be interleaved."""

    def __init__(self, package: str | None = None) -> None:
        self.found: deque[Crash] = deque(maxlen=MOST_CRASHES)
        self._package = package
        self._headings: deque[Entry] = deque(maxlen=16)
        self._open: deque[Crash] = deque(maxlen=16)

    def observe(self, entry: Entry) -> None:
        message = entry.message
        if entry.tag == "AndroidRuntime":
            if message.startswith("FATAL EXCEPTION"):
                self._headings.append(entry)
            elif named := _JAVA_PROCESS.match(message):
                heading = [line for line in self._headings if _continues(line, entry)][-1:]
                self._begin(Crash("crash", named[1], int(named[2]), [*heading, entry], ["log"]))
            elif crash := self._continued_by(entry):
                crash.read_on(entry)
        elif entry.tag == "DEBUG":
            if named := _NATIVE_PROCESS.match(message):
                self._begin(Crash("native_crash", named[2], int(named[1]), [entry], ["log"]))
            elif crash := self._continued_by(entry):
                crash.read_on(entry)
        elif entry.tag == "ActivityManager":
            self._observe_anr(entry)
        elif entry.tag == "lowmemorykiller" and (killed := _KILLED.match(message)):
            crash = Crash("low_memory", killed[1], int(killed[2]), [entry], ["log"])
            self._begin(replace(crash, in_background=int(killed[3]) > PERCEPTIBLE))

    def _observe_anr(self, entry: Entry) -> None:
        # The heading names an activity only if one was waiting.
        if named := _ANR.match(entry.message):
            self._begin(Crash("anr", named[1], 0, [entry], ["log"], in_background=not named[2]))
        elif (crash := self._continued_by(entry)) and not crash.reason:
            if pid := _ANR_PID.match(entry.message):
                crash.pid = int(pid[1])
            crash.read_on(entry)

    def _begin(self, crash: Crash) -> None:
        self._open.appendleft(crash)
        if self._package in (None, crash.package):
            self.found.append(crash)

    def _continued_by(self, entry: Entry) -> Crash | None:
        return next((crash for crash in self._open if _continues(crash.lines[0], entry)), None)


def merge(*sources: Iterable[Crash]) -> list[Crash]:
    """Each ending once, oldest first, in the words of the first source that has it."""
    endings: dict[tuple[Kind, str], list[Crash]] = {}
    for crash in chain(*sources):
        alike = endings.setdefault((crash.kind, crash.process), [])
        place = bisect(alike, crash.time_ms, key=_when)
        near = [known for known in alike[max(0, place - 2) : place + 2] if _is_same(known, crash)]
        if not near:
            alike.insert(place, replace(crash))
            continue
        same = near[0]
        same.sources = same.sources + crash.sources
        same.reason = same.reason or crash.reason
        same.frames = same.frames or crash.frames
        # A crashed process may be demoted before it exits, so exit-info cannot tell.
        same.in_background |= crash.in_background and crash.sources == ["dropbox"]
    return sorted(chain(*endings.values()), key=_when)


def _when(crash: Crash) -> int:
    return crash.time_ms


def _is_same(known: Crash, other: Crash) -> bool:
    if other.sources[0] in known.sources:
        return False
    apart_ms = abs(known.time_ms - other.time_ms)
    if known.pid and other.pid:
        return known.pid == other.pid and apart_ms <= _SAME_PID_MS
    # Old dropbox reports give no pid, and one on an ANR waits for every thread's stack.
    return apart_ms <= (_ANR_REPORT_MS if known.kind == "anr" else _REPORT_MS)


def _continues(first: Entry, entry: Entry) -> bool:
    is_same_writer = (first.pid, first.tag) == (entry.pid, entry.tag)
    return is_same_writer and entry.time_ms - first.time_ms <= _REPORT_MS

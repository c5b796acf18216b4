"""Java and native crashes, gathered from log entries."""

import re

from msgspec import Struct

from labhand.agent.android.logcat import Entry

_JAVA_PROCESS = re.compile(r"Process: ([^,\s]+), PID: \d+")
_NATIVE_PROCESS = re.compile(r"pid: \d+, tid: \d+, name: .*>>> (\S+) <<<")
_NATIVE_REASONS = ("signal ", "Abort message:")
_CAUSE = "Caused by: "
_REPORT_MS = 2000


class Crash(Struct):
    """`lines` are the telling ones: who crashed, the exception or signal, and its causes."""

    process: str
    lines: list[Entry]
    reason: str | None = None

    @property
    def time_ms(self) -> int:
        return self.lines[0].time_ms


class Crashes:
    """Give it every entry in order. Reports of several processes may be interleaved."""

    def __init__(self) -> None:
        self.found: list[Crash] = []
        self._headings: dict[int, Entry] = {}
        self._open: dict[int, Crash] = {}

    def observe(self, entry: Entry) -> None:
        if entry.tag == "AndroidRuntime":
            self._observe_java(entry)
        elif entry.tag == "DEBUG":
            self._observe_native(entry)

    def _observe_java(self, entry: Entry) -> None:
        message = entry.message
        if message.startswith("FATAL EXCEPTION"):
            self._headings[entry.pid] = entry
        elif named := _JAVA_PROCESS.match(message):
            heading = self._headings.pop(entry.pid, None)
            self._begin(named[1], [heading, entry] if heading else [entry])
        elif crash := self._continued_by(entry):
            # The last cause is the root, unless it is only the other side of a binder call.
            is_cause = message.startswith(_CAUSE) and "Remote stack trace" not in message
            if crash.reason is None or is_cause:
                crash.reason = message.removeprefix(_CAUSE)
                crash.lines.append(entry)

    def _observe_native(self, entry: Entry) -> None:
        if named := _NATIVE_PROCESS.match(entry.message):
            self._begin(named[1], [entry])
        elif entry.message.startswith(_NATIVE_REASONS) and (crash := self._continued_by(entry)):
            crash.reason = entry.message
            crash.lines.append(entry)

    def _begin(self, process: str, lines: list[Entry]) -> None:
        crash = self._open[lines[0].pid] = Crash(process, lines)
        self.found.append(crash)

    def _continued_by(self, entry: Entry) -> Crash | None:
        crash = self._open.get(entry.pid)
        return crash if crash and entry.time_ms - crash.time_ms <= _REPORT_MS else None

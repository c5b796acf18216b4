"""Which of a box's many errors are about this launch, and which of those still count."""

from msgspec import Struct

from labhand.agent.android.crashes import Crash, merge
from labhand.agent.android.diagnosis.facts import Caller, Facts, History
from labhand.agent.android.launches import (
    LAUNCH_MS,
    SAME_ATTEMPT_MS,
    Attempt,
    could_be,
    is_shortened,
)
from labhand.agent.android.logcat import Entry
from labhand.agent.android.matching import parse_link
from labhand.agent.android.package_dump import Package

# A crash loop fills a log; only the newest events of each kind are weighed.
_MOST_EVENTS = 50
_RECENT_MS = 3_600_000
_SHARED_SCHEMES = ("http", "https", "content", "file", "package", "market")


class Failure(Struct):
    event: Crash | Attempt
    lines: list[Entry]
    link: str | None
    start: Attempt | None = None

    @property
    def time_ms(self) -> int:
        return self.lines[-1].time_ms


class Excuse(Struct):
    reason: str
    evidence: list[str] = []


class Record:
    """The box's past, as far as it touches the launch."""

    def __init__(self, facts: Facts, history: History) -> None:
        self._facts = facts
        self._history = history
        concerned = [attempt for attempt in history.launches.attempts if self._concerns(attempt)]
        self._attempts = concerned[-4 * _MOST_EVENTS :]
        shown = [each.entry for each in history.launches.displayed if each.package == facts.package]
        self.openings = [(e, self._start_before(e.time_ms)) for e in shown[-_MOST_EVENTS:]]
        """Each first frame, with the start that led to it."""
        self._blocks = list(filter(self._was_a_launch, history.visibility.blocked))
        self.failures = self._gather_failures()
        """Newest first."""

    def excuse(self, failure: Failure) -> Excuse | None:
        """Why this failure does not explain the launch that was asked about, if it does not."""
        facts, history, event, link = self._facts, self._history, failure.event, failure.link
        if facts.uri is not None:
            if link is not None and not could_be(link, facts.uri):
                return Excuse("it was for a different link")
            if link is None and isinstance(event, Attempt) and event.shows_intent:
                return Excuse("it carried no link")
        if isinstance(event, Crash):
            if event.in_background and (event.kind == "low_memory" or not failure.start):
                return Excuse("the app was in the background")
            log_start_ms = history.start_ms or history.clock.now_ms
            if failure.time_ms < min(log_start_ms, history.clock.now_ms - _RECENT_MS):
                return Excuse("it is older than the log, so the app may have opened since")
        for shown, start in reversed(self.openings):
            # Opening from the home screen says nothing about a link that failed.
            if shown.time_ms > failure.time_ms and (link is None or (start and start.link == link)):
                return Excuse("the app has opened since", history.quote([shown]))
        if isinstance(facts.app, Package) and facts.app.updated_local and history.clock.measured:
            updated = history.clock.from_local(facts.app.updated_local)
            if updated is not None and failure.time_ms < updated <= history.clock.now_ms:
                line = f"dumpsys package: lastUpdateTime={facts.app.updated_local}"
                return Excuse("the app has been installed or updated since", [line])
        return None

    def reports_of(self, attempt: Attempt) -> list[Attempt]:
        """What the system and the caller each logged about one attempt, oldest first."""
        reports = [
            other
            for other in (*self._blocks, *self._attempts)
            if abs(other.entry.time_ms - attempt.entry.time_ms) <= SAME_ATTEMPT_MS
            and (other.link == attempt.link or not (other.shows_intent and attempt.shows_intent))
        ]
        return sorted(reports, key=lambda report: report.entry.time_ms)[-4:]

    def caller_of(self, attempt: Attempt) -> Caller:
        reports = [attempt, *self.reports_of(attempt)]
        names = (report.caller_in(self._history.processes) for report in reports)
        uid = next((report.caller_uid for report in reports if report.caller_uid is not None), None)
        return Caller(next(filter(None, names), None), uid, attempt.entry.time_ms)

    def last_attempt(self) -> Attempt | None:
        """The newest try from outside the app, with the link that was asked about."""
        uri = self._facts.uri
        for attempt in reversed(self._attempts):
            is_this_link = uri is None or (attempt.link and could_be(attempt.link, uri))
            if is_this_link and self._is_from_outside(attempt):
                return attempt
        return None

    def _gather_failures(self) -> list[Failure]:
        failures = []
        crashes = merge(self._history.crashes.found, self._facts.reports)
        for crash in [crash for crash in crashes if crash.kind != "exit"][-_MOST_EVENTS:]:
            start = self._start_before(crash.time_ms)
            lines = [start.entry, *crash.lines] if start else crash.lines
            failures.append(Failure(crash, lines, start.link if start else None, start))
        failed = [attempt for attempt in self._attempts if attempt.failure][-_MOST_EVENTS:]
        failures += [Failure(each, [each.entry], each.link) for each in failed + self._blocks]
        return sorted(failures, key=lambda failure: failure.time_ms)[::-1]

    def _concerns(self, attempt: Attempt) -> bool:
        facts, link = self._facts, attempt.link
        if attempt.target == facts.package:
            return True
        if link is None:
            return False
        if facts.uri is not None:
            return could_be(link, facts.uri) and not (attempt.target and is_shortened(link))
        if attempt.target or not isinstance(facts.app, Package):
            return False
        parts = parse_link(link)
        filters = [found for found in facts.app.filters if parts.scheme in found.schemes]
        if parts.scheme not in _SHARED_SCHEMES:
            return bool(filters)
        return any(parts.host == each.host for found in filters for each in found.authorities)

    def _was_a_launch(self, block: Attempt) -> bool:
        return block.entry in self._history.visibility.complaints or any(
            attempt.failure
            and attempt.caller_uid == block.caller_uid
            and abs(attempt.entry.time_ms - block.entry.time_ms) <= SAME_ATTEMPT_MS
            for attempt in self._attempts
        )

    def _start_before(self, time_ms: int) -> Attempt | None:
        """The start that led to this moment. One from outside outranks the app's next screens."""
        starts = [
            attempt
            for attempt in self._attempts
            if 0 <= time_ms - attempt.entry.time_ms <= LAUNCH_MS
            and attempt.target == self._facts.package
            and not attempt.failure
        ]
        return next(reversed(list(filter(self._is_from_outside, starts)) or starts), None)

    def _is_from_outside(self, attempt: Attempt) -> bool:
        app = self._facts.app
        return not isinstance(app, Package) or app.uid is None or attempt.caller_uid != app.uid

"""Rules on the log. It is full of errors: only one about this launch, and still current, counts."""

from msgspec import Struct

from labhand.agent.android.crashes import Crash
from labhand.agent.android.diagnosis.facts import Facts, Finding, History, Observed
from labhand.agent.android.launches import SAME_ATTEMPT_MS, Attempt, could_be, is_shortened
from labhand.agent.android.logcat import Entry
from labhand.agent.android.masking import clip, mask_secrets
from labhand.agent.android.package_dump import FIRST_APP_UID, Package
from labhand.agent.android.processes import package_of

# A crash or a first frame this soon after a start is taken to belong to it.
_LAUNCH_MS = 30_000
# A crash loop fills a log; only the newest failures are weighed.
_MOST_FAILURES = 50


class _Failure(Struct):
    event: Crash | Attempt
    lines: list[Entry]
    link: str | None

    @property
    def time_ms(self) -> int:
        return self.lines[-1].time_ms


class _Excuse(Struct):
    reason: str
    evidence: list[str] = []


def latest_failure(facts: Facts) -> Finding | None:
    history = facts.history
    if history is None:
        return None
    for failure in _failures(facts, history):
        if _excuse(facts, history, failure) is None:
            if isinstance(failure.event, Crash):
                return _crashed(facts, history, failure, failure.event)
            return _caller_failed(facts, history, failure, failure.event)
    return None


def observed(facts: Facts) -> Observed:
    seen, history = Observed(), facts.history
    if history is None:
        return seen
    for failure in _failures(facts, history)[:1]:
        if excuse := _excuse(facts, history, failure):
            kind = "crash" if isinstance(failure.event, Crash) else "failed launch"
            when = history.clock.utc(failure.time_ms)
            seen.remarks.append(f"A {kind} at {when} is not blamed: {excuse.reason}.")
            seen.evidence += _quote(history, failure.lines) + excuse.evidence
    for shown in _first_frames(facts, history)[-1:]:
        start = _start_before(facts, history, shown.time_ms)
        seen.evidence += _quote(history, [start.entry, shown] if start else [shown])
    return seen


def _failures(facts: Facts, history: History) -> list[_Failure]:
    """The app's crashes and the failed starts that concern it, newest first."""
    failures = []
    crashes = [c for c in history.crashes.found if package_of(c.process) == facts.package]
    for crash in crashes[-_MOST_FAILURES:]:
        start = _start_before(facts, history, crash.time_ms)
        lines = [start.entry, *crash.lines] if start else crash.lines
        failures.append(_Failure(crash, lines, start.link if start else None))
    failed = [a for a in history.launches.attempts if a.failure and _concerns(facts, a)]
    failures += [_Failure(a, [a.entry], a.link) for a in failed[-_MOST_FAILURES:]]
    return sorted(failures, key=lambda failure: failure.time_ms)[::-1]


def _concerns(facts: Facts, attempt: Attempt) -> bool:
    link = attempt.link
    if attempt.target == facts.package:
        return True
    if link is None:
        return False
    if facts.uri is not None:
        return could_be(link, facts.uri) and not (attempt.target and is_shortened(link))
    if attempt.target or not isinstance(facts.app, Package):
        return False
    scheme, _, rest = link.partition(":")
    filters = [found for found in facts.app.filters if scheme in found.schemes]
    if scheme not in ("http", "https", "content", "file", "package", "market"):
        return bool(filters)
    host = rest.removeprefix("//").partition("/")[0]
    return any(host == authority.host for found in filters for authority in found.authorities)


def _excuse(facts: Facts, history: History, failure: _Failure) -> _Excuse | None:
    """Why this failure does not explain the launch that was asked about, if it does not."""
    event, link = failure.event, failure.link
    if facts.uri is not None:
        if link is not None and not could_be(link, facts.uri):
            return _Excuse("it was for a different link")
        if link is None and isinstance(event, Attempt) and event.shows_intent:
            return _Excuse("it carried no link")
    for shown in reversed(_first_frames(facts, history)[-_MOST_FAILURES:]):
        if shown.time_ms > failure.time_ms:
            start = _start_before(facts, history, shown.time_ms)
            # Opening from the home screen says nothing about a link that failed.
            if link is None or (start and start.link == link):
                return _Excuse("the app has opened since", _quote(history, [shown]))
    if isinstance(facts.app, Package) and facts.app.updated_local and history.clock.measured:
        updated = history.clock.from_local(facts.app.updated_local)
        if updated is not None and failure.time_ms < updated <= history.clock.now_ms:
            line = f"dumpsys package: lastUpdateTime={facts.app.updated_local}"
            return _Excuse("the app has been installed or updated since", [line])
    return None


def _crashed(facts: Facts, history: History, failure: _Failure, crash: Crash) -> Finding:
    reason = f": {clip(mask_secrets(crash.reason), 200)}" if crash.reason else ""
    limits = _limits(facts, history, failure)
    if failure.lines[0] is crash.lines[0]:
        limits.append("The log shows no launch just before the crash, so it may be unrelated.")
    return Finding(
        "crashed",
        f"{crash.process} crashed at {history.clock.utc(crash.time_ms)}{reason.rstrip('.')}.",
        f"Read the whole stack with app_logs for {facts.package} at level error.",
        _quote(history, failure.lines),
        limits,
    )


def _caller_failed(facts: Facts, history: History, failure: _Failure, last: Attempt) -> Finding:
    reports = [
        attempt
        for attempt in history.launches.attempts
        if abs(attempt.entry.time_ms - failure.time_ms) <= SAME_ATTEMPT_MS
        and _concerns(facts, attempt)
        and (attempt.link == last.link or not (attempt.shows_intent and last.shows_intent))
    ][-4:]
    caller = next(filter(None, (_caller(history, report) for report in reports)), None)
    uid = next((report.caller_uid for report in reports if report.caller_uid is not None), None)
    who = caller or ("A caller" if uid is None else f"A caller with uid {uid}")
    when = history.clock.utc(failure.time_ms)
    return Finding(
        "caller_failed",
        f"{who} tried the launch at {when} and failed before {facts.package} ran: {last.failure}.",
        f"Read app_logs for {caller or 'the calling app'}, and compare its intent with app_links.",
        _quote(history, [report.entry for report in reports]),
        _limits(facts, history, failure),
        caller,
    )


def _caller(history: History, attempt: Attempt) -> str | None:
    if attempt.caller:
        return attempt.caller
    if attempt.logged_by_caller and (process := history.processes.name_of(attempt.entry)):
        return package_of(process)
    if attempt.caller_uid is not None and attempt.caller_uid >= FIRST_APP_UID:
        return history.processes.package_with(attempt.caller_uid)
    return None


def _limits(facts: Facts, history: History, failure: _Failure) -> list[str]:
    minutes = max(0, history.clock.now_ms - failure.time_ms) // 60_000
    age = f"{minutes} min" if minutes < 120 else f"{minutes // 60} h"
    limits = [f"This was logged {age} ago; it does not prove that a launch would fail now."]
    if any(shown.time_ms > failure.time_ms for shown in _first_frames(facts, history)):
        limits.append("The app has opened since, though the log does not tie that to this link.")
    if facts.uri and failure.link and is_shortened(failure.link):
        limits.append("Android logged only the link's start, so it may have been a similar link.")
    return limits


def _first_frames(facts: Facts, history: History) -> list[Entry]:
    return [shown.entry for shown in history.launches.displayed if shown.package == facts.package]


def _start_before(facts: Facts, history: History, time_ms: int) -> Attempt | None:
    """The start that led to this moment. One from outside outranks the app's own next screens."""
    starts = [
        attempt
        for attempt in history.launches.attempts
        if 0 <= time_ms - attempt.entry.time_ms <= _LAUNCH_MS
        and attempt.target == facts.package
        and not attempt.failure
    ]
    own_uid = facts.app.uid if isinstance(facts.app, Package) else None
    from_outside = [start for start in starts if own_uid is None or start.caller_uid != own_uid]
    return next(reversed(from_outside or starts), None)


def _quote(history: History, entries: list[Entry]) -> list[str]:
    return [entry.render(history.clock) for entry in entries]

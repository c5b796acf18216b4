"""Rules on what the box remembers: failed starts, crashes, hangs and kills."""

import re

from labhand.agent.android.crashes import Crash
from labhand.agent.android.diagnosis.facts import Caller, Cause, Facts, Finding, History, Observed
from labhand.agent.android.diagnosis.failures import Failure, Record
from labhand.agent.android.launches import Attempt, is_shortened
from labhand.agent.android.masking import clip, mask_secrets

_AFTER_THE_FAULT = re.compile(r"[:,]| \((?!SIG)")
_STACK = "See app_crashes, and read the whole stack with app_logs at level error."
_ENDINGS: dict[str, tuple[Cause, str, str]] = {
    "crash": ("crashed", "crashed", _STACK),
    "native_crash": ("crashed", "crashed", _STACK),
    "anr": ("anr", "stopped responding", "Read app_logs up to that time, and see device_health."),
    "low_memory": ("killed_for_memory", "was killed for memory", "See device_health for the app."),
}
_REMEDIES = {
    "not_exported": "The app must export that activity, or the caller must use one that it does.",
    "permission_denied": "The caller must declare that permission, and be granted it.",
    "not_visible": "The caller must name the app or its links under <queries> in its manifest.",
    None: "Compare the caller's intent with app_links, and read app_logs for the caller.",
}


class Past:
    def __init__(self, facts: Facts, history: History) -> None:
        self._facts = facts
        self._history = history
        self._record = Record(facts, history)
        current = (each for each in self._record.failures if not self._record.excuse(each))
        self._failure = next(current, None)

    def finding(self) -> Finding | None:
        if self._failure is None:
            return None
        if isinstance(self._failure.event, Crash):
            return self._ended(self._failure, self._failure.event)
        return self._not_started(self._failure, self._failure.event)

    def caller(self) -> Caller | None:
        failure = self._failure
        attempt = failure and (failure.start if isinstance(failure.event, Crash) else failure.event)
        attempt = attempt or self._record.last_attempt()
        return self._record.caller_of(attempt) if attempt else None

    def observed(self) -> Observed:
        seen, history, record = Observed(), self._history, self._record
        for failure in record.failures[:1]:
            if excuse := record.excuse(failure):
                when = history.clock.utc(failure.time_ms)
                seen.remarks.append(f"A failure at {when} is not blamed: {excuse.reason}.")
                seen.evidence += history.quote(failure.lines[-1:]) + excuse.evidence
        for shown, start in record.openings[-1:]:
            seen.remarks.append(f"It last drew a screen at {history.clock.utc(shown.time_ms)}.")
            seen.evidence += history.quote([start.entry, shown] if start else [shown])
        for block in list(history.visibility.blocked)[-1:]:
            seen.remarks.append(
                f"Package visibility hides it from {block.caller}, which matters only if that "
                "is the caller."
            )
            seen.evidence += history.quote([block.entry])
        return seen

    def _ended(self, failure: Failure, crash: Crash) -> Finding:
        cause, happened, advice = _ENDINGS[crash.kind]
        said = clip(mask_secrets(crash.reason or ""), 200).rstrip(".")
        # Only some versions give a reason for a kill, and it adds nothing.
        said = "" if crash.kind == "low_memory" else said
        reason, fault = said and f": {said}", _AFTER_THE_FAULT.split(said)[0] or None
        limits = self._limits(failure)
        if not failure.start:
            limits.append("The log shows no launch just before this, so it may be unrelated.")
        summary = f"{crash.process} {happened} at {self._history.clock.utc(crash.time_ms)}{reason}."
        evidence = self._history.quote(failure.lines)
        return Finding(
            cause, summary, advice, evidence, limits, rests_on_the_past=True, detail=fault
        )

    def _not_started(self, failure: Failure, last: Attempt) -> Finding:
        history, reports = self._history, self._record.reports_of(last)
        # The caller's exception is the newest line, but the system's says why.
        telling = next((report for report in reports if report.obstacle), last)
        lines = [report.entry for report in reports]
        lines += filter(None, [history.visibility.complaints.get(telling.entry)])
        return Finding(
            telling.obstacle or "caller_failed",
            f"{self._record.caller_of(last)} tried the launch at "
            f"{history.clock.utc(failure.time_ms)} and failed before {self._facts.package} ran: "
            f"{telling.failure}.",
            _REMEDIES[telling.obstacle],
            history.quote(lines),
            self._limits(failure),
            rests_on_the_past=True,
            detail=telling.failure,
        )

    def _limits(self, failure: Failure) -> list[str]:
        minutes = max(0, self._history.clock.now_ms - failure.time_ms) // 60_000
        age = f"{minutes} min" if minutes < 120 else f"{minutes // 60} h"
        limits = [f"This was logged {age} ago; it does not prove that a launch would fail now."]
        if any(shown.time_ms > failure.time_ms for shown, _ in self._record.openings):
            limits.append(
                "The app has opened since, though the log does not tie that to this link."
            )
        if self._facts.uri and failure.link and is_shortened(failure.link):
            limits.append(
                "Android logged only the link's start, so it may have been a similar link."
            )
        return limits

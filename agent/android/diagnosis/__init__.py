"""Why an app does not open, as a function of what the box said."""

from msgspec.structs import replace

from labhand.agent.android.diagnosis import condition, routing, state
from labhand.agent.android.diagnosis.facts import Caller, Cause, Facts, Finding, History, Observed
from labhand.agent.android.diagnosis.history import Past

__all__ = ["Caller", "Cause", "Facts", "Finding", "History", "diagnose"]

# In the order in which a launch meets them. What is true now outranks what the box remembers.
_PRESENT = (
    state.not_installed,
    state.disabled,
    state.entry_disabled,
    routing.no_launcher_entry,
    routing.link_unverified,
    routing.link_goes_elsewhere,
    routing.filters_reject_link,
)


def diagnose(facts: Facts) -> tuple[Finding, Caller | None]:
    past = Past(facts, facts.history) if facts.history else None
    remembered = past.finding() if past else None
    finding = (
        next(filter(None, (rule(facts) for rule in _PRESENT)), None)
        or (remembered and condition.for_lack_of_space(facts, remembered))
        or condition.storage_full(facts)
        or condition.asleep(facts)
        or _undetermined(facts, past.observed() if past else Observed())
    )
    summary = " ".join([finding.summary, *condition.besides(facts, finding)])
    return replace(finding, summary=summary), past.caller() if past else None


def _undetermined(facts: Facts, remembered: Observed) -> Finding:
    seen = (state.observed(facts), routing.observed(facts), remembered, condition.observed(facts))
    opening = f"No cause was found for {facts.package}, which does not show that it opens."
    return Finding(
        "undetermined",
        " ".join([opening, *(remark for each in seen for remark in each.remarks)]),
        "Repeat the launch and ask again at once; then read app_logs for the app and for the app "
        "that launches it, and take a screenshot.",
        [line for each in seen for line in each.evidence],
        [
            "Not examined: a failure that the caller caught without logging it, package "
            "visibility for a caller that is not debuggable, and whether the app showed the right "
            "title or any picture at all.",
            *(limit for each in seen for limit in each.limits),
        ],
        rests_on_the_past=True,
    )

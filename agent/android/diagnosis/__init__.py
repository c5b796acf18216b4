"""Why an app does not open, as a function of what the box said."""

from msgspec.structs import replace

from labhand.agent.android.diagnosis import history, routing, state
from labhand.agent.android.diagnosis.facts import Cause, Facts, Finding, History

__all__ = ["Cause", "Facts", "Finding", "History", "diagnose"]

# In the order in which a launch meets them. What is true now outranks what the log remembers.
_RULES = (
    state.not_installed,
    state.disabled,
    state.entry_disabled,
    routing.no_launcher_entry,
    routing.link_goes_elsewhere,
    routing.scheme_not_registered,
    history.latest_failure,
)


def diagnose(facts: Facts) -> Finding:
    for rule in _RULES:
        if finding := rule(facts):
            return finding
    return _undetermined(facts)


def _undetermined(facts: Facts) -> Finding:
    finding = Finding(
        "undetermined",
        f"No cause was found for {facts.package}, which does not show that it opens.",
        limits=[
            "Not examined: a hang, a kill for memory, the caller's permissions and view of "
            "packages, a failure that the caller caught without logging it, and whether the app "
            "showed the right title or any picture at all."
        ],
        next_step="Repeat the launch and ask again at once; then read app_logs for the app and "
        "for the app that launches it, and look at the screen.",
    )
    for seen in (state.observed(facts), routing.observed(facts), history.observed(facts)):
        finding = replace(
            finding,
            summary=" ".join([finding.summary, *seen.remarks]),
            evidence=finding.evidence + seen.evidence,
            limits=finding.limits + seen.limits,
        )
    return finding

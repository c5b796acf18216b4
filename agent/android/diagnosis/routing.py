"""Rules on where Android would send the launch."""

from labhand.agent.android.diagnosis.facts import Facts, Finding, Observed
from labhand.agent.android.filters import MAIN, PHONE_LAUNCHER, TV_LAUNCHER, IntentFilter
from labhand.agent.android.handlers import Handler
from labhand.agent.android.package_dump import Package

_COMPARE = "Compare the link with app_links; another version of the app may register it."
_IMPLICIT = "A caller that names the package or activity in its intent is routed differently."


def possible_entries(app: Package, uri: str | None) -> list[IntentFilter]:
    """The filters that might take the launch. No other can, so only an empty list is proof."""
    if uri is not None:
        return [found for found in app.filters if uri.partition(":")[0] in found.schemes]
    return [
        found
        for found in app.filters
        if MAIN in found.actions
        and (not found.detailed or {TV_LAUNCHER, PHONE_LAUNCHER} & set(found.categories))
    ]


def no_launcher_entry(facts: Facts) -> Finding | None:
    if facts.uri is not None or facts.own_handlers or not isinstance(facts.app, Package):
        return None
    if facts.candidates is not None:
        evidence = f"query-activities: {len(facts.candidates)} launcher entries, none of this app"
    elif not possible_entries(facts.app, None):
        evidence = "dumpsys package: no activity has MAIN with a launcher category"
    else:
        return None
    return Finding(
        "no_handler",
        f"{facts.package} is installed, but has neither a LEANBACK_LAUNCHER nor a LAUNCHER entry.",
        "It may be meant to open by link: see app_links, and ask again with a uri.",
        [evidence],
    )


def link_goes_elsewhere(facts: Facts) -> Finding | None:
    choice, candidates = facts.choice, facts.candidates
    if facts.uri is None or (choice and choice.package == facts.package):
        return None
    if choice is None and (candidates is None or facts.own_handlers):
        return None
    evidence = _routes(facts) + _registered_schemes(facts)
    takers = [choice] if choice else candidates
    if not takers:
        summary = f"No activity on the box takes this link, in {facts.package} or any other app."
        return Finding("no_handler", summary, _COMPARE, evidence, [_IMPLICIT])

    if facts.own_handlers:
        standing = f"{facts.package} is among the candidates."
        advice = "Have the caller name the package in its intent, or make the app the default."
    elif candidates is None:
        standing, advice = f"Whether {facts.package} is a candidate is unknown.", _COMPARE
    else:
        standing, advice = f"{facts.package} is not among the candidates.", _COMPARE
    limits = [_IMPLICIT]
    if facts.uri.startswith(("http:", "https:")):
        limits.append("From API 31, an app that has not verified a domain is passed over for it.")
    return Finding("other_app_handles", f"{_fate(takers)} {standing}", advice, evidence, limits)


def scheme_not_registered(facts: Facts) -> Finding | None:
    """The little that the dump alone proves, for a box that could not be asked about the link."""
    if facts.uri is None or facts.own_handlers or not isinstance(facts.app, Package):
        return None
    scheme = facts.uri.partition(":")[0]
    # A filter with a MIME type and no scheme takes these two.
    if scheme in ("content", "file") or possible_entries(facts.app, facts.uri):
        return None
    return Finding(
        "no_handler",
        f"{facts.package} registers no activity for the scheme {scheme!r}.",
        _COMPARE,
        _registered_schemes(facts),
        ["Whether another app takes the link is unknown."],
    )


def observed(facts: Facts) -> Observed:
    if facts.uri is not None:
        choice = facts.choice
        remarks = [f"Android would send the link to {choice}."] if choice else []
        return Observed(remarks, _routes(facts))
    seen = Observed(evidence=[f"query-activities: {entry}" for entry in facts.own_handlers])
    if facts.own_handlers:
        seen.remarks.append(f"Its launcher entry is {facts.own_handlers[0]}.")
    if isinstance(facts.app, Package):
        entries = possible_entries(facts.app, None)
        if entries and all(e.detailed and TV_LAUNCHER not in e.categories for e in entries):
            seen.remarks.append("It lacks LEANBACK_LAUNCHER, so a TV home screen may not list it.")
    return seen


def _fate(takers: list[Handler]) -> str:
    if takers[0].is_chooser:
        return "The link brings up Android's chooser instead of an app."
    if all(taker.is_stub for taker in takers):
        return f"The link goes to {takers[0]}, a TV's stub for a missing browser or app."
    return f"The link goes to {' or '.join(map(str, takers[:3]))}."


def _routes(facts: Facts) -> list[str]:
    lines = [f"resolve-activity: {facts.choice}"] if facts.choice else []
    if facts.candidates is not None:
        listed = list(map(str, facts.candidates)) or ["No activities found"]
        lines += [f"query-activities: {line}" for line in listed]
    return lines


def _registered_schemes(facts: Facts) -> list[str]:
    if not isinstance(facts.app, Package):
        return []
    schemes = sorted({scheme for found in facts.app.filters for scheme in found.schemes})
    return [f"dumpsys package: Schemes: {', '.join(schemes) or '(none)'}"]

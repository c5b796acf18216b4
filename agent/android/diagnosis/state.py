"""Rules on the app's own state."""

from labhand.agent.android.diagnosis.facts import Facts, Finding, Observed
from labhand.agent.android.diagnosis.routing import possible_entries
from labhand.agent.android.package_dump import Absent, Package


def not_installed(facts: Facts) -> Finding | None:
    app = facts.app
    advice = "Check the package name with list_apps, or install the app."
    if isinstance(app, Absent):
        return Finding("not_installed", f"{facts.package} is not installed.", advice, [app.line])
    if app is None or app.state is None:
        return None
    evidence = [f"dumpsys package: {user.line}" for user in app.users]
    if not app.installed:
        summary = f"{app.name} is known to the box, but uninstalled for every user."
        return Finding("not_installed", summary, "Install the app again.", evidence)
    if app.state.user != 0 and not facts.own_handlers:
        summary = f"{app.name} is installed for user {app.state.user}, but not for the main user."
        limits = ["Which Android user is on the screen was not checked."]
        return Finding("not_installed", summary, "Install it for user 0.", evidence, limits)
    return None


def disabled(facts: Facts) -> Finding | None:
    if not isinstance(facts.app, Package) or (state := facts.app.state) is None:
        return None
    if state.hindrance is None:
        return None
    evidence = [f"dumpsys package: {state.line}"]
    advice = "Lift the restriction in the device policy or parental control that set it."
    if not state.enabled:
        advice = "Enable the app in the box's settings."
        if state.disabled_by:
            evidence.append(f"dumpsys package: lastDisabledCaller: {state.disabled_by}")
    summary = f"{facts.package} is installed but {state.hindrance}."
    return Finding("disabled", summary, advice, evidence, detail=state.hindrance)


def entry_disabled(facts: Facts) -> Finding | None:
    app = facts.app
    if not isinstance(app, Package) or facts.own_handlers:
        return None
    judgement = facts.judge_link()
    if judgement and judgement.nearest and judgement.differs == "enabled":
        entries = [judgement.nearest]
    else:
        entries = possible_entries(app, facts.uri)
    if not entries or not all(found.disabled for found in entries):
        return None
    activities = sorted({found.activity for found in entries})
    purpose = "this link" if facts.uri else "the launcher"
    return Finding(
        "disabled",
        f"{app.name} is enabled, but every activity that it has for {purpose} is disabled.",
        "Apps switch their own activities off: ask its developers when this one does.",
        [f"dumpsys package: disabledComponents: {activity}" for activity in activities],
    )


def observed(facts: Facts) -> Observed:
    if not isinstance(facts.app, Package) or facts.app.state is None:
        return Observed()
    lines = [f"versionName={facts.app.version_name or 'null'}", facts.app.state.line]
    return Observed(evidence=[f"dumpsys package: {line}" for line in lines])

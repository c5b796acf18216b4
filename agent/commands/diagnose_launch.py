from collections import deque
from typing import Annotated

from labhand.agent.android.attribution import SYSTEM_TAGS
from labhand.agent.android.clock import Clock
from labhand.agent.android.diagnosis import Caller, Cause, diagnose
from labhand.agent.android.logcat import Entry
from labhand.agent.android.masking import clip
from labhand.agent.android.package_dump import FIRST_APP_UID
from labhand.agent.commands._asking import Questions
from labhand.agent.commands._facts import gather_facts
from labhand.agent.commands._log_search import scan_app_log
from labhand.agent.commands._packages import exact_package, suggest_packages
from labhand.agent.commands._paging import first_page
from labhand.agent.commands._raw import RawOutputs
from labhand.agent.quoting import AppName
from labhand.agent.sdk import Answer, Data, Device, Uri, about, command

_EVIDENCE_BYTES = 2500
_CALLER_BYTES = 1200
_CALLER_LINES = 8
_AROUND_MS = 3000


class Diagnosis(Data):
    cause: Cause
    detail: Annotated[str | None, about("Tells faults of one cause apart, such as the exception")]
    evidence: Annotated[list[str], about("The box's own lines, with log times in UTC")]
    not_checked: list[str]
    caller: Annotated[str | None, about("The package that last tried the launch, if known")]
    caller_log: Annotated[list[str], about("What it logged around then")]
    next_step: str


@command(
    cannot_prove="That the app works, or that a cause is the only one. It launches nothing; "
    "`undetermined` means that no cause was found, not that there is none.",
    proves="The first obstacle to opening the app, by the link if `uri` is given, else from the "
    "home screen, with the box's own lines and the caller's log as evidence.",
    ask_next="Start here when an app will not open, then follow next_step.",
    budget_s=20,
    volatile=["evidence", "caller", "caller_log"],
)
async def diagnose_launch(
    device: Device,
    package: AppName,
    uri: Uri | None = None,
    raw_kb: Annotated[int, about("For exports: attach this much raw output", ge=0, le=8192)] = 0,
) -> Answer[Diagnosis]:
    package = await exact_package(device, package)
    questions, raw = Questions(), RawOutputs(raw_kb * 1024)
    device.on_text = raw.add if raw_kb else None
    facts, limits_of_past = await gather_facts(device, package, uri, questions)
    device.on_text = None
    finding, caller = diagnose(facts)

    summary, limits = finding.summary, list(finding.limits)
    if finding.cause == "not_installed":
        summary += await suggest_packages(device, package)
    caller_log = None
    if caller and facts.history:
        lines = _caller_log(device, facts.history.clock, caller)
        caller_log = await questions.ask("the caller's own log", lines)
    if finding.cause != "undetermined":
        limits.append("This is the first obstacle found; there may be others behind it.")
    if finding.rests_on_the_past:
        limits += limits_of_past
    found = list(dict.fromkeys(finding.evidence))
    evidence = first_page(map(clip, found), limit=None, default_bytes=_EVIDENCE_BYTES)
    if len(evidence) < len(found):
        limits.append(f"Only {len(evidence)} of {len(found)} lines of evidence fit in this answer.")
    diagnosis = Diagnosis(
        cause=finding.cause,
        detail=finding.detail and clip(finding.detail, 300),
        evidence=evidence,
        not_checked=questions.unanswered,
        caller=caller.package if caller else None,
        caller_log=caller_log or [],
        next_step=finding.next_step,
    )
    limits += questions.limits
    return Answer(summary + questions.remark, diagnosis, limits, None, await raw.attachments())


async def _caller_log(device: Device, clock: Clock, caller: Caller) -> list[str]:
    """The caller's own lines nearest to its attempt, without stack frames."""
    uid = caller.uid
    is_app = caller.package is not None if uid is None else uid >= FIRST_APP_UID
    if not is_app:
        return []
    before: deque[Entry] = deque(maxlen=_CALLER_LINES // 2)
    after: list[Entry] = []

    def observe(entry: Entry) -> None:
        offset_ms = entry.time_ms - caller.time_ms
        is_own = entry.tag not in SYSTEM_TAGS and not entry.message.startswith("\t")
        if is_own and -_AROUND_MS <= offset_ms < 0:
            before.append(entry)
        elif is_own and 0 <= offset_ms <= _AROUND_MS and len(after) < _CALLER_LINES // 2:
            after.append(entry)

    await scan_app_log(device, clock, caller.package or f"uid {uid}", uid, observe)
    lines = (clip(entry.render(clock), 300) for entry in (*before, *after))
    return first_page(lines, limit=None, default_bytes=_CALLER_BYTES)

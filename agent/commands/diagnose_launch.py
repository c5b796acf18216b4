import asyncio
from typing import Annotated

from labhand.agent.android.diagnosis import Cause, Facts, History, diagnose
from labhand.agent.android.filters import PHONE_LAUNCHER, TV_LAUNCHER
from labhand.agent.android.handlers import Handler
from labhand.agent.android.masking import clip
from labhand.agent.commands import _packages
from labhand.agent.commands._asking import optional, or_problem, required
from labhand.agent.commands._log import read_log, read_running, slices
from labhand.agent.commands._paging import first_page
from labhand.agent.sdk import Answer, Data, Device, PackageName, Problem, Uri, about, command

_EVIDENCE_BYTES = 3500

_STATE = "whether the app is installed and enabled"
_CANDIDATES = "which activities take the launch"
_CHOICE = "which activity Android picks"
_LOG = "crashes and failed launches in the log"


class Diagnosis(Data):
    cause: Cause
    evidence: Annotated[list[str], about("The box's own lines, with log times in UTC")]
    not_checked: list[str]
    caller: Annotated[str | None, about("The package whose launch failed, if known")]
    next_step: str


@command(
    cannot_prove="That the app works, or that a cause is the only one. It launches nothing; "
    "`undetermined` means that no cause was found, not that there is none.",
    proves="The first obstacle to opening the app, by the link if `uri` is given, else from the "
    "home screen, with the box's own lines as evidence.",
    ask_next="Start here when an app will not open, then follow next_step.",
    budget_s=15,
)
async def diagnose_launch(
    device: Device, package: PackageName, uri: Uri | None = None
) -> Answer[Diagnosis]:
    app, (candidates, choice), log = await asyncio.gather(
        or_problem(_packages.read_package(device, package)),
        _routes(device, uri),
        or_problem(_history(device)),
    )
    replies = {_STATE: app, _CANDIDATES: candidates, _LOG: log} | ({_CHOICE: choice} if uri else {})
    problems = {what: reply for what, reply in replies.items() if isinstance(reply, Problem)}
    if len(problems) == len(replies):
        raise problems[_STATE]

    history, log_limits = optional(log) or (None, [])
    facts = Facts(package, uri, optional(app), optional(candidates), optional(choice), history)
    finding = diagnose(facts)
    if history and finding.cause == "caller_failed" and finding.caller is None:
        # A launcher starts at boot, so the line that names its process is usually long gone.
        history.processes.add_running(optional(await or_problem(read_running(device))) or {})
        finding = diagnose(facts)

    summary, limits = finding.summary, list(finding.limits)
    if finding.cause != "undetermined":
        limits.append("This is the first obstacle found; there may be others behind it.")
    if finding.cause in ("caller_failed", "crashed", "undetermined"):
        limits += log_limits
    if problems:
        summary += f" Not checked: {'; '.join(problems)}."
    limits += [f"Not checked: {what}. {clip(why.message, 250)}" for what, why in problems.items()]
    found = list(dict.fromkeys(finding.evidence))
    evidence = first_page(map(clip, found), limit=None, default_bytes=_EVIDENCE_BYTES)
    if len(evidence) < len(found):
        limits.append(f"Only {len(evidence)} of {len(found)} lines of evidence fit in this answer.")
    diagnosis = Diagnosis(
        finding.cause, evidence, list(problems), finding.caller, finding.next_step
    )
    return Answer(summary, diagnosis, limits)


async def _routes(
    device: Device, uri: Uri | None
) -> tuple[list[Handler] | Problem, Handler | Problem | None]:
    if uri is None:
        return await or_problem(_launcher_entries(device)), None
    return await asyncio.gather(
        or_problem(_packages.link_candidates(device, uri)),
        or_problem(_packages.link_choice(device, uri)),
    )


async def _launcher_entries(device: Device) -> list[Handler]:
    tv, phone = await asyncio.gather(
        or_problem(_packages.launcher_entries(device, TV_LAUNCHER)),
        or_problem(_packages.launcher_entries(device, PHONE_LAUNCHER)),
    )
    return list(dict.fromkeys(required(tv) + required(phone)))


async def _history(device: Device) -> tuple[History, list[str]]:
    log = await read_log(device)
    history = History(log.clock)
    async for batch in slices(log.entries):
        for entry in batch:
            history.observe(entry)
    return history, log.limits

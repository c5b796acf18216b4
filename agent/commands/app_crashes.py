import asyncio
import re
from typing import Annotated

from labhand.agent.android.clock import Clock
from labhand.agent.android.crashes import MOST_CRASHES, Crash, Crashes, Kind, Source, merge
from labhand.agent.android.masking import clip, mask_secrets
from labhand.agent.commands._asking import Questions
from labhand.agent.commands._log import read_clock, scan_log
from labhand.agent.commands._pacing import paced
from labhand.agent.commands._packages import exact_package, hint_if_absent
from labhand.agent.commands._paging import Cursor, count, page_from, position_in
from labhand.agent.commands._reports import limits_of_reports, read_reports
from labhand.agent.commands._window import Moment, Window
from labhand.agent.quoting import AppName
from labhand.agent.sdk import Answer, Data, Device, about, command

_NO_PROOF = (
    "That there were no others: Android keeps about three days, and skips reports in a crash "
    "loop. A kill in the background is routine."
)
_NUMBERS = re.compile(r"\b(?:0x)?[0-9a-f]*[0-9][0-9a-f]*")
_LONGEST_REASON = 300


class CrashGroup(Data):
    kind: Kind
    root_cause: Annotated[str | None, about("The innermost exception, signal or reason")]
    process: str
    count: int
    first: str
    last: str
    in_background: bool
    frames: Annotated[list[str], about("The top of the root cause's stack")]
    sources: list[Source]


class AppCrashes(Data):
    groups: Annotated[list[CrashGroup], about("The most recent first")]
    total: int
    not_checked: list[str]


@command(
    cannot_prove=_NO_PROOF,
    proves="Crashes, ANRs, kills for memory and other exits, from the log, dropbox and exit "
    "reasons, grouped by root cause. Without `package`: all apps, but no exit reasons.",
    ask_next="app_logs around `last` for the whole stack.",
    budget_s=20,
    volatile=["count", "first", "last", "sources", "frames", "total"],
)
async def app_crashes(
    device: Device,
    package: AppName | None = None,
    since: Moment | None = None,
    cursor: Cursor | None = None,
) -> Answer[AppCrashes]:
    start, window = position_in(cursor), Window.parse(since, None)
    exact = await exact_package(device, package) if package else None
    logged, questions = Crashes(exact), Questions()
    async with asyncio.TaskGroup() as tasks:
        measuring = tasks.create_task(read_clock(device))
        reading = tasks.create_task(read_reports(device, measuring, exact, questions))
        clock = await measuring
        extent = await questions.ask("crashes in the log", scan_log(device, clock, logged.observe))
    reports = reading.result()
    questions.require_one()

    since_ms, _ = window.in_box_time(clock)
    alike: dict[tuple[str, str, str], list[Crash]] = {}
    async for crash in paced(reversed(merge(logged.found, reports))):
        if since_ms is None or crash.time_ms >= since_ms:
            # Addresses, ids and durations differ between two crashes of one fault.
            fault = _NUMBERS.sub("", (crash.reason or "")[:_LONGEST_REASON])
            alike.setdefault((crash.kind, crash.process, fault), []).append(crash)
    groups = [_group(crashes, clock) async for crashes in paced(alike.values())]
    page, next_cursor = page_from(groups, start, limit=None)

    faults = [group for group in groups if group.kind != "exit"]
    summary = await hint_if_absent(device, exact) if exact and not groups else ""
    summary += _headline(faults, exact or "its apps", device.name)
    if next_cursor:
        summary += f" {len(page)} of {len(groups)} groups are shown; next_cursor gives more."
    limits = [_NO_PROOF, *(extent.limits if extent else []), *await limits_of_reports(device)]
    if max(len(logged.found), len(reports)) >= MOST_CRASHES:
        limits.append(f"Only the newest {MOST_CRASHES} of each source were counted.")
    data = AppCrashes(page, sum(group.count for group in groups), questions.unanswered)
    return Answer(summary + questions.remark, data, limits + questions.limits, next_cursor)


def _group(newest_first: list[Crash], clock: Clock) -> CrashGroup:
    newest = newest_first[0]
    return CrashGroup(
        kind=newest.kind,
        root_cause=newest.reason and clip(mask_secrets(newest.reason), _LONGEST_REASON),
        process=newest.process,
        count=len(newest_first),
        first=clock.utc(newest_first[-1].time_ms),
        last=clock.utc(newest.time_ms),
        in_background=all(crash.in_background for crash in newest_first),
        frames=[clip(mask_secrets(frame), 200) for frame in newest.frames],
        sources=sorted({source for crash in newest_first for source in crash.sources}),
    )


def _headline(faults: list[CrashGroup], whose: str, box: str) -> str:
    if not faults:
        return f"{box} has no record of a crash, ANR or kill for memory of {whose}."
    total, latest = count(sum(group.count for group in faults), "failure"), faults[0]
    what = clip(latest.root_cause or latest.kind, 200).rstrip(".")
    return f"{box} records {total} of {whose}. The latest, at {latest.last}: {what}."

import asyncio
from typing import Annotated, Literal

from labhand.agent.android.attribution import AppLines
from labhand.agent.android.logcat import LEVELS, Entry
from labhand.agent.android.masking import clip
from labhand.agent.android.package_dump import Absent, Package
from labhand.agent.android.processes import Processes
from labhand.agent.commands._asking import or_problem, required
from labhand.agent.commands._log import Log, Period, read_log, read_running, slices
from labhand.agent.commands._packages import read_package
from labhand.agent.commands._paging import Cursor, Limit, count, first_page
from labhand.agent.commands._window import Bookmark, Window
from labhand.agent.sdk import Answer, Data, Device, PackageName, Problem, about, command

_NO_PROOF = (
    "That nothing went wrong. A failed launch is logged under the CALLER's package (the launcher "
    "or whichever app sent the link), not under the app that did not open."
)
_LONGEST_LINE = 2000

Level = Literal["verbose", "debug", "info", "warning", "error", "fatal"]
Moment = Annotated[str, about("ISO time (UTC by default), or an age such as 15m", max_length=50)]


class AppLog(Data):
    lines: Annotated[list[str], about("UTC time, pid, level, tag and message; oldest first")]
    total: Annotated[int, about("Matches on this page and older ones")]
    covers: Annotated[Period | None, about("What the box's whole log spans")]
    installed: bool | None


@command(
    cannot_prove=f"{_NO_PROOF} Old lines roll out of the log.",
    proves="The newest lines by the app, and by the system about it, with tokens masked; the "
    "cursor pages back in time.",
    ask_next="app_logs for the caller if the app is silent; diagnose_launch.",
    budget_s=15,
)
async def app_logs(
    device: Device,
    package: PackageName,
    since: Moment | None = None,
    until: Moment | None = None,
    level: Annotated[Level, about("The lowest level to show")] = "verbose",
    text: Annotated[str, about("Only lines that contain this literal text, in any case")] = "",
    limit: Limit | None = None,
    cursor: Cursor | None = None,
) -> Answer[AppLog]:
    window = Window.parse(since, until)
    bookmark = Bookmark.parse(cursor) if cursor else None
    # The log's answer must not wait for the deadline of a dump that hangs.
    dump = read_package(device, package, timeout_s=device.remaining_s / 2)
    app, reply = await asyncio.gather(or_problem(dump), or_problem(read_log(device)))
    log = required(reply)
    limits = [_NO_PROOF, *log.limits]
    own = await _lines_of(device, package, app, log, limits)

    since_ms, until_ms = window.in_box_time(log.clock)
    if bookmark:
        since_ms, until_ms = bookmark.since_ms, bookmark.time_ms
    levels, needle = LEVELS[LEVELS.index(level[0].upper()) :], text.casefold()
    matches: list[Entry] = []
    async for batch in slices(log.entries):
        matches += [
            entry
            for entry in batch
            if entry.level in levels
            and (since_ms is None or since_ms <= entry.time_ms)
            and (until_ms is None or entry.time_ms <= until_ms)
            and entry in own
            and (not needle or entry.mentions(needle))
        ]
    matches.sort(key=lambda entry: entry.time_ms)
    if bookmark:
        matches = bookmark.remaining(matches)

    newest_first = (clip(entry.render(log.clock), _LONGEST_LINE) for entry in reversed(matches))
    lines = first_page(newest_first, limit)[::-1]
    older = matches[: len(matches) - len(lines)]
    installed = None if isinstance(app, Problem) else isinstance(app, Package) and app.installed
    summary = f"{package} is not installed on {device.name}. " if installed is False else ""
    summary += f"The log has {count(len(matches), 'matching line')} for {package}"
    summary += f", and covers {log.covers.start} to {log.covers.end}." if log.covers else "."
    if older:
        summary += f" The newest {len(lines)} are shown; next_cursor gives older ones."
    next_cursor = str(Bookmark.after(older, since_ms)) if older else None
    return Answer(summary, AppLog(lines, len(matches), log.covers, installed), limits, next_cursor)


async def _lines_of(
    device: Device, package: str, app: Package | Absent | Problem, log: Log, limits: list[str]
) -> AppLines:
    """By uid where that is the app's alone, else by pid. Adds what this leaves open to `limits`."""
    processes = Processes()
    async for batch in slices(log.entries):
        for entry in batch:
            processes.observe(entry)
    own_uid = app.uid if isinstance(app, Package) and not app.shares_uid else None
    log_has_uids = not log.entries or log.entries[-1].uid is not None
    if isinstance(app, Absent) or (own_uid is not None and log_has_uids):
        return AppLines(package, own_uid, processes)

    if isinstance(app, Problem):
        limits.append(f"Whether the app is installed is unknown. {app.message}")
    limits.append(
        "No uid marks this app's lines here, so they were picked by pid: those of a process that "
        "ended, and whose start has left the log, are missing."
    )
    try:
        processes.add_running(await read_running(device))
    except Problem as problem:
        limits.append(f"So may be those of a process that still runs. {problem.message}")
    return AppLines(package, own_uid, processes)

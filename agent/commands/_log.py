"""Reading a box's log, and working through it without holding up other calls."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterable
from dataclasses import dataclass
from itertools import islice
from typing import TypeVar

from labhand.agent.android.clock import DATE_FORMAT, Clock, parse_clock
from labhand.agent.android.logcat import Entry, parse_log
from labhand.agent.android.processes import parse_running
from labhand.agent.commands._asking import or_problem, required
from labhand.agent.sdk import Data, Device, Problem

_FIRST_API_WITH_UID_AND_EPOCH = 24
_FIRST_API_WITH_CRASH_BUFFER = 21
_FIRST_API_WITH_PS_A = 26
# logcat prints the oldest line first, so a cap on bytes alone would lose the lines that matter.
_MOST_ENTRIES = 100_000
_MOST_BYTES = 32 * 1024 * 1024
_SLICE = 1000
_DATE_TIMEOUT_S = 3
_SHARE_FOR_READING = 0.85
_Item = TypeVar("_Item")


class Period(Data):
    start: str
    end: str


@dataclass(frozen=True)
class Log:
    entries: list[Entry]
    clock: Clock
    covers: Period | None
    limits: list[str]


async def slices(items: Iterable[_Item]) -> AsyncIterator[list[_Item]]:
    remaining = iter(items)
    while batch := list(islice(remaining, _SLICE)):
        yield batch
        await asyncio.sleep(0)


async def read_log(device: Device) -> Log:
    api = await device.api_level()
    arguments = ["-d", "-t", str(_MOST_ENTRIES), "-b", "main", "-b", "system"]
    if api >= _FIRST_API_WITH_CRASH_BUFFER:
        arguments += ["-b", "crash"]
    arguments += ["-v", "threadtime"]
    if api >= _FIRST_API_WITH_UID_AND_EPOCH:
        arguments += ["-v", "uid", "-v", "epoch"]
    timeout_s = device.remaining_s * _SHARE_FOR_READING
    text, clock = await asyncio.gather(
        or_problem(device.read("logcat", *arguments, timeout_s=timeout_s, max_bytes=_MOST_BYTES)),
        _read_clock(device),
    )
    entries: list[Entry] = []
    ends: list[int] = []
    async for batch in slices(parse_log(required(text), clock)):
        entries += batch
        times = [entry.time_ms for entry in batch]
        ends += min(times), max(times)
    covers = Period(clock.utc(min(ends)), clock.utc(max(ends))) if ends else None
    return Log(entries, clock, covers, _limits(len(entries), clock, covers))


async def read_running(device: Device) -> dict[int, str]:
    """Process names by pid, for processes that started before the log begins."""
    everything = ["-A"] if await device.api_level() >= _FIRST_API_WITH_PS_A else []
    return parse_running(await device.read("ps", *everything, timeout_s=device.remaining_s / 2))


async def _read_clock(device: Device) -> Clock:
    try:
        date = await device.read("date", DATE_FORMAT, timeout_s=_DATE_TIMEOUT_S)
        return parse_clock(date, time.time_ns() // 1_000_000)
    except Problem:
        return Clock(time.time_ns() // 1_000_000)


def _limits(entries: int, clock: Clock, covers: Period | None) -> list[str]:
    limits = [
        f"The log covers {covers.start} to {covers.end}, and may have gaps: each of its buffers "
        "drops old lines at its own pace."
        if covers
        else "The log is empty, so it says nothing about the past."
    ]
    if entries >= _MOST_ENTRIES:
        limits.append(f"Only the newest {_MOST_ENTRIES} entries were read.")
    if not clock.measured:
        limits.append("`date` gave no usable time, so times are the box's own and may not be UTC.")
    elif clock.ahead_ms:
        way = "ahead of" if clock.ahead_ms > 0 else "behind"
        limits.append(
            f"The box's clock is {abs(clock.ahead_ms) // 1000} s {way} this host's. Times are "
            "corrected for that, wrongly for lines from before the clock was last set."
        )
    return limits

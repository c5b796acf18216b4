"""One read, put to many boxes, with equal answers grouped. It knows no command."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from labhand.protocol.channel import new_id
from labhand.protocol.messages import Caller, OnProgress
from labhand.protocol.problems import REFUSAL, NoAnswer, Refused
from labhand.protocol.results import ANSWERED, Error, Result, Source
from labhand.protocol.selectors import Selector
from labhand.protocol.targets import Target, listing
from labhand.relay.fleet import Host
from labhand.relay.view import View

CURSOR_PREFIX = "boxes:"
MAX_BOXES = 10_000
_AT_ONCE = 256
_PAGE_BYTES = 7000
_KEPT_RESULTS = 32
_MOST_LIMITS = 4

Box = tuple[Host, Target]
Row = tuple[str, dict[str, Any]]


def select_boxes(view: View, selector: Selector) -> tuple[list[Box], list[str]]:
    """The boxes that match, and the names of those that may."""
    everything = [(host, target) for host in view.hosts() for target in host.presence.targets]
    boxes = [box for box in everything if selector.matches(box[0].name, box[1])]
    unsure = [
        _name(box)
        for box in everything
        if selector.cannot_tell(box[0].name, box[1]) and not selector.matches(box[0].name, box[1])
    ]
    if not 0 < len(boxes) <= MAX_BOXES:
        raise Refused(
            "bad_selection",
            f"the selector matches {len(boxes)} boxes, and must match from 1 to {MAX_BOXES}.",
            selector.hint(target for _, target in everything)
            or "list_devices shows each box's host, model, build and labels.",
        )
    return sorted(boxes, key=_name), unsure


async def ask_all(
    boxes: Sequence[Box],
    ask: Callable[[int, Box], Awaitable[Result]],
    report: OnProgress,
) -> dict[str, Result]:
    slots = asyncio.Semaphore(_AT_ONCE)
    step, done = max(1, len(boxes) // 20), 0

    async def ask_one(number: int, box: Box) -> Result:
        nonlocal done
        async with slots:
            result = await ask(number, box)
        done += 1
        if done % step == 0 or done == len(boxes):
            report(done, len(boxes), "boxes asked")
        return result

    results = await asyncio.gather(*(ask_one(n, box) for n, box in enumerate(boxes)))
    return dict(zip(map(_name, boxes), results, strict=True))


@dataclass(frozen=True)
class Grouped:
    summary: str
    limits: list[str]
    source: Source
    rows: list[Row]


def group(results: dict[str, Result], volatile: Collection[str], unsure: list[str]) -> Grouped:
    alike: dict[bytes, list[str]] = {}
    silent: list[Row] = []
    for name, result in results.items():
        if result.outcome == ANSWERED:
            key = msgspec.json.encode(_without(result.data, volatile), order="sorted")
            alike.setdefault(key, []).append(name)
        else:
            reason = {"outcome": result.outcome, "code": result.code, "message": result.summary}
            silent.append(("silent", {"device": name} | reason))
    if not alike:
        raise _nobody_answered(results)
    groups = sorted(alike.values(), key=len, reverse=True)
    firsts = [results[names[0]] for names in groups]
    rows = [row for names in groups for row in _group_rows(names, results[names[0]])]
    summary = f"{len(results) - len(silent)} of {len(results)} boxes answered, "
    summary += "all alike." if len(groups) == 1 else f"in {len(groups)} different ways."
    limits = list(dict.fromkeys(limit for first in firsts for limit in first.cannot_prove))
    limits = [*limits[:_MOST_LIMITS], *_own_limits(results, volatile, unsure)]
    source = Source(kind=_kind(results), ran=firsts[0].source.ran)
    return Grouped(summary, limits, source, rows + silent)


class Pages:
    """Keeps the last few fan-outs, so that a next page asks no box again."""

    def __init__(self) -> None:
        self._kept: dict[tuple[Caller, str], Grouped] = {}

    def first(self, caller: Caller, grouped: Grouped) -> Result:
        key = new_id()
        result = _page(grouped, key, 0)
        if result.next_cursor:
            self._kept[caller, key] = grouped
            if len(self._kept) > _KEPT_RESULTS:
                del self._kept[next(iter(self._kept))]
        return result

    def following(self, caller: Caller, cursor: str) -> Result:
        key, _, start = cursor.removeprefix(CURSOR_PREFIX).partition(":")
        if (caller, key) not in self._kept or not start.isdecimal() or len(start) > 9:
            cause = "the cursor is not one that this relay still holds for you."
            raise Refused("bad_argument", cause, "Ask again without it.")
        return _page(self._kept[caller, key], key, int(start))


def _page(grouped: Grouped, key: str, start: int) -> Result:
    data: dict[str, list[dict[str, Any]]] = {"groups": [], "silent": []}
    room, end = _PAGE_BYTES, start
    for field, row in grouped.rows[start:]:
        room -= len(msgspec.json.encode(row))
        if room < 0 and end > start:
            break
        data[field].append(row)
        end += 1
    more = end < len(grouped.rows)
    return Result(
        outcome=ANSWERED,
        summary=grouped.summary + (" next_cursor gives the rest." if more else ""),
        data=data,
        cannot_prove=grouped.limits,
        source=grouped.source,
        next_cursor=f"{CURSOR_PREFIX}{key}:{end}" if more else None,
    )


def _group_rows(names: list[str], first: Result) -> list[Row]:
    """A group of more boxes than fit on a page goes on in further rows, without its answer."""
    answer = {"summary": first.summary, "data": first.data}
    size = max(1, _PAGE_BYTES // (len(names[0]) + 3))
    return [
        (
            "groups",
            {"count": len(names), "devices": names[at : at + size]}
            | (answer if at == 0 else {"continues": names[0]}),
        )
        for at in range(0, len(names), size)
    ]


def _own_limits(
    results: dict[str, Result], volatile: Collection[str], unsure: list[str]
) -> list[str]:
    limits = ["Each group shows its first box's answer, without attachments."]
    if volatile:
        limits[0] += f" The others may differ in: {', '.join(volatile)}."
    if any(result.outcome != ANSWERED for result in results.values()):
        limits.append("Nothing is known about the boxes under `silent`.")
    if any(result.next_cursor for result in results.values()):
        limits.append("Only each box's first page was compared; ask one box for the rest.")
    if unsure:
        limits.append(f"Not asked, since their model and build are unknown: {listing(unsure)}.")
    return limits


def _kind(results: dict[str, Result]) -> str:
    """One stored answer is enough to keep the whole from passing for live."""
    kinds = {result.source.kind for result in results.values() if result.outcome == ANSWERED}
    return next(iter(kinds - {"live"}), "live")


def _nobody_answered(results: dict[str, Result]) -> Refused | NoAnswer:
    name, result = next(iter(results.items()))
    error = result.error or Error("", result.summary, "")
    if all(other.outcome == Refused.outcome for other in results.values()):
        cause = error.message.removeprefix(f"{REFUSAL}: ")
        return Refused(error.code, cause, error.next_step)
    cause = f"None of {listing(list(results))} answered. {name}: {result.summary}"
    return NoAnswer("all_silent", cause, error.next_step)


def _without(value: Any, names: Collection[str]) -> Any:
    if isinstance(value, dict):
        return {key: _without(item, names) for key, item in value.items() if key not in names}
    return [_without(item, names) for item in value] if isinstance(value, list) else value


def _name(box: Box) -> str:
    return f"{box[0].name}/{box[1].names[-1]}"

"""A period of a log as a caller gives it, and a place in it to go on from."""

import re
from datetime import UTC, datetime, timedelta
from typing import Self

from msgspec import Struct

from labhand.agent.android.clock import Clock
from labhand.agent.android.logcat import Entry
from labhand.agent.commands._paging import bad_cursor
from labhand.agent.sdk import Refused

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}
_AGE = re.compile(r"(\d{1,5}) ?(s|sec|seconds?|m|min|minutes?|h|hours?|d|days?)(?: ago)?")
_BOOKMARK = re.compile(r"(-?\d{1,16}):(\d{1,9}):(-?\d{1,16})?")


class Bookmark(Struct, frozen=True):
    """Pages run from the newest line back, so lines logged meanwhile cannot shift them.

    What remains is every line before `time_ms`, and the first `unread` of that millisecond.
    `since_ms` keeps the window's start, which would creep if it was given as an age.
    """

    time_ms: int
    unread: int
    since_ms: int | None

    @classmethod
    def parse(cls, cursor: str) -> Self:
        parts = _BOOKMARK.fullmatch(cursor)
        if not parts:
            raise bad_cursor()
        return cls(int(parts[1]), int(parts[2]), int(parts[3]) if parts[3] else None)

    @classmethod
    def after(cls, remaining: list[Entry], since_ms: int | None) -> Self:
        time_ms = remaining[-1].time_ms
        return cls(time_ms, sum(entry.time_ms == time_ms for entry in remaining), since_ms)

    def remaining(self, entries: list[Entry]) -> list[Entry]:
        earlier = [entry for entry in entries if entry.time_ms < self.time_ms]
        return (
            earlier + [entry for entry in entries if entry.time_ms == self.time_ms][: self.unread]
        )

    def __str__(self) -> str:
        return f"{self.time_ms}:{self.unread}:{'' if self.since_ms is None else self.since_ms}"


class Window(Struct, frozen=True):
    since: datetime | None
    until: datetime | None

    @classmethod
    def parse(cls, since: str | None, until: str | None) -> Self:
        window = cls(_moment("since", since), _moment("until", until))
        if window.since and window.until and window.since > window.until:
            raise Refused("bad_argument", "'since' is later than 'until'.", "Swap them.")
        return window

    def in_box_time(self, clock: Clock) -> tuple[int | None, int | None]:
        return (
            clock.from_true(self.since) if self.since else None,
            clock.from_true(self.until) if self.until else None,
        )


def _moment(argument: str, text: str | None) -> datetime | None:
    if not text:
        return None
    if age := _AGE.fullmatch(text.strip().lower()):
        return datetime.now(UTC) - timedelta(**{_UNITS[age[2][0]]: int(age[1])})
    try:
        moment = datetime.fromisoformat(text.strip())
    except ValueError:
        raise Refused(
            "bad_argument",
            f"the argument {argument!r} is neither a time nor an age: {text[:50]!r}.",
            "Give an ISO time such as 2026-01-31T18:00:00Z, or an age such as 90s, 15m, 2h or 1d.",
        ) from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)

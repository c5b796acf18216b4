"""Android's path patterns. They look like regular expressions, but none of them backtracks."""

import re
from bisect import bisect
from collections.abc import Sequence
from functools import lru_cache
from itertools import takewhile
from operator import eq
from typing import NamedTuple

from labhand.agent.android.filters import Pattern

_STEP = re.compile(
    r"(?:(?P<any>\.)|\[(?P<inverse>\^?+)(?P<set>[^\]\\]+)\]|\\(?P<escaped>.)"
    r"|(?P<plain>[^\[{}*+\\]))"
    r"(?:(?P<repeat>[*+])|\{(?P<least>[0-9]{1,9})(?P<comma>,(?P<most>[0-9]{0,9}))?\})?",
    re.DOTALL,
)
_RANGE = re.compile(r"(.)(?:-(.))?", re.DOTALL)
_UNLIMITED = 2**31


class _Step(NamedTuple):
    ranges: list[tuple[str, str]]
    inverse: bool
    least: int
    most: int

    def takes(self, letter: str) -> bool:
        return any(low <= letter <= high for low, high in self.ranges) != self.inverse


class Patterns:
    """One filter's patterns, arranged once for thousands of links."""

    def __init__(self, patterns: Sequence[Pattern]) -> None:
        self._sorted = sorted(patterns, key=lambda pattern: pattern.text)
        self._texts = [pattern.text for pattern in self._sorted]
        self._literals = {each.text for each in patterns if each.kind == "LITERAL"}
        self._prefixes = tuple(each.text for each in patterns if each.kind == "PREFIX")
        self._others = [each for each in patterns if each.kind not in ("LITERAL", "PREFIX")]

    def take(self, text: str) -> bool | None:
        """None if only a pattern that is not understood might."""
        if text in self._literals or text.startswith(self._prefixes):
            return True
        results = [_matches(pattern, text) for pattern in self._others]
        return True if True in results else None if None in results else False

    def nearest(self, text: str) -> tuple[int, Pattern]:
        """The one that begins most like the text, after the length of what they share."""
        place = bisect(self._texts, text)
        neighbours = self._sorted[max(0, place - 1) : place + 1]
        likeness = [(shared(each.text, text), each) for each in neighbours]
        return max(likeness, key=lambda each: (each[0], each[1].kind == "PREFIX"))


def shared(one: str, other: str) -> int:
    return sum(takewhile(bool, map(eq, one, other)))


def _matches(pattern: Pattern, text: str) -> bool | None:
    match pattern.kind:
        case "SUFFIX":
            return text.endswith(pattern.text)
        case "GLOB":
            return _glob(pattern.text, text)
        case "ADVANCED":
            steps = _steps(pattern.text)
            return None if steps is None else _advanced(steps, text)
    return None


def _glob(pattern: str, text: str) -> bool:
    at = used = 0
    while at < len(pattern) and used < len(text):
        letter, escaped, at = _letter(pattern, at)
        if not pattern.startswith("*", at):
            # Here a dot takes any character, even an escaped dot.
            if letter not in (".", text[used]):
                return False
            used += 1
        elif letter != "." or escaped:
            at += 1
            while text.startswith(letter, used):
                used += 1
        elif at + 1 == len(pattern):
            return True
        else:
            # `.*` runs to the first of the pattern's next character, and tries no later one.
            stop, _, at = _letter(pattern, at + 1)
            used = text.find(stop, used) + 1
            if not used:
                return False
    return used == len(text) and pattern[at:] in ("", ".*")


def _letter(pattern: str, at: int) -> tuple[str, bool, int]:
    if pattern[at] == "\\":
        return pattern[at + 1 : at + 2] or "\0", True, at + 2
    return pattern[at], False, at + 1


def _advanced(steps: list[_Step], text: str) -> bool:
    used = 0
    for step in steps:
        start = used
        while used < len(text) and used - start < step.most and step.takes(text[used]):
            used += 1
        if used - start < step.least:
            return False
    return used == len(text)


@lru_cache(maxsize=1024)
def _steps(pattern: str) -> list[_Step] | None:
    steps, at = [], 0
    while at < len(pattern):
        found = _STEP.match(pattern, at)
        if not found:
            return None
        letters = found["set"] or found["escaped"] or found["plain"] or ""
        ranges = [(low, high or low) for low, high in _RANGE.findall(letters)]
        steps.append(_Step(ranges, bool(found["any"] or found["inverse"]), *_repeats(found)))
        at = found.end()
    return steps


def _repeats(step: re.Match[str]) -> tuple[int, int]:
    if step["repeat"]:
        return int(step["repeat"] == "+"), _UNLIMITED
    least = int(step["least"] or 1)
    return least, int(step["most"] or _UNLIMITED) if step["comma"] else least

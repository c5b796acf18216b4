"""From what a ticket calls an app to the packages that it may mean."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

_MOST_CANDIDATES = 8
_COMMONPLACE = frozenset({"com", "org", "net", "www", "android", "app", "the", "tv"})


def candidates(name: str, packages: Iterable[str]) -> list[str]:
    """The likeliest first. Android keeps the names on icons out of the shell's reach."""
    words = _words(name)
    telling = {word for word in words if word not in _COMMONPLACE} or set(words)
    parts = {package: _words(package) for package in packages if package != name}
    vocabulary = {part for each in parts.values() for part in each}
    for word in sorted(telling):
        if not any(word in part for part in vocabulary):
            telling.update(get_close_matches(word, vocabulary, cutoff=0.8))

    def likeness(package: str) -> tuple[int, bool, int]:
        joined = "".join(parts[package])
        return sum(word in joined for word in telling), "".join(words) in joined, -len(package)

    ranked = sorted(parts, key=likeness, reverse=True)
    return [package for package in ranked[:_MOST_CANDIDATES] if likeness(package)[0]]


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", name.lower())

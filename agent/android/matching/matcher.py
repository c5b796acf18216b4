"""Whether an app's filters take a link, by the rules of Android's IntentFilter."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Literal

from msgspec import Struct

from labhand.agent.android.filters import IntentFilter, Pattern
from labhand.agent.android.masking import mask_secrets
from labhand.agent.android.matching.link import Link, parse_link
from labhand.agent.android.matching.misses import Miss, Part, intent_miss, origin_miss, pattern_miss
from labhand.agent.android.matching.patterns import matches

Verdict = Literal["accepted", "rejected", "unknown"]


class Judgement(Struct, frozen=True):
    """`nearest` is the filter that accepts the link, might accept it, or comes closest."""

    verdict: Verdict
    nearest: IntentFilter | None = None
    differs: Part | None = None
    why: str | None = None


class _Doubt(str):
    """Why the dump cannot settle it."""


class Matcher:
    """Judges links as `startActivity` sends them: VIEW, with DEFAULT and no MIME type."""

    def __init__(self, filters: Iterable[IntentFilter]) -> None:
        self._filters = [found for found in filters if found.schemes]
        # Thousands of links share a few origins, and a filter may list hundreds of hosts.
        self._by_origin = lru_cache(maxsize=1024)(self._try_origin)

    def judge(self, uri: str) -> Judgement:
        link = parse_link(uri)
        if link.scheme == "content":
            return Judgement("unknown", why="its provider sets its MIME type, which no dump shows")
        doubted: Judgement | None = None
        misses: list[tuple[Miss, IntentFilter]] = []
        for found, origin in self._by_origin(Link(link.scheme, "", link.host, link.port)):
            outcome = _try(found, origin, link)
            if outcome is None:
                return Judgement("accepted", found)
            if isinstance(outcome, _Doubt):
                doubted = Judgement("unknown", found, why=str(outcome))
            else:
                misses.append((outcome, found))
        if doubted:
            return doubted
        if not misses:
            return Judgement("rejected", None, "scheme", "the app registers no links")
        miss, nearest = max(misses, key=lambda each: each[0].nearness)
        return Judgement("rejected", nearest, miss.part, mask_secrets(miss.why))

    def _try_origin(self, origin: Link) -> list[tuple[IntentFilter, Miss | None]]:
        of_scheme = [found for found in self._filters if origin.scheme in found.schemes]
        return [(found, origin_miss(found, origin)) for found in of_scheme or self._filters]


def _try(found: IntentFilter, origin: Miss | None, link: Link) -> Miss | _Doubt | None:
    if origin and origin.part == "scheme":
        return origin
    if not found.detailed:
        is_off = found.disabled and Miss("enabled", "the activity for this scheme is disabled")
        return is_off or _Doubt("this box lists the scheme, but not the hosts and paths")
    outcome = _try_uri(found, origin, link)
    return outcome if isinstance(outcome, Miss) else intent_miss(found) or outcome


def _try_uri(found: IntentFilter, origin: Miss | None, link: Link) -> Miss | _Doubt | None:
    if found.scheme_specific_parts:
        outcome = _try_patterns("specific_part", found.scheme_specific_parts, link.specific_part)
        # A part that fits is enough. Where none does, only a host can rescue the link.
        if not (isinstance(outcome, Miss) and found.authorities):
            return outcome
    # Without hosts, Android ignores the paths.
    if origin or not found.authorities:
        return origin
    if found.has_uri_groups:
        return _Doubt("the filter has rules on query or fragment, which a build may switch off")
    return _try_patterns("path", found.paths, link.path) if found.paths else None


def _try_patterns(
    part: Part, patterns: Sequence[Pattern], given: str | None
) -> Miss | _Doubt | None:
    results = {given is not None and matches(pattern, given) for pattern in patterns}
    if True in results:
        return None
    if None in results:
        return _Doubt("the filter has a pattern of an unknown form")
    return pattern_miss(part, patterns, given)

"""Where a link and one filter part ways, and how to say so."""

from typing import Literal, NamedTuple, get_args

from labhand.agent.android.filters import DEFAULT, VIEW, IntentFilter, Pattern
from labhand.agent.android.masking import clip, mask_secrets
from labhand.agent.android.matching.link import Link
from labhand.agent.android.matching.patterns import shared

# From the farthest miss to the nearest.
Part = Literal[
    "scheme", "host", "port", "specific_part", "path", "type", "action", "category", "enabled"
]
_ORDER = get_args(Part)
_LONGEST_PART = 100
_WORDS = {"PREFIX": "", "LITERAL": "exactly ", "SUFFIX": "the ending "}


class Miss(NamedTuple):
    part: Part
    why: str
    alike: int = 0
    """How much of that part agrees, to choose between filters that miss in the same one."""

    def explained(self) -> "Miss":
        return self


class PatternMiss(NamedTuple):
    """Put into words only if it is the nearest, since most links miss most filters this way."""

    part: Part
    text: str
    alike: int
    nearest: Pattern

    def explained(self) -> Miss:
        pattern, text = self.nearest, self.text
        if pattern.kind == "PREFIX" and pattern.text.endswith("/"):
            # Set /watch/ against /title/, not against the whole of /title/42.
            *leading, rest = text.split("/", pattern.text.count("/"))
            text = text.removesuffix(rest) if len(leading) == pattern.text.count("/") else text
        return _contrast(self.part, _WORDS.get(pattern.kind, "the pattern ") + pattern.text, text)


def nearness(miss: Miss | PatternMiss) -> tuple[int, int]:
    return _ORDER.index(miss.part), miss.alike


def origin_miss(found: IntentFilter, link: Link) -> Miss | None:
    """In scheme, host or port."""
    host = (link.host or "").lower()
    hosts = [each for each in found.authorities if link.host is not None and each.takes(host)]
    if link.scheme not in found.schemes:
        alike = max(shared(scheme.lower(), link.scheme.lower()) for scheme in found.schemes)
        schemes = " or ".join(f"{scheme}:" for scheme in found.schemes)
        given = link.scheme and f"{link.scheme}:"
        return _contrast("scheme", schemes, given, alike + 100 * bool(hosts))
    if not found.authorities or any(each.port in (None, link.port) for each in hosts):
        return None
    if hosts:
        return _contrast("port", f"port {hosts[0].port}", f"{link.port or ''}")
    alike, nearest = max(
        (shared(each.host.lower()[::-1], host[::-1]), str(each)) for each in found.authorities
    )
    return _contrast("host", nearest, link.host, alike)


def intent_miss(found: IntentFilter) -> Miss | None:
    """What keeps a filter from taking any plain link, however well its URI fits."""
    if found.mime_types:
        return Miss("type", f"the app also needs a MIME type, such as {found.mime_types[0]}")
    if VIEW not in found.actions:
        return Miss("action", "the filter that fits is not for the action VIEW")
    if DEFAULT not in found.categories:
        return Miss("category", "the filter that fits lacks the category DEFAULT")
    if found.disabled:
        return Miss("enabled", "the activity that fits is disabled")
    return None


def _contrast(part: Part, accepted: str, given: str | None, alike: int = 0) -> Miss:
    # Masked first, since a credential that is cut short would not be recognised.
    has = clip(mask_secrets(given), _LONGEST_PART) if given else f"no {part}"
    return Miss(part, f"the app accepts {clip(accepted, _LONGEST_PART)}, the link has {has}", alike)

"""The intent filters in a package dump's Activity Resolver Table."""

import re
from collections.abc import Iterator, Sequence

from msgspec import Struct

from labhand.agent.android.outline import Node
from labhand.agent.android.unreadable import Unreadable

MAIN = "android.intent.action.MAIN"
VIEW = "android.intent.action.VIEW"
DEFAULT = "android.intent.category.DEFAULT"
TV_LAUNCHER = "android.intent.category.LEANBACK_LAUNCHER"
PHONE_LAUNCHER = "android.intent.category.LAUNCHER"

_ENTRY = re.compile(r"[0-9a-f]+ [\w.]+/(\S+)(?: filter ([0-9a-f]+))?(?: .*)?")
_DETAIL = re.compile(r'(\w+): "(.*)"(?:: (-?\d{1,10})( WILD)?)?')
# A filter that lost one of these would seem to take more links than it does.
_NARROWING = ("Authority:", "Path:", "Ssp:")
_PATTERN = re.compile(r"PatternMatcher\{(\w+): (.*)\}")


class Authority(Struct, frozen=True, gc=False):
    host: str
    port: int | None
    is_suffix: bool

    def takes(self, lower_case_host: str) -> bool:
        own = self.host.lower()
        return lower_case_host.endswith(own) if self.is_suffix else lower_case_host == own

    def __str__(self) -> str:
        port = "" if self.port is None else f":{self.port}"
        return f"{'*' if self.is_suffix else ''}{self.host}{port}"


class Pattern(Struct, frozen=True, gc=False):
    kind: str
    text: str

    def __str__(self) -> str:
        return f"{self.kind}: {self.text}"


class IntentFilter(Struct):
    """Without `detailed`, only the keys that the dump files it under are known."""

    activity: str
    detailed: bool
    line: str = ""
    actions: list[str] = []
    categories: list[str] = []
    schemes: list[str] = []
    authorities: list[Authority] = []
    paths: list[Pattern] = []
    scheme_specific_parts: list[Pattern] = []
    mime_types: list[str] = []
    auto_verify: bool = False
    has_uri_groups: bool = False
    disabled: bool = False

    @property
    def place(self) -> tuple[str, list[str], str, str, list[str]]:
        """To sort by. Android's own order follows hash codes, which differ from box to box."""
        host = self.authorities[0].host if self.authorities else ""
        path = self.paths[0].text if self.paths else ""
        return self.activity, self.schemes, host, path, self.actions

    def __str__(self) -> str:
        """In brief, such as `.Watch https://tv.example.com PREFIX: /watch/`."""
        hosts = f"//{_some(self.authorities)}" if self.authorities else ""
        patterns = _some(self.scheme_specific_parts or self.paths)
        return f"{self.activity} {_some(self.schemes)}:{hosts} {patterns}".rstrip()


def _some(items: Sequence[object]) -> str:
    return "|".join(map(str, items[:2])) + (f"|+{len(items) - 2}" if len(items) > 2 else "")


def read_filters(table: Node) -> Iterator[IntentFilter]:
    """Every filter of every section, once: the table repeats a filter under each of its keys.

    One without details is complete only when the last has been read.
    """
    filters: dict[tuple[str, str | None], IntentFilter] = {}
    for section in table.children:
        for key in section.children:
            for entry in key.children:
                named = _ENTRY.fullmatch(entry.line)
                if not named:
                    raise Unreadable("dumpsys package", "has an unknown kind of filter", entry.line)
                identity = (named[1], named[2])
                if identity not in filters:
                    filters[identity] = _read_filter(named[1], entry)
                    yield filters[identity]
                if not filters[identity].detailed:
                    _note_key(filters[identity], section.line, key.line.removesuffix(":"))


def _read_filter(activity: str, entry: Node) -> IntentFilter:
    found = IntentFilter(activity, detailed=bool(entry.children), line=entry.line)
    for line in dict.fromkeys(node.line for node in entry.children):
        found.auto_verify |= line == "AutoVerify=true"
        found.has_uri_groups |= "UriRelativeFilterGroup" in line
        detail = _DETAIL.fullmatch(line)
        if not detail and line.startswith(_NARROWING):
            raise Unreadable("dumpsys package", "has an unknown kind of filter", line)
        match detail.groups() if detail else None:
            case ("Action", action, *_):
                found.actions.append(action)
            case ("Category", category, *_):
                found.categories.append(category)
            case ("Scheme", scheme, *_):
                found.schemes.append(scheme)
            case ("Type" | "StaticType", mime_type, *_):
                found.mime_types.append(mime_type)
            case ("Path", pattern, *_):
                found.paths.append(_read_pattern(pattern))
            case ("Ssp", pattern, *_):
                found.scheme_specific_parts.append(_read_pattern(pattern))
            case ("Authority", host, port, wild):
                number = None if port in (None, "-1") else int(port)
                found.authorities.append(Authority(host, number, is_suffix=bool(wild)))
    return found


def _read_pattern(text: str) -> Pattern:
    pattern = _PATTERN.fullmatch(text)
    return Pattern(pattern[1], pattern[2]) if pattern else Pattern("UNKNOWN", text)


def _note_key(found: IntentFilter, section: str, key: str) -> None:
    known = {
        "Schemes:": found.schemes,
        "Non-Data Actions:": found.actions,
        "MIME Typed Actions:": found.actions,
        "Full MIME Types:": found.mime_types,
    }.get(section)
    if known is not None and key not in known:
        known.append(key)

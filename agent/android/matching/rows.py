"""Filters as app_links gives them, and back, so that links can be judged far from the box."""

from typing import Annotated, Self

from msgspec import Meta, Struct

from labhand.agent.android.filters import Authority, IntentFilter, Pattern
from labhand.agent.android.matching.link import split_port

# One filter can list hundreds of hosts or paths. Any host goes with any path, so it can be split.
_MOST_PER_ROW = 30


class LinkFilter(Struct, omit_defaults=True):
    activity: str
    schemes: list[str]
    hosts: Annotated[list[str] | None, Meta(description="Empty: any. Null: the box does not say")]
    paths: Annotated[
        list[str] | None, Meta(description="KIND: pattern. Empty: any. Null: not said")
    ]
    actions: list[str] | None = None
    categories: list[str] | None = None
    scheme_specific_parts: list[str] | None = None
    mime_types: Annotated[list[str] | None, Meta(description="The intent must carry one")] = None
    auto_verify: bool = False
    disabled: bool = False
    has_uri_groups: Annotated[bool, Meta(description="Rules on query or fragment")] = False

    @classmethod
    def rows_of(cls, found: IntentFilter) -> list[Self]:
        return [
            cls(
                activity=found.activity,
                schemes=found.schemes,
                hosts=hosts if found.detailed else None,
                paths=paths if found.detailed else None,
                actions=found.actions or None,
                categories=found.categories or None,
                scheme_specific_parts=list(map(str, found.scheme_specific_parts)) or None,
                mime_types=found.mime_types or None,
                auto_verify=found.auto_verify,
                disabled=found.disabled,
                has_uri_groups=found.has_uri_groups,
            )
            for hosts in _in_parts(list(map(str, found.authorities)))
            for paths in _in_parts(list(map(str, found.paths)))
        ]

    def as_filter(self) -> IntentFilter:
        return IntentFilter(
            activity=self.activity,
            detailed=self.hosts is not None,
            actions=self.actions or [],
            categories=self.categories or [],
            schemes=self.schemes,
            authorities=list(map(_authority, self.hosts or [])),
            paths=list(map(_pattern, self.paths or [])),
            scheme_specific_parts=list(map(_pattern, self.scheme_specific_parts or [])),
            mime_types=self.mime_types or [],
            auto_verify=self.auto_verify,
            has_uri_groups=self.has_uri_groups,
            disabled=self.disabled,
        )


def _in_parts(items: list[str]) -> list[list[str]]:
    return [items[at : at + _MOST_PER_ROW] for at in range(0, len(items), _MOST_PER_ROW)] or [[]]


def _authority(text: str) -> Authority:
    host, port = split_port(text.removeprefix("*"))
    return Authority(host, port, is_suffix=text.startswith("*"))


def _pattern(text: str) -> Pattern:
    kind, _, pattern = text.partition(": ")
    return Pattern(kind, pattern)

from typing import Annotated

from labhand.agent.android.filters import IntentFilter
from labhand.agent.android.package_dump import Absent, Package, salvage_link_filters
from labhand.agent.android.unreadable import Unreadable
from labhand.agent.commands._packages import ask_package_service, interpret_dump
from labhand.agent.commands._paging import Cursor, Limit, count, page_from, position_in
from labhand.agent.sdk import Answer, Data, Device, PackageName, about, command

_NO_PROOF = (
    "That a matching link opens the app: the activity may be private, another app may win, and "
    "the app may reject the content."
)
# One filter can list hundreds of hosts or paths. Any host goes with any path, so it can be split.
_MOST_PER_ROW = 30


class LinkFilter(Data, omit_defaults=True):
    activity: str
    schemes: list[str]
    hosts: Annotated[list[str] | None, about("Empty: any. Null: the box does not say")]
    paths: Annotated[list[str] | None, about("KIND: pattern. Empty: any. Null: not said")]
    actions: list[str] | None = None
    categories: list[str] | None = None
    scheme_specific_parts: list[str] | None = None
    mime_types: Annotated[list[str] | None, about("The intent must carry one")] = None
    auto_verify: bool = False
    disabled: bool = False


class AppLinks(Data):
    installed: bool | None
    filters: list[LinkFilter]
    total: Annotated[int, about("Rows on all pages")]


@command(
    cannot_prove=_NO_PROOF,
    proves="The link filters of the app's activities. In one filter any scheme, host and path "
    "combine; without hosts, paths are ignored; GLOB is not a regex.",
    ask_next="resolve_link for where one link really goes.",
)
async def app_links(
    device: Device, package: PackageName, limit: Limit | None = None, cursor: Cursor | None = None
) -> Answer[AppLinks]:
    start = position_in(cursor)
    dump = await ask_package_service(device, "dumpsys", package)
    limits = [_NO_PROOF]
    app: Package | None = None
    try:
        found = await interpret_dump(device, package, dump)
    except Unreadable as unreadable:
        filters = salvage_link_filters(dump, package) or []
        if not filters:
            raise
        limits.append(
            f"The app's state is unknown, though its links came whole. {unreadable.cause}"
        )
    else:
        if isinstance(found, Absent) or not found.installed:
            return Answer(
                f"{package} is not installed on {device.name}, so it takes no links.",
                AppLinks(installed=False, filters=[], total=0),
                ["That the app is absent under another package name: search with list_apps."],
            )
        app, filters = found, [each for each in found.filters if each.schemes]

    rows = [row for each in filters for row in _rows(each, app)]
    page, next_cursor = page_from(rows, start, limit)
    summary = f"{package} registers {count(len(filters), 'link filter')} on {device.name}."
    if not all(each.detailed for each in filters):
        summary += " This box lists only their schemes: hosts and paths are unknown."
    if app and app.state and not app.state.enabled:
        summary += f" The app is {app.state.enabled_state}, so none of them is in force."
    if next_cursor:
        summary += f" {len(page)} of {len(rows)} rows are shown; next_cursor gives more."
    if len(rows) > len(filters):
        limits.append("A filter with very many hosts or paths is spread over several rows.")
    if any(each.has_uri_groups for each in filters):
        limits.append("Some filters also have rules on query or fragment, which are not shown.")
    return Answer(summary, AppLinks(True if app else None, page, len(rows)), limits, next_cursor)


def _rows(found: IntentFilter, app: Package | None) -> list[LinkFilter]:
    return [
        LinkFilter(
            activity=found.activity,
            schemes=found.schemes,
            hosts=hosts if found.detailed else None,
            paths=paths if found.detailed else None,
            actions=found.actions or None,
            categories=found.categories or None,
            scheme_specific_parts=list(map(str, found.scheme_specific_parts)) or None,
            mime_types=found.mime_types or None,
            auto_verify=found.auto_verify,
            disabled=app is not None and app.is_disabled(found.activity),
        )
        for hosts in _in_parts(list(map(str, found.authorities)))
        for paths in _in_parts(list(map(str, found.paths)))
    ]


def _in_parts(items: list[str]) -> list[list[str]]:
    return [items[at : at + _MOST_PER_ROW] for at in range(0, len(items), _MOST_PER_ROW)] or [[]]

from typing import Annotated

from labhand.agent.android.package_list import ListedPackage, parse_package_list
from labhand.agent.commands._packages import FIRST_API_WITH_CMD
from labhand.agent.commands._paging import Cursor, Limit, bad_cursor, count, first_page
from labhand.agent.sdk import Answer, Data, Device, about, command

_FIRST_API_WITH_VERSIONS = 26
_AFTER = "after:"


class AppList(Data):
    apps: list[ListedPackage]
    total: Annotated[int, about("Matches on all pages")]


@command(
    cannot_prove="That a listed app is enabled or opens. An app's package name may not contain "
    "the name on its icon, so no match does not prove that it is absent.",
    proves="Which packages are installed for the main user.",
    ask_next="app_info for one package's version and state.",
)
async def list_apps(
    device: Device,
    text: Annotated[str, about("Only package names that contain this, in any case")] = "",
    limit: Limit | None = None,
    cursor: Cursor | None = None,
) -> Answer[AppList]:
    if cursor and not cursor.startswith(_AFTER):
        raise bad_cursor()
    api = await device.api_level()
    # Up to API 27 `pm` starts a Java runtime, which takes about a second.
    program = ["cmd", "package"] if api >= FIRST_API_WITH_CMD else ["pm"]
    versions = ["--show-versioncode"] if api >= _FIRST_API_WITH_VERSIONS else []
    installed = parse_package_list(await device.read(*program, "list", "packages", *versions))

    matching = [app for app in installed if text.strip().lower() in app.package.lower()]
    remaining = [app for app in matching if app.package > (cursor or "").removeprefix(_AFTER)]
    page = first_page(remaining, limit)
    left = len(remaining) - len(page)
    summary = f"{device.name} has {count(len(installed), 'package')}"
    summary += f", {len(matching)} with {text[:80]!r} in the name." if text else "."
    return Answer(
        summary + (f" {len(page)} are shown; next_cursor gives the other {left}." if left else ""),
        AppList(page, len(matching)),
        next_cursor=_AFTER + page[-1].package if left else None,
    )

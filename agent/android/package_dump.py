"""`dumpsys package PKG`: whether an app is there, in what state, and what it registers."""

import re
from collections.abc import Iterator

from msgspec import Struct

from labhand.agent.android.domains import Domains, read_domains
from labhand.agent.android.filters import IntentFilter, read_filters
from labhand.agent.android.numbers import whole_number
from labhand.agent.android.outline import Node, Outline
from labhand.agent.android.unreadable import Unreadable, cut_off

_QUERY = "dumpsys package"
_ACTIVITY_TABLE = "Activity Resolver Table:"
_FIELD = re.compile(r"(\w+)=(\S*)")
_USER = re.compile(r"User \d{1,9}:.* installed=\w+.* enabled=\d")
_ENABLED_STATES = {
    "0": "default",
    "1": "enabled",
    "2": "disabled",
    "3": "disabled by the user",
    "4": "disabled until used",
}
FIRST_APP_UID = 10_000


class UserState(Struct, frozen=True):
    """The app as one Android user has it. User 0 is the box's main user."""

    user: int
    installed: bool
    enabled_state: str
    hidden: bool
    suspended: bool
    stopped: bool
    disabled_by: str | None
    disabled_components: frozenset[str]
    line: str

    @property
    def enabled(self) -> bool:
        return self.enabled_state in ("default", "enabled")

    @property
    def hindrance(self) -> str | None:
        """What keeps the whole app from opening, in words that follow "is"."""
        if not self.enabled:
            return self.enabled_state
        return "hidden" if self.hidden else "suspended" if self.suspended else None


class Package(Struct, frozen=True):
    name: str
    version_name: str | None
    version_code: int | None
    target_sdk: int | None
    uid: int | None
    shares_uid: bool
    system: bool
    debuggable: bool
    installer: str | None
    updated_local: str | None
    factory_version: str | None
    users: list[UserState]
    filters: list[IntentFilter]
    domains: Domains | None

    @property
    def state(self) -> UserState | None:
        """The state for the first user who has the app; None if the dump names no user."""
        having = [user for user in self.users if user.installed]
        return next(iter(having or self.users), None)

    @property
    def installed(self) -> bool:
        return self.state is None or self.state.installed

    @property
    def hindrance(self) -> str | None:
        return self.state.hindrance if self.state else None


class Absent(Struct, frozen=True):
    """The package manager does not know the package; `line` is how it said so."""

    line: str


class PackageDump(Outline):
    """Feed it the dump; then read its filters, which may be thousands; then `describe` it."""

    def __init__(self, name: str) -> None:
        super().__init__(_QUERY)
        self._name = name

    @property
    def is_blank(self) -> bool:
        return not self.root.children

    def filters(self) -> Iterator[IntentFilter]:
        return read_filters(self._sections.child(_ACTIVITY_TABLE) or Node(""))

    def describe(self, filters: list[IntentFilter]) -> Package | Absent:
        dump, heading = self._sections, f"Package [{self._name}]"
        packages = dump.child("Packages:")
        block = packages.child(heading) if packages else None
        if block is None:
            return self._absence()
        # An updated system app appears a second time, with the version that the firmware holds.
        factory = (dump.child("Hidden system packages:") or Node("")).child(heading)
        app = _read_package(self._name, block, factory, filters, read_domains(dump, self._name))
        if not app.users and packages is dump.children[-1]:
            raise cut_off(_QUERY, dump.last_line)
        for found in filters:
            full_name = app.name * found.activity.startswith(".") + found.activity
            found.disabled = app.state is not None and full_name in app.state.disabled_components
        return app

    def salvage_link_filters(self) -> list[IntentFilter] | None:
        """The link filters of a dump that stops early, or None unless it got past all of them."""
        table = self._sections.child(_ACTIVITY_TABLE)
        schemes = table.child("Schemes:") if table else None
        if table is None or schemes is None or schemes is table.children[-1]:
            return None
        filters = list(read_filters(Node("", [schemes])))
        are_own = all(f" {self._name}/" in found.line for found in filters)
        return filters if filters and are_own else None

    @property
    def _sections(self) -> Node:
        return self.root.child("DUMP OF SERVICE package:") or self.root

    def _absence(self) -> Absent:
        dump, denial = self._sections, f"Unable to find package: {self._name}"
        if self.is_blank:
            raise Unreadable(_QUERY, "is blank")
        if any(node.line == denial for node in dump.walk()):
            return Absent(denial)
        has_tables = any(node.line.endswith("Resolver Table:") for node in dump.children)
        if has_tables and not dump.child("Packages:"):
            raise cut_off(_QUERY, dump.last_line)
        raise Unreadable(_QUERY, f"does not describe {self._name}", self.root.children[0].line)


def _read_package(
    name: str,
    block: Node,
    factory: Node | None,
    filters: list[IntentFilter],
    domains: Domains | None,
) -> Package:
    fields = {key: value for node in block.children for key, value in _FIELD.findall(node.line)}
    flags = (_whole_value(block, "pkgFlags") or _whole_value(block, "flags") or "").split()
    uid = whole_number(fields.get("userId") or fields.get("appId"))
    return Package(
        name=name,
        version_name=_whole_value(block, "versionName"),
        version_code=whole_number(fields.get("versionCode")),
        target_sdk=whole_number(fields.get("targetSdk")),
        uid=uid,
        shares_uid=bool(_whole_value(block, "sharedUser") or (uid and uid < FIRST_APP_UID)),
        system="SYSTEM" in flags,
        debuggable="DEBUGGABLE" in flags,
        installer=_whole_value(block, "installerPackageName"),
        updated_local=_whole_value(block, "lastUpdateTime"),
        factory_version=_whole_value(factory, "versionName") if factory else None,
        users=[_read_user(node) for node in block.children if _USER.match(node.line)],
        filters=filters,
        domains=domains,
    )


def _read_user(node: Node) -> UserState:
    fields = dict(_FIELD.findall(node.line))
    caller = node.child("lastDisabledCaller:")
    components = node.child("disabledComponents:")
    return UserState(
        user=int(node.line.removeprefix("User ").partition(":")[0]),
        installed=fields["installed"] == "true",
        enabled_state=_ENABLED_STATES.get(fields["enabled"], f"in state {fields['enabled']}"),
        hidden=fields.get("hidden") == "true",
        suspended=fields.get("suspended") == "true",
        stopped=fields.get("stopped") == "true",
        disabled_by=caller.line.partition(": ")[2] if caller else None,
        disabled_components=frozenset(child.line for child in (components or Node("")).children),
        line=node.line,
    )


def _whole_value(block: Node, key: str) -> str | None:
    """A value that has its line to itself, and so may hold spaces."""
    node = block.child(f"{key}=")
    value = node.line.partition("=")[2] if node else ""
    return None if value in ("", "null") else value

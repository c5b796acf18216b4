"""Which process had which pid, and when. A log outlives processes, and pids are used again."""

import re
from collections.abc import Iterable

from msgspec import Struct

from labhand.agent.android.logcat import Entry, app_id
from labhand.agent.android.numbers import whole_number
from labhand.agent.android.package_dump import FIRST_APP_UID
from labhand.agent.android.unreadable import Unreadable

_STARTED = re.compile(r"Start proc (?P<pid>\d{1,9}):(?P<name>[^/\s]+)/(?P<uid>\w+)")
_STARTED_BEFORE_API_22 = re.compile(
    r"Start proc (?P<name>\S+) .*: pid=(?P<pid>\d{1,9}) uid=(?P<uid>\d+)"
)
_DIED = re.compile(r"Process (?P<name>\S+) \(pid (?P<pid>\d{1,9})\) has died")
_KILLED = re.compile(r"Killing (?P<pid>\d{1,9}):(?P<name>[^/\s]+)/")
_CRASHED = re.compile(r"Process: (?P<name>[^,\s]+), PID: (?P<pid>\d{1,9})")
# A process may log a little before the system reports its start, and after its end.
_SLACK_MS = 2000
_MOST_PIDS = 10_000
_MOST_LIVES = 8
_SYSTEM_UIDS = {0: "root", 1000: "system", 2000: "shell"}


class Running(Struct, frozen=True):
    pid: int
    uid: int
    name: str


class _Life(Struct):
    name: str
    start_ms: int | None = None
    end_ms: int | None = None


class Processes:
    """Give it every entry in order, then ask."""

    def __init__(self) -> None:
        self._lives: dict[int, list[_Life]] = {}
        self._packages: dict[int, set[str]] = {}

    def observe(self, entry: Entry) -> None:
        message = entry.message
        if entry.tag == "ActivityManager":
            if found := _STARTED.match(message) or _STARTED_BEFORE_API_22.match(message):
                life = _Life(found["name"], start_ms=entry.time_ms - _SLACK_MS)
                self._lives_of(int(found["pid"])).append(life)
                self._packages.setdefault(app_id(found["uid"]), set()).add(package_of(life.name))
            elif found := _DIED.match(message) or _KILLED.match(message):
                self._life(int(found["pid"]), found["name"]).end_ms = entry.time_ms + _SLACK_MS
        elif entry.tag == "AndroidRuntime" and (found := _CRASHED.match(message)):
            self._life(int(found["pid"]), found["name"]).end_ms = entry.time_ms + _SLACK_MS

    def add_running(self, running: Iterable[Running]) -> None:
        """Call this last, for processes whose start has rolled out of the log."""
        for process in running:
            self._life(process.pid, process.name).end_ms = None
            if "." in process.name:
                self._packages.setdefault(process.uid, set()).add(package_of(process.name))

    def name_of(self, entry: Entry) -> str | None:
        for life in reversed(self._lives.get(entry.pid, ())):
            if life.start_ms is None or life.start_ms <= entry.time_ms:
                return life.name if life.end_ms is None or entry.time_ms <= life.end_ms else None
        return None

    def package_with(self, uid: int) -> str | None:
        """The one app with this uid, or the name of one of Android's own users."""
        if uid < FIRST_APP_UID:
            return _SYSTEM_UIDS.get(uid)
        packages = self._packages.get(uid, set())
        return next(iter(packages)) if len(packages) == 1 else None

    def _lives_of(self, pid: int) -> list[_Life]:
        if pid not in self._lives and len(self._lives) >= _MOST_PIDS:
            self._lives = dict(list(self._lives.items())[_MOST_PIDS // 2 :])
        lives = self._lives.setdefault(pid, [])
        del lives[:-_MOST_LIVES]
        return lives

    def _life(self, pid: int, name: str) -> _Life:
        lives = self._lives_of(pid)
        if not lives:
            lives.append(_Life(name))
        elif lives[-1].name != name:
            previous = lives[-1]
            lives.append(_Life(name, start_ms=previous.end_ms or previous.start_ms))
        return lives[-1]


def package_of(process: str) -> str:
    return process.partition(":")[0]


def parse_running(text: str) -> list[Running]:
    """From `ps` of toolbox or toybox."""
    header, *rows = [line.split() for line in text.strip().splitlines()] or [[]]
    if header[:2] != ["USER", "PID"] or not rows:
        raise Unreadable("ps", "is not a table of processes", text)
    return [
        Running(pid, app_id(row[0]), row[-1])
        for row in rows
        if len(row) > 2 and (pid := whole_number(row[1]))
    ]

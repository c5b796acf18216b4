"""Which lines of a box's log belong to one app."""

import re

from labhand.agent.android.logcat import Entry
from labhand.agent.android.package_dump import FIRST_APP_UID
from labhand.agent.android.processes import Processes, package_of

# Where the log has no uid column, only the tag tells that the system wrote a line.
SYSTEM_TAGS = frozenset(
    {
        "ActivityManager",
        "ActivityTaskManager",
        "AppsFilter",
        "BroadcastQueue",
        "DEBUG",
        "InputDispatcher",
        "PackageManager",
        "WindowManager",
        "lowmemorykiller",
    }
)


class AppLines:
    """What the app wrote, what the system wrote about it, and the launches that it asked for.

    `own_uid` must be None for a uid that other packages share, such as the system's.
    """

    def __init__(self, package: str, own_uid: int | None, processes: Processes) -> None:
        self._package = package
        self._own_uid = own_uid
        self._processes = processes
        # Neither com.example.tvguide nor com.example.tv.beta is com.example.tv.
        mention = rf"(?<![\w.]){re.escape(package)}(?!\.?\w)"
        if own_uid is not None:
            mention += rf"|^START .* from uid {own_uid}\b"
        self._mention = re.compile(mention)

    def __contains__(self, entry: Entry) -> bool:
        if entry.uid is not None and entry.uid == self._own_uid:
            return True
        process = self._processes.name_of(entry)
        if process and package_of(process) == self._package and not self._by_other_app(entry):
            return True
        by_system = entry.tag in SYSTEM_TAGS if entry.uid is None else entry.uid < FIRST_APP_UID
        return by_system and self._mention.search(entry.message) is not None

    def _by_other_app(self, entry: Entry) -> bool:
        """An app's isolated processes have uids of their own, above the range of apps."""
        if entry.uid is None or self._own_uid is None:
            return False
        return FIRST_APP_UID <= entry.uid < 2 * FIRST_APP_UID

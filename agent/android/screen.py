"""Whether a box is awake, and what is in front: `dumpsys power`, `activity` and `window`."""

import re

from labhand.agent.android.handlers import Handler
from labhand.agent.android.unreadable import Unreadable, reject_errors

_WAKEFULNESS = re.compile(
    r"(?:mWakefulness|getWakefulnessLocked\(\))=(Awake|Asleep|Dreaming|Dozing)"
)
_RECORD = r"ActivityRecord\{\w+ u\d+ ([\w.]+)/([\w.$]+)"
# The best first: where there are several displays or tasks, each has a resumed activity of its own.
_RESUMED = [
    re.compile(label + _RECORD)
    for label in (" ResumedActivity: ?", "topResumedActivity=", "mResumedActivity: ")
]
_FOCUS = re.compile(r"mCurrentFocus=(?:null|Window\{\w+ (?:u\d+ )?(.*?)(?: paused=\w+)?\})")


def parse_wakefulness(text: str) -> str:
    """Awake, Asleep, Dozing, or Dreaming, which is the screen saver."""
    reject_errors("dumpsys power", text)
    if found := _WAKEFULNESS.search(text):
        return found[1]
    raise Unreadable("dumpsys power", "does not say whether the box is awake", text)


def is_asleep(wakefulness: str | None) -> bool:
    return wakefulness in ("Asleep", "Dozing")


def parse_resumed(text: str) -> Handler | None:
    """None where no activity is resumed, as on a box that sleeps."""
    query = "dumpsys activity activities"
    reject_errors(query, text)
    if f"({query})" not in text:
        raise Unreadable(query, "is not a list of activities", text)
    found = next(filter(None, (pattern.search(text) for pattern in _RESUMED)), None)
    return Handler(found[1], found[2]) if found else None


def parse_focus(text: str) -> str | None:
    """The title of the window that gets the keys, which may be a dialog over the activity."""
    reject_errors("dumpsys window", text)
    titles: list[str] = _FOCUS.findall(text)
    if not titles:
        raise Unreadable("dumpsys window", "does not name the focused window", text)
    return next(filter(None, titles), None)

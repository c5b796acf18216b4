"""Attempts to start an activity, and how they ended, gathered from log entries."""

import re
from collections import deque
from typing import Literal
from urllib.parse import unquote

from msgspec import Struct
from msgspec.structs import replace

from labhand.agent.android.logcat import Entry, app_id
from labhand.agent.android.processes import Processes, package_of

# The system and the caller each log a failed start, this close together.
SAME_ATTEMPT_MS = 1000
# A crash or a first frame this soon after a start is taken to belong to it.
LAUNCH_MS = 30_000
MOST_ATTEMPTS = 1000

Obstacle = Literal["not_exported", "permission_denied", "not_visible"]

_ACTIVITY_TAGS = ("ActivityManager", "ActivityTaskManager")
_START = re.compile(r"START u\d+ \{(.*)\}(.*)")
_DISPLAYED = re.compile(r"Displayed ([\w.]+)/")
_NOT_FOUND = "No Activity found to handle Intent {"
_DENIED = "Permission Denial: starting Intent {"
_NO_SUCH_CLASS = "Unable to find explicit activity class {"
# A logged link is decoded, so it may hold spaces: it runs up to the intent's next field.
_LINK = re.compile(r"\bdat=(.*?)(?= (?:typ|id|flg|xflg|pkg|cmp|bnds)=| \(has | ?\}|$)")
_TARGET = re.compile(r"(?:^| )(?:cmp|pkg)=([\w.]+)")
_ACTIVITY = re.compile(r"(?:^| )cmp=[\w.]+/([\w.$]+)")
_REQUIRES = re.compile(r"\) requires ([\w.]+)")
_RESULT = re.compile(r"result code=(-?\d{1,9})")
_CALLER_UID = re.compile(r"from uid (\d{1,10})\b|\(pid=-?\d+, uid=(\d{1,10})\)")
_CALLER_PROCESS = re.compile(r"from ProcessRecord\{\w+ \d+:([\w.]+)")

_UNRESOLVED = "no activity matched its intent"
_MISSING_CLASS = "it named an activity that Android could not find"
_FORBIDDEN = "Android denied it permission"
_FAILURE_CODES = {-91: _UNRESOLVED, -92: _MISSING_CLASS, -94: _FORBIDDEN, 102: "Android aborted it"}


class Attempt(Struct, frozen=True):
    """One line about a start. No `failure` does not mean success: a start is logged regardless."""

    entry: Entry
    link: str | None
    target: str | None
    failure: str | None
    caller_uid: int | None = None
    caller: str | None = None
    logged_by_caller: bool = False
    shows_intent: bool = True
    is_start: bool = False
    activity: str | None = None
    result_code: int | None = None
    obstacle: Obstacle | None = None

    def caller_in(self, processes: Processes) -> str | None:
        if self.caller:
            return self.caller
        if self.logged_by_caller and (process := processes.name_of(self.entry)):
            return package_of(process)
        return None if self.caller_uid is None else processes.package_with(self.caller_uid)


class Displayed(Struct, frozen=True):
    """An activity drew its first frame."""

    entry: Entry
    package: str


class Launches:
    """Give it every entry in order."""

    def __init__(self) -> None:
        self.attempts: deque[Attempt] = deque(maxlen=MOST_ATTEMPTS)
        self.displayed: deque[Displayed] = deque(maxlen=MOST_ATTEMPTS)

    def observe(self, entry: Entry) -> None:
        if entry.tag in _ACTIVITY_TAGS:
            if start := _START.match(entry.message):
                self.attempts.append(_read_start(entry, *start.groups()))
                return
            if shown := _DISPLAYED.match(entry.message):
                self.displayed.append(Displayed(entry, shown[1]))
                return
        if failure := _read_failure(entry):
            self.attempts.append(failure if failure.shows_intent else self._with_intent(failure))

    def _with_intent(self, failure: Attempt) -> Attempt:
        """The exception for a missing class leaves out the intent, but the start before has it."""
        if self.attempts:
            earlier = self.attempts[-1]
            is_recent = failure.entry.time_ms - earlier.entry.time_ms <= SAME_ATTEMPT_MS
            if is_recent and earlier.target == failure.target:
                return replace(failure, link=earlier.link, shows_intent=earlier.shows_intent)
        return failure


def is_shortened(logged: str) -> bool:
    """Android logs web links, and from API 33 all links, as `scheme://host/...` or `scheme:`."""
    return logged.endswith(("/...", ":"))


def could_be(logged: str, uri: str) -> bool:
    """Whether Android would log `uri` as `logged`: decoded, with no fragment, perhaps shortened."""
    whole = uri.partition("#")[0]
    if logged in (uri, whole, unquote(whole)):
        return True
    scheme, _, rest = whole.partition(":")
    if not rest.startswith("//"):
        return logged == f"{scheme}:"
    host = re.split(r"[/?]", rest[2:])[0].rpartition("@")[2]
    return logged == f"{scheme}://{host}/..."


def _read_start(entry: Entry, intent: str, tail: str) -> Attempt:
    result = _RESULT.search(tail)
    code = int(result[1]) if result else 0
    failure = _FAILURE_CODES.get(code, f"Android gave result code {code}" if code < 0 else None)
    # Android fills in the component before it logs a start, if anything matched.
    if failure is None and "cmp=" not in intent and not result:
        failure = _UNRESOLVED
    return Attempt(
        entry,
        _first(_LINK, intent),
        _first(_TARGET, intent),
        failure,
        _uid(tail),
        is_start=True,
        activity=_first(_ACTIVITY, intent),
        result_code=code if result else None,
        obstacle="permission_denied" if failure == _FORBIDDEN else None,
    )


def _read_failure(entry: Entry) -> Attempt | None:
    message = entry.message
    if " {" not in message:
        return None
    if rest := message.partition(_NO_SUCH_CLASS)[2]:
        package = rest.partition("/")[0]
        return Attempt(
            entry,
            None,
            package,
            _MISSING_CLASS,
            entry.uid,
            logged_by_caller=True,
            shows_intent=False,
        )
    if rest := message.partition(_NOT_FOUND)[2]:
        link, target = _first(_LINK, rest), _first(_TARGET, rest)
        return Attempt(entry, link, target, _UNRESOLVED, entry.uid, logged_by_caller=True)
    if rest := message.partition(_DENIED)[2]:
        return _read_denial(entry, rest)
    return None


def _read_denial(entry: Entry, rest: str) -> Attempt:
    denial = Attempt(
        entry,
        _first(_LINK, rest),
        _first(_TARGET, rest),
        _FORBIDDEN,
        _uid(rest),
        _first(_CALLER_PROCESS, rest),
        activity=_first(_ACTIVITY, rest),
        obstacle="permission_denied",
    )
    if " not exported from uid" in rest:
        return replace(denial, failure="the activity is not exported", obstacle="not_exported")
    permission = _first(_REQUIRES, rest)
    return replace(denial, failure=f"it lacks {permission}") if permission else denial


def _first(pattern: re.Pattern[str], text: str) -> str | None:
    found = pattern.search(text)
    return found[1] if found else None


def _uid(text: str) -> int | None:
    found = _CALLER_UID.search(text)
    return app_id(found[1] or found[2]) if found else None

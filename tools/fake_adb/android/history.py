"""Turn a scenario's events into the log entries and processes that they would leave behind."""

import functools
import itertools
from dataclasses import dataclass
from urllib.parse import unquote

from ..scenario import Event
from .device import FIRST_APP_UID, Device, class_name, short_component
from .intents import parse_uri

SYSTEM_PID = 612
_NOT_RESOLVED, _CLASS_NOT_FOUND = -91, -92


@dataclass(frozen=True)
class Entry:
    millis: int
    buffer: str
    uid: int
    pid: int
    tid: int
    level: str
    tag: str
    text: str


class History:
    def __init__(self, device: Device) -> None:
        self.entries: list[Entry] = []
        self._device = device
        self._sdk = device.sdk
        self._tasks_tag = "ActivityTaskManager" if device.sdk >= 29 else "ActivityManager"
        self._pids = itertools.count(1480, 137)
        self._millis = 0
        self._activities: dict[str, str] = {}
        self.running = {
            name: next(self._pids) for name, each in device.packages.items() if each.app.running
        }
        render = {
            "line": self._line,
            "start": self._start,
            "launch": self._launch,
            "failed_launch": self._failed_launch,
            "crash": self._crash,
        }
        events = device.scenario.every_box.log + device.box.log
        for event in sorted(events, key=lambda event: -event.ago):
            self._millis = max(self._millis, int(device.ago(event.ago) * 1000))
            render[event.kind](event)

    def _line(self, event: Event) -> None:
        self._log(event.app, event.buffer, event.level, event.tag, event.text)

    def _start(self, event: Event) -> None:
        if event.app in self.running:
            return
        pid = self.running[event.app] = next(self._pids)
        user = f"u0a{self._device.packages[event.app].uid - FIRST_APP_UID}"
        component = event.activity or ".SyncService"
        reason = "activity" if event.activity else "service"
        if event.activity and self._sdk >= 30:
            reason = "next-top-activity" if self._sdk >= 33 else "pre-top-activity"
        target = short_component(event.app, component)
        if self._sdk >= 29:
            target = f"{{{event.app}/{class_name(event.app, component)}}}"
        text = f"Start proc {pid}:{event.app}/{user} for {reason} {target}"
        self._log("", "system", "I", "ActivityManager", text)

    def _launch(self, event: Event) -> None:
        self._log_start(event, result=0)
        self._start(event)
        self._activities[event.app] = short_component(event.app, event.activity)
        if not self._crashes_at_once(event):
            self._millis += 640
            user = " for user 0" * (self._sdk >= 34)
            text = f"Displayed {self._activities[event.app]}{user}: +640ms"
            self._log("", "system", "I", self._tasks_tag, text)

    def _failed_launch(self, event: Event) -> None:
        self._log_start(event, _CLASS_NOT_FOUND if event.activity else _NOT_RESOLVED)
        reason = f"No Activity found to handle Intent {{ {self._intent(event)} }}"
        if event.activity:
            filters = ", or does your intent not match its declared <intent-filter>"
            reason = (
                "Unable to find explicit activity class "
                f"{{{event.app}/{class_name(event.app, event.activity)}}}; have you declared this "
                f"activity in your AndroidManifest.xml{filters * (self._sdk >= 33)}?"
            )
        lines = [
            event.text or "Could not open the selected item",
            f"android.content.ActivityNotFoundException: {reason}",
            "\tat android.app.Instrumentation.checkStartActivityResult(Instrumentation.java:2065)",
            "\tat android.app.Activity.startActivity(Activity.java:5587)",
            f"\tat {event.caller}.LinkOpener.open(LinkOpener.java:58)",
        ]
        self._log(event.caller, "main", "E", event.tag or "LinkOpener", "\n".join(lines))

    def _crash(self, event: Event) -> None:
        self._start(event)
        pid = self.running[event.app]
        outermost, *causes = event.exceptions
        lines = [
            "FATAL EXCEPTION: main",
            f"Process: {event.app}, PID: {pid}",
            outermost,
            "\tat android.os.Handler.dispatchMessage(Handler.java:106)",
            "\tat android.os.Looper.loop(Looper.java:223)",
            "\tat android.app.ActivityThread.main(ActivityThread.java:7656)",
        ]
        for depth, cause in enumerate(causes):
            frame = f"\tat {event.app}.Startup.prepare(Startup.java:{41 + 17 * depth})"
            lines += [f"Caused by: {cause}", frame, "\t... 3 more"]
        self._log(event.app, "crash", "E", "AndroidRuntime", "\n".join(lines))
        if activity := self._activities.pop(event.app, ""):
            self._log("", "system", "W", self._tasks_tag, f"  Force finishing activity {activity}")
        self._log(event.app, "main", "I", "Process", f"Sending signal. PID: {pid} SIG: 9")
        state = (": fg  TOP " if activity else ": svc SVC ") * (self._sdk >= 26)
        died = f"Process {event.app} (pid {pid}) has died{state}"
        self._log("", "system", "I", "ActivityManager", died)
        del self.running[event.app]

    def _crashes_at_once(self, launch: Event) -> bool:
        return any(
            event.kind == "crash" and event.app == launch.app and 0 <= launch.ago - event.ago <= 1
            for event in self._device.box.log
        )

    def _log_start(self, event: Event, result: int) -> None:
        origin = f"from uid {self._device.packages[event.caller].uid}"
        if self._sdk >= 34:
            allowed = " (BAL_ALLOW_VISIBLE_WINDOW)" * (result == 0)
            origin = f"with LAUNCH_MULTIPLE {origin}{allowed} result code={result}"
        elif self._sdk < 26:
            origin += " on display 0"
        self._log(
            "", "system", "I", self._tasks_tag, f"START u0 {{{self._intent(event)}}} {origin}"
        )

    def _intent(self, event: Event) -> str:
        text = "act=android.intent.action.MAIN cat=[android.intent.category.LEANBACK_LAUNCHER]"
        if event.uri:
            text = f"act=android.intent.action.VIEW dat={_redacted(event.uri, self._sdk)}"
        text += " flg=0x10000000"
        if event.activity:
            return f"{text} cmp={short_component(event.app, event.activity)}"
        return f"{text} pkg={event.app}" if event.app else text

    def _log(self, app: str, buffer: str, level: str, tag: str, text: str) -> None:
        """Log in an app's process, or with no app in system_server."""
        uid, pid, tid = 1000, SYSTEM_PID, SYSTEM_PID + 29
        if app:
            if app not in self.running:
                self.running[app] = next(self._pids)
            uid, pid, tid = self._device.packages[app].uid, self.running[app], self.running[app]
        self.entries.append(Entry(self._millis, buffer, uid, pid, tid, level, tag, text))
        self._millis += 7


@functools.lru_cache(maxsize=1024)
def history_of(device: Device) -> History:
    return History(device)


def _redacted(uri: str, sdk: int) -> str:
    """Uri.toSafeString: before Android 13, a custom scheme's link is logged whole."""
    parts = parse_uri(uri)
    scheme = parts["scheme"] or ""
    if sdk < 33 and scheme.lower() not in ("http", "https", "ftp", *["rtsp"] * (sdk >= 29)):
        return unquote(uri.partition("#")[0])
    if parts["host"] is None:
        return f"{scheme}:"
    port = f":{parts['port']}" if parts["port"] else ""
    return f"{scheme}://{parts['host']}{port}/..."

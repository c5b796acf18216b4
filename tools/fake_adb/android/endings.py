"""How a process ends, in the words that Android's reports use."""

from dataclasses import dataclass

from ..scenario import Event


@dataclass(frozen=True)
class Ending:
    """For exit-info and, if it has a `report`, for dropbox."""

    kind: str
    app: str
    pid: int
    millis: int
    in_front: bool
    description: str = ""
    report: str = ""


def java_stack(event: Event) -> str:
    outermost, *causes = event.exceptions
    lines = [
        outermost,
        "\tat android.os.Handler.dispatchMessage(Handler.java:106)",
        "\tat android.os.Looper.loop(Looper.java:223)",
        "\tat android.app.ActivityThread.main(ActivityThread.java:7656)",
    ]
    for depth, cause in enumerate(causes):
        frame = f"\tat {event.app}.Startup.prepare(Startup.java:{41 + 17 * depth})"
        lines += [f"Caused by: {cause}", frame, "\t... 3 more"]
    return "\n".join(lines)


def tombstone(event: Event, pid: int) -> str:
    return "\n".join(
        [
            " ".join(["***"] * 16),
            f"pid: {pid}, tid: {pid + 31}, name: CodecLooper  >>> {event.app} <<<",
            "signal 11 (SIGSEGV), code 1 (SEGV_MAPERR), fault addr 0x0",
            "backtrace:",
            "      #00 pc 0001f3a2  /data/app/lib/arm/libplayer.so (render+18)",
        ]
    )


def anr_reason(sdk: int, app: str, in_front: bool) -> str:
    if not in_front:
        return f"executing service {app}/.SyncService"
    if sdk >= 30:
        return "Input dispatching timed out (Application does not have a focused window)"
    return "Input dispatching timed out (Waiting because no window has focus)"


def memory_kill(sdk: int, app: str, pid: int, uid: int, in_front: bool) -> str:
    score = 0 if in_front else 905
    if sdk >= 29:
        return f"Kill '{app}' ({pid}), uid {uid}, oom_score_adj {score} to free 412032kB rss"
    return f"Killing '{app}' ({pid}), uid {uid}, adj {score}\n   to free 412032kB"

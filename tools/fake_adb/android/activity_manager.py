"""`am`, `input` and `reboot`: the programs that change a box."""

import getopt

from ..calls import Answer, Argv, to_bytes
from ..scenario import Event
from .device import SHELL, Device, class_name, short_component
from .history import history_of
from .intents import CHOOSER, Intent, best, handlers, intent_text


def am(device: Device, arguments: Argv) -> Answer:
    if arguments[:1] == ("force-stop",) and len(arguments) == 2:
        history_of(device).force_stop(arguments[1])
        return Answer()
    if arguments[:1] != ("start",):
        return Answer.error(f"Unknown command: {''.join(arguments[:1])}", 255)
    try:
        options = dict(getopt.getopt(list(arguments[1:]), "Wa:c:d:n:p:")[0])
    except getopt.GetoptError as error:
        return Answer.error(f"java.lang.IllegalArgumentException: Unknown option: {error.opt}", 255)
    return _start(device, options)


def _start(device: Device, options: dict[str, str]) -> Answer:
    uri, wanted = options.get("-d", ""), options.get("-p", "")
    app, _, activity = options.get("-n", "").partition("/")
    intent = intent_text(device.sdk, uri, app or wanted, activity)
    opening = to_bytes(f"Starting: Intent {{ {intent} }}\n")
    if not app:
        default = ("android.intent.category.DEFAULT",)
        found = handlers(device, Intent(options.get("-a", ""), default, uri, package=wanted))
        if not found:
            return _error(
                opening, f"Error: Activity not started, unable to resolve Intent {{ {intent} }}"
            )
        chosen = best(device, found)
        app, activity = (chosen.package.name, chosen.filter.component) if chosen else CHOOSER
    elif app not in device.packages:
        return _error(
            opening, f"Error type 3\nError: Activity class {{{app}/{activity}}} does not exist."
        )

    history = history_of(device)
    event = Event(0, "launch", app, SHELL, activity, uri)
    if app in device.packages and any(
        class_name(app, each.component) == class_name(app, activity) and not each.exported
        for each in device.packages[app].filters
    ):
        return _error(opening, f"java.lang.SecurityException: {history.deny(event)}", 255)
    history.launch_now(event)
    waited = [
        "Status: ok",
        f"Activity: {short_component(app, activity)}",
        "WaitTime: 655",
        "Complete",
    ]
    return Answer(opening + Answer.lines(waited if "-W" in options else []).stdout)


def _error(opening: bytes, message: str, exit_code: int = 0) -> Answer:
    return Answer(opening, Answer.lines([message]).stdout, exit_code)


def input_(device: Device, arguments: Argv) -> Answer:
    history = history_of(device)
    match arguments:
        case ("text", text) if not text.isascii():
            return Answer.error(
                "java.lang.NullPointerException: Attempt to get length of null array", 255
            )
        case ("text", _):
            pass
        case ("keyevent", *keys) if keys:
            for key in keys:
                history.press(key.removeprefix("KEYCODE_"))
        case _:
            return Answer.error("Error: Invalid arguments", 255)
    return Answer()


def reboot(device: Device, arguments: Argv) -> Answer:
    history_of(device).booted = device.now()
    return Answer(drop=True)

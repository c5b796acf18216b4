"""What adb says about a device, what we call that, and what a person does about it."""

import re

from labhand.protocol.problems import Failed, NoAnswer

READY = "ready"
UNRESPONSIVE = "unresponsive"
ABSENT = "absent"
OFFLINE = "offline"

_OUR_NAMES = {"device": READY, "no permissions": "no_permission"}
_ADB_STATES = (
    "device|offline|unauthorized|no permissions|authorizing|connecting|bootloader|recovery|rescue"
    "|sideload|host|detached|unknown"
)
# Serial and state come first, and matching takes quadratic time.
_LONGEST_ENTRY = 500
# With a tab the serial may hold spaces, as in "(no serial number)", and any state is taken.
_ENTRY = re.compile(
    rf"(?P<serial>.+?)(?:\t| +(?=(?:{_ADB_STATES})(?: |$)))(?P<state>no permissions|[a-z]+)\b.*"
)

_ADVICE = {
    "unauthorized": (
        "has not approved this host's adb key",
        "Accept the debugging prompt on the TV with its remote. If none shows, revoke USB "
        "debugging authorisations in its developer options and connect again.",
    ),
    OFFLINE: (
        "is offline: adb lists it, but the connection is down",
        "Check its power and its cable or network, and turn its debugging off and on.",
    ),
    "no_permission": (
        "is plugged in, but this host's adb server may not open its USB port",
        "Add a udev rule for it and put the server's account in the plugdev group, then replug it.",
    ),
    UNRESPONSIVE: (
        "is connected, but its shell does not answer",
        "Try again in a minute, in case it is only busy; otherwise restart the box.",
    ),
    ABSENT: (
        "is not connected to this host",
        "Check its power and its cable or address, and that its debugging is on.",
    ),
    "connecting": ("is still connecting", "Try again in a few seconds."),
    "authorizing": ("is still checking this host's adb key", "Try again in a few seconds."),
}


def parse_device_list(listing: str) -> dict[str, str]:
    """The state of each serial, from the short or the long form of the server's list."""
    states = {}
    for line in filter(str.strip, listing.splitlines()):
        entry = _ENTRY.fullmatch(line[:_LONGEST_ENTRY])
        if entry is None:
            raise Failed(
                "unreadable",
                f"The adb server listed a device in an unknown form: {line[:100]!r}.",
                "Check that [adb] server in the agent's config is an adb server.",
            )
        states[entry["serial"]] = _OUR_NAMES.get(entry["state"], entry["state"])
    return states


def state_in_refusal(refusal: str) -> str | None:
    """The state that the server gives as its reason for not opening a device."""
    signs = {
        "not found": ABSENT,
        "unauthorized": "unauthorized",
        "permissions": "no_permission",
        "authorizing": "authorizing",
        "connecting": "connecting",
        "offline": OFFLINE,
    }
    return next((state for sign, state in signs.items() if sign in refusal), None)


def not_ready(name: str, state: str) -> NoAnswer:
    condition, next_step = _ADVICE.get(
        state, (f"is in {state} mode, not running Android", "Restart the box into Android.")
    )
    return NoAnswer(f"device_{state}", f"{name} {condition}.", next_step)

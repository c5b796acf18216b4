"""Output that answers nothing. Android often prints its errors to stdout and exits with 0."""

import re

from labhand.agent.android.masking import clip, mask_secrets
from labhand.protocol.problems import Failed

_RETRY = "Ask again. If it repeats, check with device_info that the box has finished booting."
_SERVICE_ERROR = re.compile(
    r"^[ \t]*(?:(?:cmd: )?Can't find service|Permission Denial|\*\*\* SERVICE .* DUMP TIMEOUT"
    r"|Error dumping service|(?:cmd: )?Failure calling service|Exception occurred while).*",
    re.MULTILINE,
)


class Unreadable(Failed):
    """The device printed something other than an answer, so nothing follows from it."""

    def __init__(self, query: str, fault: str, came: str = "", next_step: str = _RETRY) -> None:
        quoted = clip(mask_secrets(came.strip()[:2000]), 200)
        cause = f"The output of `{query}` {fault}" + (f": {quoted!r}." if quoted else ".")
        super().__init__("unreadable", cause, next_step)


def reject_errors(query: str, text: str) -> None:
    """Raise if the output is blank, or if a system service gave up anywhere in it."""
    if not text.strip():
        raise Unreadable(query, "is blank")
    if error := _SERVICE_ERROR.search(text):
        raise Unreadable(query, "reports an error", error[0])


def cut_off(query: str, text: str) -> Unreadable:
    return Unreadable(query, "stops early, after", text.rstrip().rpartition("\n")[2])

"""Numbers in a box's output, which can hold more digits than Python converts or a message carries.

So every pattern that takes a number bounds its digits, and other text goes through here.
"""

import re

_LONG = re.compile(r"\s*(\d{1,19})\s*")


def whole_number(text: str | None) -> int | None:
    found = _LONG.fullmatch(text or "")
    return int(found[1]) if found else None

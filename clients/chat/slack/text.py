"""Text into and out of Slack's markup. No I/O."""

import re
from collections.abc import Iterator
from xml.sax import saxutils

# Slack takes 3,000 characters in a block, and advises 4,000 in a message.
LONGEST = 2900
_FENCE = "```"
_BROADCAST = re.compile(r"@(?=channel|here|everyone)", re.IGNORECASE)
_LINK = re.compile(r"<([a-zA-Z][\w+.-]*:[^|>]*)(?:\|([^>]*))?>")
_ROOM = LONGEST - 2 * len(f"{_FENCE}\n")
_HALF_AN_ESCAPE = re.compile(r"&[a-z]*\Z")


def escape(text: str) -> str:
    """Every mention and disguised link begins with `<`. A word joiner also disarms `@here`."""
    return _BROADCAST.sub("@\u2060", saxutils.escape(text))


def pieces(text: str) -> list[str]:
    """Escaped, and cut to size: at a line's end if one is in reach."""
    cut, rest = [], escape(text)
    while len(rest) > _ROOM:
        piece = rest[: rest.rfind("\n", 0, _ROOM) + 1] or _HALF_AN_ESCAPE.sub("", rest[:_ROOM])
        cut.append(piece)
        rest = rest.removeprefix(piece)
    return [*cut, rest]


def messages(text: str) -> Iterator[str]:
    """Pieces, with a code block that spans two of them closed and opened again."""
    in_code = False
    for piece in pieces(text):
        opening = f"{_FENCE}\n" if in_code else ""
        in_code ^= piece.count(_FENCE) % 2 == 1
        if piece.strip():
            yield opening + piece + (f"\n{_FENCE}" if in_code else "")


def as_typed(text: str, bot_user: str) -> str:
    """Slack makes links of `com.example.tv` and the like; the lab needs what was typed."""

    def unlink(link: re.Match[str]) -> str:
        address, label = link[1], link[2]
        if not label:
            return address
        return label if address.endswith(label) else f"{label} ({address})"

    text = re.sub(rf"<@{bot_user}(\|[^>]*)?>", "", text)
    return saxutils.unescape(_LINK.sub(unlink, text)).strip()

"""Ways to spoil something that was right. Pure noise rarely gets past a parser's first check."""

import re
from datetime import UTC

from hypothesis import strategies as st
from msgspec import msgpack

ODD_WORDS = [
    *("", " ", "\0", "\r", "\n", "\x1c", "\ufffd", "²", "٣", "-", "-1", "0", "00", "13", "99"),
    *("nan", "inf", "1e999", "1.2.3", ".", "null", "9" * 20, "9" * 400, "9" * 5000),
    *"[]{}()<>:=,/\\\"'*?%~",
]
ODD_TIMES = ["0001-01-01T00:00:00+23:00", "9999-12-31T23:59:59-23:00", "2026-01-01T00:00:00"]
words = st.sampled_from(ODD_WORDS) | st.text(max_size=8)


def _nested(leaves, keys):
    return st.recursive(
        leaves,
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3),
        max_leaves=5,
    )


_plain = st.none() | st.booleans() | st.floats() | words | st.sampled_from(ODD_TIMES)
json_values = _nested(_plain | st.integers() | st.just(10**400), words)
wire_values = _nested(
    _plain
    | st.integers(-(2**63), 2**64 - 1)
    | st.binary(max_size=8)
    | st.datetimes(timezones=st.just(UTC))
    | st.builds(msgpack.Ext, st.integers(-1, 1), st.binary(max_size=12)),
    words | st.integers(0, 9) | st.none(),
)


def _places(value):
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _places(value[key])


@st.composite
def damaged_record(draw, record, values):
    """With one value, at any depth, replaced or gone."""
    record = msgpack.decode(msgpack.encode(record))
    holder, key = draw(st.sampled_from(list(_places(record))))
    if draw(st.integers(0, 4)):
        holder[key] = draw(values)
    else:
        del holder[key]
    return record


def damage_text(chance, text):
    """With a few numbers, words or lines changed, or cut short."""
    lines = text.splitlines(keepends=True) or [""]
    for _ in range(chance.choice([1, 1, 3, 1 + len(lines) // 3])):
        at, how = chance.randrange(len(lines)), chance.randrange(8)
        found = list(re.finditer(r"\d+" if how < 3 else r"\w+|\W", lines[at]))
        if how < 5 and found:
            start, end = chance.choice(found).span()
            lines[at] = lines[at][:start] + chance.choice(ODD_WORDS) + lines[at][end:]
        elif how == 5:
            lines[at] = chance.choice(["", *lines])
        else:
            lines[at] = lines[at][: chance.randint(0, len(lines[at]))] + "\n"
    damaged = "".join(lines)
    return damaged if chance.randrange(8) else damaged[: chance.randint(0, len(damaged))]

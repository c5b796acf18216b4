"""A catalogue as JSON or JSON Lines."""

import json
import re
from collections.abc import Iterator
from typing import Any

from labhand.agent.catalogue.links import BadCatalogue, SentLink, find_fields, is_header, make_link

_START = re.compile(r"\S")


class _Object(tuple[tuple[str, Any], ...]):
    """Its pairs as written, so that a repeated key is seen."""


# A title such as 1917 is text, however it was written.
_DECODER = json.JSONDecoder(object_pairs_hook=_Object, parse_int=str, parse_float=str)


def read_json(text: str) -> Iterator[SentLink]:
    for line, value in _values(text):
        entries = _entries_in(line, value)
        if entries is None:
            yield _link(f"line {line}", value)
        else:
            yield from (_link(f"entry {n}", entry) for n, entry in enumerate(entries, 1))


def _values(text: str) -> Iterator[tuple[int, Any]]:
    """Each top-level value, and its line: JSON has one, JSON Lines many."""
    line, counted, end = 1, 0, 0
    while start := _START.search(text, end):
        line += text.count("\n", counted, start.start())
        counted = start.start()
        try:
            value, end = _DECODER.raw_decode(text, counted)
        except json.JSONDecodeError as error:
            place = f"line {error.lineno}, column {error.colno}"
            raise BadCatalogue(f"{place}: it is not JSON ({error.msg}). Correct it.") from None
        except RecursionError:
            raise BadCatalogue(f"line {line}: it is nested too deeply. Flatten it.") from None
        yield line, value


def _entries_in(line: int, value: Any) -> list[Any] | None:
    """A list, bare or in an envelope such as {"links": […]}."""
    if isinstance(value, list):
        return value
    if not isinstance(value, _Object) or is_header([key for key, _ in value]):
        return None
    lists = [inner for _, inner in value if isinstance(inner, list) and inner]
    lists = [inner for inner in lists if isinstance(inner[0], _Object)]
    if len(lists) > 1:
        raise BadCatalogue(f"line {line}: it holds several lists. Keep only the one of links.")
    return lists[0] if lists else None


def _link(place: str, entry: Any) -> SentLink:
    if not isinstance(entry, _Object):
        raise BadCatalogue(f'{place}: it is not an object. Write {{"package": …, "uri": …}}.')
    positions = find_fields(place, tuple(key for key, _ in entry))
    return make_link(place, {name: entry[at][1] for name, at in positions.items()})

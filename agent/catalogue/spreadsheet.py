"""A catalogue as spreadsheets save it: any separator, titles above the header, empty rows."""

import csv
import io
from collections.abc import Iterator
from itertools import islice

from labhand.agent.catalogue.links import BadCatalogue, SentLink, find_fields, is_header, make_link

_SEPARATORS = ",;\t|"
_HEADER_WITHIN_ROWS = 50


def read_spreadsheet(text: str) -> Iterator[SentLink]:
    separator, header_row = _find_header(text)
    rows = islice(_rows(text, separator), header_row - 1, None)
    place, header = next(rows)
    columns = find_fields(place, tuple(header))
    width = max(at for at, name in enumerate(header, 1) if name.strip())
    for place, cells in rows:
        if cells == header or not "".join(cells).strip():
            continue
        if "".join(cells[width:]).strip():
            raise BadCatalogue(
                f"{place}: it has more cells than the header. "
                f"Put a cell that holds {separator!r} in double quotes, or name the column."
            )
        yield make_link(place, {name: cells[at] for name, at in columns.items() if at < len(cells)})


def _find_header(text: str) -> tuple[str, int]:
    """The separator is the one that makes a header, so links full of `;` cannot mislead."""
    for separator in _SEPARATORS:
        try:
            rows = islice(_reader(text, separator, strict=False), _HEADER_WITHIN_ROWS)
            for number, cells in enumerate(rows, 1):
                if is_header(cells):
                    return separator, number
        except csv.Error:
            continue
    raise BadCatalogue(
        f"it does not begin as JSON does, and none of its first {_HEADER_WITHIN_ROWS} rows is a "
        "header. In JSON, remove what stands before the first bracket; in CSV, add a row that "
        "names the columns `package` and `uri`."
    )


def _rows(text: str, separator: str) -> Iterator[tuple[str, list[str]]]:
    number = 0
    try:
        for number, cells in enumerate(_reader(text, separator, strict=True), 1):
            yield f"row {number}", cells
    except csv.Error as error:
        raise BadCatalogue(
            f"row {number + 1}: {error}. Close its quote, and double any quote inside a cell."
        ) from None


def _reader(text: str, separator: str, *, strict: bool) -> Iterator[list[str]]:
    lines = io.StringIO(text, newline="")
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)

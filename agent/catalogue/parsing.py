"""A catalogue's bytes to its links. No I/O."""

import re

from labhand.agent.catalogue.json_links import read_json
from labhand.agent.catalogue.links import BadCatalogue, SentLink
from labhand.agent.catalogue.spreadsheet import read_spreadsheet

MAX_BYTES = 50_000_000

# URLs have no file ending to go by. A title row such as "[draft] links" is not JSON.
_JSON = re.compile(r'\s*(\{\s*["}]|\[\s*[\[{\]"])')


def parse_catalogue(content: bytes) -> list[SentLink]:
    """In their order, each once. One bad entry refuses the whole: a skipped link would pass."""
    if len(content) > MAX_BYTES:
        raise BadCatalogue(f"it is over {MAX_BYTES // 1_000_000} MB. Split it, such as by app.")
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise BadCatalogue(
            f'line {line}: it is not UTF-8 text. Save it as UTF-8 ("CSV UTF-8" in a spreadsheet).'
        ) from None
    read = read_json if _JSON.match(text) else read_spreadsheet
    if links := text.strip() and list(dict.fromkeys(read(text))):
        return links
    raise BadCatalogue("it holds no links. Add some, each with a package and a uri.")

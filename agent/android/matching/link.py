"""A link, split as android.net.Uri splits it: nothing is normalised, and nothing is invalid."""

import re
from typing import NamedTuple
from urllib.parse import unquote

_AUTHORITY = re.compile(r"//([^/\\?]*)")
_PORT = re.compile(r":([0-9]{0,9})\Z")


class Link(NamedTuple):
    """All decoded. An opaque link, such as `tv:watch`, has neither host nor path."""

    scheme: str
    specific_part: str
    host: str | None = None
    port: int | None = None
    path: str | None = None

    @property
    def is_web(self) -> bool:
        return self.scheme in ("http", "https")


def parse_link(uri: str) -> Link:
    scheme, colon, rest = uri.partition(":")
    if not colon:
        return Link("", uri)
    rest = rest.partition("#")[0]
    if not rest.startswith("/"):
        return Link(scheme, unquote(rest))
    authority = _AUTHORITY.match(rest)
    path = unquote(rest[authority.end() if authority else 0 :].partition("?")[0])
    if not authority:
        return Link(scheme, unquote(rest), path=path)
    host, port = split_port(authority[1].rpartition("@")[2])
    return Link(scheme, unquote(rest), unquote(host), port, path)


def split_port(address: str) -> tuple[str, int | None]:
    port = _PORT.search(address)
    if not port:
        return address, None
    return address[: port.start()], int(port[1]) if port[1] else None

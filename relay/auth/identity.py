"""What a bearer token proves."""

import re
from dataclasses import dataclass

PRINCIPAL = r"(human|service):[^\s\x00-\x1f\x7f-\x9f*?\[]{1,200}"


class BadToken(Exception):
    """The text says what is wrong with it, for the audit trail, and holds no part of it."""


@dataclass(frozen=True)
class Identity:
    principal: str
    may_delegate: bool = False

    def __post_init__(self) -> None:
        if not re.fullmatch(PRINCIPAL, self.principal):
            raise BadToken("the name in it is not usable")

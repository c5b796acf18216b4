"""What a command returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from msgspec import Meta, Struct

from labhand.protocol.results import Attachment


class Data(Struct):
    """The base of a command's typed result, and of the records inside it."""


_DataT = TypeVar("_DataT", bound=Struct, covariant=True)


@dataclass(frozen=True)
class Answer(Generic[_DataT]):
    summary: str
    data: _DataT
    cannot_prove: Sequence[str] = ()
    """The limits of this answer. Left empty, the command's general ones are given."""
    next_cursor: str | None = None
    attachments: Sequence[Attachment] = ()


def about(description: str, **limits: Any) -> Meta:
    """Describes an argument or field in `Annotated`. Limits are `ge`, `max_length` and so on."""
    return Meta(description=description, **limits)

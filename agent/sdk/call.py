"""One call in flight, and what every kind of target shows of it."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import ClassVar

from labhand.protocol.messages import Caller


@dataclass
class Call:
    host: str
    caller: Caller
    deadline: float
    """On the monotonic clock."""
    report: Callable[[float, float | None, str | None], None]
    ran: list[str] = field(default_factory=list)


class CallTarget:
    """A command's first parameter. Its type says what the command is aimed at."""

    kind: ClassVar[str]

    def __init__(self, call: Call, name: str) -> None:
        self._call = call
        self.name = name

    @property
    def remaining_s(self) -> float:
        """How much of the call's time budget is left."""
        return max(0.0, self._call.deadline - time.monotonic())

    def progress(self, done: float, total: float | None = None, note: str | None = None) -> None:
        self._call.report(done, total, note)

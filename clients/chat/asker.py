"""What the assistant needs of whoever put the question."""

from collections.abc import Sequence
from typing import Protocol

from labhand.clients.chat.transcripts import Step
from labhand.protocol.results import Attachment


class Asker(Protocol):
    name: str
    """The `human:` name that grants and the audit trail use."""

    async def confirm(self, question: str) -> bool:
        """Whether this person, and nobody else, agrees to a write."""

    async def started(self, step: Step) -> None: ...

    async def finished(self, step: Step, images: Sequence[Attachment]) -> None: ...

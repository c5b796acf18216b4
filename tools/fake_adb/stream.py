"""The device's end of one shell stream."""

import asyncio
import struct
from dataclasses import dataclass

from .calls import Answer

STDOUT, STDERR, EXIT = 1, 2, 3
_FRAME_BYTES = 4096


class Dropped(Exception):
    """The stream ends here, with no exit status."""


@dataclass
class Stream:
    writer: asyncio.StreamWriter
    framed: bool
    crlf: bool
    due: float  # on the loop's clock: no byte leaves earlier

    async def send(self, channel: int, data: bytes) -> None:
        if not data:
            return
        await self._wait_until_due()
        if self.framed:
            pieces = (data[at : at + _FRAME_BYTES] for at in range(0, len(data), _FRAME_BYTES))
            data = b"".join(struct.pack("<BI", channel, len(piece)) + piece for piece in pieces)
        elif self.crlf:
            data = data.replace(b"\n", b"\r\n")
        self.writer.write(data)
        await self.writer.drain()

    async def play(self, answer: Answer) -> None:
        await self.send(STDOUT, answer.stdout)
        await self.send(STDERR, answer.stderr)
        if answer.drop:
            raise Dropped
        if answer.hang:
            await asyncio.Event().wait()

    async def exit(self, status: int) -> None:
        await self._wait_until_due()
        if self.framed:
            self.writer.write(struct.pack("<BIB", EXIT, 1, status % 256))

    async def _wait_until_due(self) -> None:
        remaining = self.due - asyncio.get_running_loop().time()
        if remaining > 0:
            await asyncio.sleep(remaining)

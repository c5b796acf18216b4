"""Writing to a file descriptor that may be full, without ever waiting for it."""

import asyncio
import os
from collections.abc import Callable


class Outbox:
    def __init__(self, fd: int, max_bytes: int, on_drained: Callable[[], None] | None = None):
        self._fd = fd
        self._max_bytes = max_bytes
        self._on_drained = on_drained
        self._queue = bytearray()

    def put(self, data: bytes) -> bool:
        """False, with none of it taken, if the queue has no room."""
        if self._queue:
            if len(self._queue) + len(data) > self._max_bytes:
                return False
            self._queue += data
        elif rest := data[self._write(data) :]:
            self._queue += rest
            asyncio.get_running_loop().add_writer(self._fd, self._drain)
        return True

    def clear(self) -> None:
        self._queue.clear()
        asyncio.get_running_loop().remove_writer(self._fd)

    def _drain(self) -> None:
        del self._queue[: self._write(self._queue)]
        if not self._queue:
            self.clear()
            if self._on_drained:
                self._on_drained()

    def _write(self, data: bytes | bytearray) -> int:
        try:
            return os.write(self._fd, data)
        except BlockingIOError:
            return 0
        except OSError:
            return len(data)  # The far end has gone, which its reader is about to learn.

"""Running one confined command to its end, within its limits."""

import asyncio
import os
import selectors
import signal
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Literal

from labhand.agent.sandbox.confined import STARTED, Backend, Confined
from labhand.agent.sandbox.excerpt import Excerpt
from labhand.agent.sandbox.policy import MEGABYTE, Policy
from labhand.protocol.problems import SetupError

Limit = Literal["time", "output", "memory", "processes"]

_MOST_OUTPUT_BYTES = 16 * MEGABYTE
_LOOK_EVERY_S = 0.02


@dataclass
class Ending:
    exit_code: int = 0
    stdout: Excerpt = field(default_factory=Excerpt)
    stderr: Excerpt = field(default_factory=Excerpt)
    stopped_by: Limit | None = None


@dataclass
class Job:
    backend: Backend
    policy: Policy
    argv: Sequence[str]
    timeout_s: float
    on_start: Callable[[], None] = lambda: None

    def __post_init__(self) -> None:
        self._ending = Ending()
        self._started = False
        self._abandoned = threading.Event()

    async def run(self) -> Ending:
        """Raises `SetupError` if the sandbox could not be made, in which case nothing ran."""
        own_thread = ThreadPoolExecutor(max_workers=1, thread_name_prefix="sandbox")
        try:
            return await asyncio.get_running_loop().run_in_executor(own_thread, self._supervise)
        finally:
            self._abandoned.set()
            own_thread.shutdown(wait=False)

    def _supervise(self) -> Ending:
        try:
            with self.backend.start(self.policy, self.argv) as confined, confined.process:
                try:
                    self._watch(confined)
                finally:
                    confined.kill()
        except OSError as error:
            if self._started:
                raise
            raise SetupError(f"The sandbox did not start: {error}.") from error
        if not self._started and not self._ending.stopped_by:
            said = self._ending.stderr.text(400).strip() or "it gave no reason"
            raise SetupError(f"The sandbox did not start: {said.rstrip('.')}.")
        code = -signal.SIGKILL if self._ending.stopped_by else confined.process.returncode
        self._ending.exit_code = code if code >= 0 else 128 - code
        return self._ending

    def _watch(self, confined: Confined) -> None:
        process, ending = confined.process, self._ending
        assert process.stdout
        assert process.stderr
        deadline = time.monotonic() + self.timeout_s
        next_look = time.monotonic() + _LOOK_EVERY_S
        with selectors.PollSelector() as pipes:
            pipes.register(process.stdout, selectors.EVENT_READ, self._add_stdout)
            pipes.register(process.stderr, selectors.EVENT_READ, ending.stderr.add)
            while pipes.get_map() and not self._abandoned.is_set():
                for pipe, _ in pipes.select(next_look - time.monotonic()):
                    if chunk := os.read(pipe.fd, 1 << 16):
                        pipe.data(chunk)
                    else:
                        pipes.unregister(pipe.fd)
                if time.monotonic() >= next_look:
                    if passed := self._limit_passed(confined, deadline):
                        ending.stopped_by = passed
                        return
                    next_look = time.monotonic() + _LOOK_EVERY_S

    def _add_stdout(self, chunk: bytes) -> None:
        if not self._started and chunk.startswith(STARTED):
            self._started, chunk = True, chunk.removeprefix(STARTED)
            self.on_start()
        self._ending.stdout.add(chunk)

    def _limit_passed(self, confined: Confined, deadline: float) -> Limit | None:
        if time.monotonic() >= deadline:
            return "time"
        if self._ending.stdout.total_bytes + self._ending.stderr.total_bytes > _MOST_OUTPUT_BYTES:
            return "output"
        if self._started and (usage := confined.usage()):
            if usage.processes > self.policy.limits.processes:
                return "processes"
            if usage.memory_bytes > self.policy.limits.memory_bytes:
                return "memory"
        return None

"""An Android box, as a command sees it."""

import asyncio

from labhand.agent.adb.box import Box
from labhand.agent.adb.shell import Output
from labhand.agent.quoting import Argv
from labhand.agent.sdk.call import Call, CallTarget
from labhand.protocol.problems import Failed, NoAnswer

DEFAULT_MAX_BYTES = 16 * 1024 * 1024


class Device(CallTarget):
    kind = "device"

    def __init__(self, call: Call, box: Box) -> None:
        super().__init__(call)
        self.serial = box.serial
        self._box = box

    async def run(
        self,
        program: str,
        *arguments: str | int,
        timeout_s: float | None = None,
        max_bytes: int = DEFAULT_MAX_BYTES,
    ) -> Output:
        """Run one program. Each argument reaches it as one word, byte for byte.

        Raises `NoAnswer` after `timeout_s`, or just before the call's budget ends, so that a
        command can still answer from what it has.
        """
        argv = Argv(program, *arguments)
        limit_s = self.remaining_s if timeout_s is None else min(timeout_s, self.remaining_s)
        try:
            async with asyncio.timeout(limit_s):
                return await self._box.run(
                    argv, max_bytes, lambda: self._call.ran.append(argv.line)
                )
        except TimeoutError:
            self._box.start_check()
            raise NoAnswer(
                "device_unresponsive",
                f"{self.name} did not finish `{program}` within {limit_s:.1f} s.",
                "Try again in a minute, in case it is only busy; otherwise restart the box.",
            ) from None

    async def read(
        self,
        program: str,
        *arguments: str | int,
        timeout_s: float | None = None,
        max_bytes: int = DEFAULT_MAX_BYTES,
    ) -> str:
        """Like `run`, for text. Raises `Failed` unless the program succeeded and all of it came."""
        output = await self.run(program, *arguments, timeout_s=timeout_s, max_bytes=max_bytes)
        if output.truncated:
            raise Failed(
                "output_too_large",
                f"`{program}` printed over {max_bytes} bytes on {self.name}, and was stopped.",
                "Ask a narrower question.",
            )
        if output.exit_code != 0:
            said = (output.error_text or output.text).strip()[:300]
            raise Failed(
                "device_error",
                f"`{program}` failed on {self.name} with exit code {output.exit_code}: {said!r}.",
                "If the box is still starting, ask again in a minute.",
            )
        return output.text

    async def api_level(self) -> int:
        """Android's API level. It is learnt when the box connects, so it costs no query."""
        if "sdk" not in self._box.facts:
            await self._box.checked()
        level = self._box.facts.get("sdk") or await self.read("getprop", "ro.build.version.sdk")
        if not level.strip().isdecimal():
            raise Failed(
                "unreadable",
                f"{self.name} gives {level[:50]!r} as its API level.",
                "If the box is still starting, ask again in a minute.",
            )
        return int(level)

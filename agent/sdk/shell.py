"""The lab host's confined shell, as a command sees it."""

from labhand.agent.sandbox.cell import Ending
from labhand.agent.sandbox.sandbox import Sandbox
from labhand.agent.sdk.call import Call
from labhand.agent.sdk.host import Host
from labhand.protocol.problems import Refused

_LONGEST_RECORD_BYTES = 1000


class Shell(Host):
    def __init__(self, call: Call, sandbox: Sandbox) -> None:
        super().__init__(call)
        self._sandbox = sandbox

    @property
    def stale(self) -> list[str]:
        """The logs that could not be brought up to date before the command started."""
        return [shelf.label for shelf in self._sandbox.behind]

    async def run(self, line: str, timeout_s: float) -> Ending:
        if "\0" in line:
            cause = "the command holds a NUL character, which no program can be given."
            raise Refused("bad_argument", cause, r"Write it as \0 for printf.")
        # The answer repeats what ran, and a long script would crowd its output out.
        record = line.encode()[:_LONGEST_RECORD_BYTES].decode(errors="ignore")
        if record != line:
            record += f"… [{len(line) - len(record)} more characters]"
        return await self._sandbox.run(
            line, min(timeout_s, self.remaining_s), lambda: self._call.ran.append(record)
        )

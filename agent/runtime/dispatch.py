"""A verified request's way to its answer: admit, validate, grant, budget, run."""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence
from typing import Any

import msgspec

from labhand.agent.runtime.admission import Admission
from labhand.agent.runtime.grants import authorise
from labhand.agent.runtime.providers import Provider
from labhand.agent.runtime.registry import Offer
from labhand.agent.sdk import Answer, Host
from labhand.agent.sdk.call import Call
from labhand.agent.sdk.definition import Command
from labhand.protocol.messages import CONTROL_PREFIX, Request
from labhand.protocol.problems import Failed, NoAnswer, Problem, Refused, may_have_run
from labhand.protocol.results import ANSWERED, Attachment, Result, Source, utc_now
from labhand.protocol.targets import Target

MAX_CALLS_IN_FLIGHT = 512
# Queries end this much before the call does, so that a command can answer from what it has.
_WRAP_UP_S = 0.2

log = logging.getLogger(__name__)

Report = Callable[[float, float | None, str | None], None]


class Dispatcher:
    offer: Offer

    def __init__(
        self, host: str, boot_id: str, providers: Sequence[Provider], controls: Sequence[Command]
    ) -> None:
        self.host = host
        self.boot_id = boot_id
        self._providers = {provider.serves: provider for provider in providers}
        controls = [*controls, *(c for provider in providers for c in provider.controls())]
        self._controls = {CONTROL_PREFIX + control.spec.name: control for control in controls}
        self._admission = Admission(host, boot_id)
        self._in_flight = 0

    async def answer(
        self, request: Request, report: Report, *, local: bool
    ) -> tuple[Result, Sequence[Attachment]]:
        """Every ending is a result, except that a repeated request raises `Repeated`."""
        now = time.monotonic()
        source = Source(host=self.host, device=request.target)
        self._in_flight += 1
        try:
            self._admit(request, now)
            command = self._find(request.command, local)
            arguments = command.arguments.check(request.arguments, self.host)
            target = self._aim(command, request.target)
            source.device = None if target.kind == Host.kind else target.name
            if command.spec.writes:
                authorise(self.offer.grants, request, target)
            deadline = request.expires - min(_WRAP_UP_S, (request.expires - now) / 10)
            call = Call(request.id, request.caller, target, deadline, report, source.ran)
            answer, data = await self._run(command, call, arguments, request.expires)
        except Problem as problem:
            return Result.from_problem(problem, source), ()
        finally:
            self._in_flight -= 1
            source.observed_at = utc_now()
        result = Result(
            outcome=ANSWERED,
            summary=str(answer.summary),
            data=data,
            cannot_prove=list(map(str, answer.cannot_prove)) or [command.spec.cannot_prove],
            source=source,
            next_cursor=answer.next_cursor and str(answer.next_cursor),
        )
        return result, answer.attachments

    def _admit(self, request: Request, now: float) -> None:
        self._admission.admit(request, now)
        if self._in_flight > MAX_CALLS_IN_FLIGHT:
            cause = f"{self.host} already has {MAX_CALLS_IN_FLIGHT} calls in flight."
            raise Refused("busy", cause, "Ask again in a few seconds.")

    def _find(self, name: str, local: bool) -> Command:
        if local and name in self._controls:
            return self._controls[name]
        if name in self.offer.commands:
            return self.offer.commands[name]
        raise self.offer.catalog.refusal(name, self.host)

    def _aim(self, command: Command, wanted: str | None) -> Target:
        kind = command.spec.target
        if kind == Host.kind:
            return Target(kind=kind, name=self.host, state="ready")
        if wanted is None:
            cause = f"{command.spec.name} needs the argument {kind!r}."
            raise Refused("bad_argument", cause, "Add it.")
        return self._providers[command.target].find(wanted)

    async def _run(
        self, command: Command, call: Call, arguments: dict[str, Any], expires: float
    ) -> tuple[Answer[Any], dict[str, Any]]:
        name = command.spec.name
        budget = asyncio.timeout(expires - time.monotonic())
        try:
            async with budget:
                opened = await self._providers[command.target].open(call)
                answer = await command.handler(opened, **arguments)
            return answer, msgspec.to_builtins(answer.data, enc_hook=str, str_keys=True)
        except Exception as error:
            problem = _as_problem(name, error, budget.expired())
        if isinstance(problem, Refused) and call.ran:
            # A refusal promises that nothing was sent.
            cause = f"{name} stopped part-way: {problem.cause}"
            raise Failed(problem.code, cause, problem.next_step)
        if not isinstance(problem, NoAnswer):
            raise problem
        if command.spec.writes and (call.ran or call.target.kind == Host.kind):
            problem = may_have_run(name, problem)
        raise NoAnswer(problem.code, problem.cause, problem.next_step + self._other_way_in(call))

    def _other_way_in(self, call: Call) -> str:
        consoles = [
            target.name
            for provider in self._providers.values()
            for target in provider.targets()
            if target.belongs_to in call.target.names and call.target.kind == "device"
        ]
        if not consoles:
            return ""
        return f" Its serial console may show why: console_read console={consoles[0]}."


def _as_problem(name: str, error: BaseException, out_of_time: bool) -> Problem:
    while isinstance(error, ExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, Problem):
        return error
    if out_of_time:
        return NoAnswer(
            "timed_out",
            f"{name} did not finish within its time budget.",
            "Ask a narrower question, or raise the tool's budget_s in the relay's config.",
        )
    log.error("%s raised an exception", name, exc_info=error)
    return Failed(
        "internal_error",
        f"{name} hit a fault of its own ({type(error).__name__}: {str(error)[:200]}).",
        "Report it, with the traceback from the agent's log.",
    )

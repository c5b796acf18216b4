import time
from datetime import datetime
from typing import Annotated

from labhand.agent.sdk import Answer, Console, Data, about, command
from labhand.agent.sdk.console import shared_console
from labhand.agent.uart.screen import Place
from labhand.agent.uart.shared import wall_time


class ConsoleStatus(Data):
    port: Annotated[str, about("ready, missing, or released for a flasher")]
    at: Annotated[Place, about("Where the board seems to be")]
    human_attached: bool
    human_active: Annotated[bool, about("Has typed lately, so agents wait")]
    people: list[str]
    human_idle_at: datetime | None
    held_by: Annotated[str | None, about("A person who keeps all agents out")]
    leased_by: str | None
    lease_ends_at: datetime | None
    in_use_by: str | None
    waiting: int
    cursor: str
    quiet_for_s: float
    profile: str
    baud: int
    attach: str
    log: str
    troubles: list[str]


@command(
    cannot_prove="That the board answers: nothing is sent.",
    proves="Who is attached to a serial console, typing or holding it, and its log's cursor.",
    ask_next="console_read; console_self_test.",
    volatile=["cursor", "quiet_for_s"],
)
async def console_status(console: Console) -> Answer[ConsoleStatus]:
    shared, now = shared_console(console), time.monotonic()
    arbiter, settings, people = shared.arbiter, shared.settings, shared.people()
    active, lease = arbiter.active_person(now), arbiter.lease
    troubles = (shared.port.trouble, shared.attach_trouble, shared.transcript.gap)
    status = ConsoleStatus(
        port=shared.port.state,
        at=shared.screen.look(now),
        human_attached=bool(people),
        human_active=active is not None,
        people=people,
        human_idle_at=wall_time(active[1]) if active else None,
        held_by=arbiter.held_by,
        leased_by=lease.holder if lease else None,
        lease_ends_at=wall_time(lease.ends_at) if lease else None,
        in_use_by=arbiter.turn.writer.name if arbiter.turn else None,
        waiting=len(arbiter.waiting),
        cursor=str(console.cursor),
        quiet_for_s=round(now - shared.screen.heard_at, 1),
        profile=settings.profile,
        baud=settings.baud,
        attach=str(settings.attach),
        log=str(shared.transcript.log.folder),
        troubles=[trouble for trouble in troubles if trouble],
    )
    summary = f"{console.name} is {_use(status, active[0].name if active else None)}."
    return Answer(" ".join([summary, *status.troubles[:1]]), status)


def _use(status: ConsoleStatus, typist: str | None) -> str:
    users = {
        "held by": status.held_by,
        "running a command of": status.in_use_by,
        "being typed at by": typist,
        "leased to": status.leased_by,
        "free, and watched by": ", ".join(status.people),
    }
    if status.port != "ready":
        return status.port
    return next((f"{how} {who}" for how, who in users.items() if who), "free")

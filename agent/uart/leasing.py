"""Keeping other agents away for longer than one command, and lending the port to a flasher."""

import secrets
import time

from labhand.agent.uart.arbiter import Lease
from labhand.agent.uart.turn import Visit, taking_turn
from labhand.protocol.problems import Refused


async def acquire(visit: Visit, duration_s: float, *, lend_port: bool = False) -> Lease:
    console = visit.console
    async with taking_turn(visit, visit.patience()) as turn:
        token = visit.lease or secrets.token_hex(8)
        lease = Lease(visit.who, token, time.monotonic() + duration_s)
        console.arbiter.grant_lease(turn.claim, lease)
        console.announce(
            f"{visit.who} has leased the console. You can still type between commands."
        )
        if lend_port:
            console.lend_port(f"{visit.who} has taken the port for a flasher; wait for its return.")
    return lease


def renew(visit: Visit, duration_s: float) -> Lease:
    if visit.lease is None:
        raise Refused("bad_argument", "this action needs the argument 'lease'.", "Add the token.")
    console, now = visit.console, time.monotonic()
    lease = Lease(visit.who, visit.lease, now + duration_s)
    console.act(console.arbiter.renew_lease(lease, now))
    return lease


def release(visit: Visit) -> None:
    renew(visit, 0)
    visit.console.announce(f"{visit.who} has ended their lease.")

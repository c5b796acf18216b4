"""Which host a call is for."""

from typing import Any

from labhand.protocol.problems import NoAnswer, Refused
from labhand.protocol.targets import listing, pick_target, suggest
from labhand.relay.fleet import Fleet, Host

NO_HOSTS = NoAnswer(
    "no_hosts",
    "No host has joined yet.",
    "Run `labhand enroll HOST`, and start labhand-agent on that host with its bundle.",
)


def route(
    fleet: Fleet, command: str, kind: str, arguments: dict[str, Any]
) -> tuple[Host, str | None]:
    """The host, and the target's name on it. Takes the routing arguments out of `arguments`."""
    named_host = _take_text(arguments, "host")
    if kind == "host":
        return pick_host(fleet, named_host), None
    wanted = _take_text(arguments, kind)
    if wanted is None:
        raise Refused("bad_argument", f"{command} needs the argument {kind!r}.", "Add it.")
    if named_host is not None or len(fleet.hosts) <= 1:
        hosts = [pick_host(fleet, named_host)]
    else:
        hosts = list(fleet.hosts.values())
    try:
        name, target = pick_target(kind, wanted, {h.name: h.presence.targets for h in hosts})
    except Refused:
        if len(hosts) == 1 and hosts[0].presence.notices:
            # A host that cannot see its devices knows a better answer than "unknown".
            return hosts[0], wanted
        raise
    return fleet.hosts[name], target.name


def pick_host(fleet: Fleet, name: str | None) -> Host:
    if not fleet.hosts:
        raise NO_HOSTS.with_traceback(None)
    if name is None and len(fleet.hosts) == 1:
        return next(iter(fleet.hosts.values()))
    if name is None:
        next_step = f"Name one as `host`: {listing(sorted(fleet.hosts))}."
        raise Refused("ambiguous_host", "there are several hosts.", next_step)
    if name not in fleet.hosts:
        cause = f"no host is called {name[:100]!r}."
        raise Refused("unknown_host", cause, suggest(name, sorted(fleet.hosts)))
    return fleet.hosts[name]


def _take_text(arguments: dict[str, Any], name: str) -> str | None:
    value = arguments.pop(name, None)
    # A serial of digits alone often comes as a number.
    if value is None or type(value) in (str, int):
        return None if value is None else str(value).strip()
    raise Refused("bad_argument", f"the argument {name!r} must be text.", "Give one name.")

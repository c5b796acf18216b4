"""Who may write, and where. The host's own config decides; no relay or broker can widen it."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

from labhand.protocol.messages import Caller, Request
from labhand.protocol.problems import Refused
from labhand.protocol.settings import Settings
from labhand.protocol.targets import Target


class Grant(Settings, frozen=True):
    actions: list[str]
    who: list[str]
    devices: list[str] | str = "*"
    unattended: bool = False

    def __post_init__(self) -> None:
        for principal in self.who:
            if not re.fullmatch(r"human:\S+|service:[^\s*?\[]+", principal):
                raise ValueError(
                    f'{principal!r} in `who` must read "human:NAME", "human:*" or "service:NAME"'
                )

    def names_action(self, action: str) -> bool:
        return _matches([action], self.actions)

    def allows(self, action: str, caller: Caller, target_names: Sequence[str]) -> bool:
        """With no `target_names`, as for a command on the host itself, `devices` has no say."""
        devices = [self.devices] if isinstance(self.devices, str) else self.devices
        return (
            self.names_action(action)
            and _matches([caller.principal], self.who)
            and (not target_names or _matches(target_names, devices))
        )


def authorise(grants: Sequence[Grant], request: Request, target: Target) -> None:
    """Raises `Refused` unless the write may run."""
    action, caller = request.command, request.caller
    target_names = () if target.kind == "host" else target.names
    fitting = [grant for grant in grants if grant.allows(action, caller, target_names)]
    where = f" on {target_names[-1]}" if target_names else ""
    if not fitting:
        raise Refused(
            "not_granted",
            f"{caller.principal} has no grant for {action}{where}.",
            "The host's owner can add this to the agent's config:\n"
            + grant_text(action, caller.principal, target_names[-1] if target_names else "*"),
        )
    if request.confirmation is None and not any(grant.unattended for grant in fitting):
        raise Refused(
            "needs_confirmation",
            f"{action}{where} needs a person's confirmation, and none came with the call.",
            "The host's owner can waive that with `unattended = true` in the grant.",
        )


def grant_text(action: str, who: str = "human:*", device: str = "*") -> str:
    return f'[[grants]]\nactions = ["{action}"]\nwho = ["{who}"]\ndevices = ["{device}"]'


def _matches(names: Sequence[str], patterns: Sequence[str]) -> bool:
    # Equality first: a serial such as [::1]:5555 is no pattern.
    return any(
        name == pattern or fnmatchcase(name, pattern) for name in names for pattern in patterns
    )

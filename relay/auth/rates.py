"""How often each caller may call."""

import math

from labhand.protocol.problems import Refused

_MAX_CALLERS = 100_000


class Rates:
    """A caller may spend a minute's calls at once, and earns them back evenly."""

    def __init__(self, calls_per_minute: int) -> None:
        self._per_minute = calls_per_minute
        self._paid_off_at: dict[str, float] = {}

    def spend(self, who: str, now: float) -> None:
        paid_off_at = max(self._paid_off_at.get(who, now), now) + 60 / self._per_minute
        if (wait_s := paid_off_at - now - 60) > 1e-6:
            raise Refused(
                "rate_limited",
                f"{who} is over the limit of {self._per_minute} calls a minute.",
                f"Ask again in {math.ceil(wait_s)} s. With `select`, one call asks many boxes.",
            )
        self._paid_off_at[who] = paid_off_at
        if len(self._paid_off_at) > _MAX_CALLERS:
            self._paid_off_at = {k: at for k, at in self._paid_off_at.items() if at > now}

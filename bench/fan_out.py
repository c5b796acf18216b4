"""One question to 200 boxes on 10 hosts, 5 of the boxes hung, with a budget of 1.5 s."""

import statistics
import time
from collections.abc import Iterator
from pathlib import Path

from bench._figures import Figure
from labhand.tools.fake_adb import FakeAdb
from support.processes import wait_for
from support.site import running_site

_HOSTS, _BOXES, _HUNG, _ROUNDS = 10, 20, 5, 5


def measure(folder: Path) -> Iterator[Figure]:
    scenario = folder / "rack.toml"
    scenario.write_text(f"format = 1\n[boxes.box]\nsdk = 34\ncopies = {_BOXES}\n")
    with running_site(folder) as site:
        site.configure_relay("[tools.resolve_link]\nbudget_s = 1.5")
        racks = [site.enter(FakeAdb(scenario, latency_s=0.05)) for _ in range(_HOSTS)]
        for number, rack in enumerate(racks):
            site.agent(site.lab.enroll(f"lab-{number}", rack.address))
        for rack in racks[:_HUNG]:
            rack.set_state("box-1", "hung")
        client = site.client(over_stdio=True)
        wait_for(lambda: len(client.online()) == _HOSTS)
        taken, answered = [], []
        for _ in range(_ROUNDS):
            started = time.perf_counter()
            data = client.call("resolve_link", select={}, uri="exampletv://watch/42")["data"]
            taken.append(time.perf_counter() - started)
            answered.append(sum(group["count"] for group in data["groups"]))
    yield Figure("median", statistics.median(taken), "s")
    yield Figure(f"slowest of {_ROUNDS}", max(taken), "s", at_most=2)
    yield Figure("fewest boxes that answered", min(answered), at_least=_HOSTS * _BOXES - _HUNG)

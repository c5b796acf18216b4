"""Ten minutes of calls, brief clients and a flapping box, through an HTTP relay and a broker."""

import itertools
import statistics
import time
from collections.abc import Iterator
from pathlib import Path

from bench._figures import Figure
from bench._processes import descriptors, resident_mb, status
from support.mcp_client import mcp_client
from support.processes import wait_for
from support.site import running_site

ON_REQUEST = True
_SECONDS = 600
_CONFIG = """
[snapshots]
every_minutes = 1
follow_logs = ["healthy"]

[[grants]]
actions = ["stop_app"]
who = ["human:*"]
unattended = true
"""
_APP = {"package": "com.example.tv"}
_CALLS = [
    ("diagnose_launch", {"device": "crashed", **_APP}),
    ("device_info", {"device": "offline"}),
    ("app_info", {"select": {}, **_APP}),
    ("app_links", {"device": "healthy", "freshness": "any", **_APP}),
    ("stop_app", {"device": "chooser", **_APP}),
    ("screenshot", {"device": "healthy"}),
]
_GAUGES = {
    "memory": (resident_mb, "MB", 5),
    "threads": (lambda pid: status(pid, "Threads"), "", 2),
    "descriptors": (descriptors, "", 3),
}


def measure(folder: Path) -> Iterator[Figure]:
    with running_site(folder) as site:
        agent = site.agent(site.lab.enroll("lab-a", site.adb.address, _CONFIG))
        url = site.http_relay()
        pids = {"relay": site.relay.pid, "agent": agent.pid}
        samples = {(name, gauge): [] for name in pids for gauge in _GAUGES}
        until, rounds = time.monotonic() + _SECONDS, itertools.count()
        while time.monotonic() < until:
            odd = next(rounds) % 2 == 1
            site.adb.set_state("disabled", "offline" if odd else "device")
            with mcp_client(url, legacy=odd) as client:
                wait_for(lambda client=client: "stop_app" in client.tools())
                outcomes = [client.call(tool, **given)["outcome"] for tool, given in _CALLS]
            assert outcomes.count("answered") == len(_CALLS) - 1, outcomes
            for (name, gauge), values in samples.items():
                values.append(_GAUGES[gauge][0](pids[name]))
            time.sleep(0.3)
    yield Figure("clients served, with six calls each", next(rounds))
    for (name, gauge), values in samples.items():
        # The first fifth is warming up.
        fifth = len(values) // 5
        early, late = (
            statistics.median(values[fifth : 2 * fifth]),
            statistics.median(values[-fifth:]),
        )
        _, unit, allowed = _GAUGES[gauge]
        yield Figure(
            f"{name}'s {gauge}: growth from {early:.0f}", late - early, unit, at_most=allowed
        )

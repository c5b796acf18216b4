"""`labhand reconcile`, start to exit: 10,000 links against 200 boxes with 5 app versions."""

import json
import statistics
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from bench._figures import Figure
from labhand.tools.fake_adb import FakeAdb
from support.processes import BIN, wait_for
from support.site import running_site

_HOSTS, _VERSIONS, _COPIES, _LINKS, _SECTIONS, _ROUNDS = 4, 5, 10, 10_000, 20, 3
_BOXES = _HOSTS * _VERSIONS * _COPIES
_APP = "com.example.tv"


def measure(folder: Path) -> Iterator[Figure]:
    scenario = folder / "rack.toml"
    scenario.write_text(_scenario())
    with running_site(folder) as site:
        for number in range(_HOSTS):
            rack = site.enter(FakeAdb(scenario))
            site.agent(site.lab.enroll(f"lab-{number}", rack.address, "[snapshots]"))
        client = site.client(over_stdio=True)
        wait_for(lambda: len(client.online()) == _HOSTS)
        recorded = {"select": {}, "package": _APP, "freshness": "snapshot"}
        client.call("take_snapshot", select={})
        wait_for(lambda: client.call("app_info", **recorded)["summary"].startswith(f"{_BOXES} of"))
        taken: dict[int, list[float]] = {_LINKS: [], 10 * _LINKS: []}
        for _ in range(_ROUNDS):
            for links, times in taken.items():
                times.append(_timed(folder, site.lab.relay_config, links))
    few, many = map(statistics.median, taken.values())
    yield Figure(f"{_LINKS:,} links, median of {_ROUNDS}", few, "s", at_most=10)
    yield Figure(f"{10 * _LINKS:,} links", many, "s")
    yield Figure("ten times the links, in times the time", many / few, "x", at_most=12)


def _scenario() -> str:
    """Version N has lost the first N sections, so four boxes in five are confirmed live."""
    tables = ["format = 1"]
    for section in range(_SECTIONS):
        tables.append(
            f'[filters.s{section}]\ncomponent = ".Watch"\nschemes = ["exampletv"]\n'
            f'hosts = ["watch"]\npath_prefixes = ["/s{section}/"]'
        )
    for version in range(_VERSIONS):
        filters = json.dumps([f"s{section}" for section in range(version, _SECTIONS)])
        tables.append(
            f'[apps.v{version}]\npackage = "{_APP}"\nversion_name = "{version}.0"\n'
            f'filters = {filters}\n[boxes.v{version}]\napps = ["v{version}"]\ncopies = {_COPIES}'
        )
    return "\n".join(tables)


def _timed(folder: Path, config: Path, links: int) -> float:
    catalogue = folder / "links.csv"
    rows = (f"{_APP},exampletv://watch/s{n % _SECTIONS}/{n},Title {n}\n" for n in range(links))
    catalogue.write_text("package,uri,title\n" + "".join(rows))
    started = time.perf_counter()
    command = [BIN / "labhand", "reconcile", catalogue, "--json", "--config", config]
    done = subprocess.run(command, capture_output=True, timeout=300, check=False)
    taken = time.perf_counter() - started
    rejected = sum(range(_VERSIONS)) * links // _SECTIONS * _HOSTS * _COPIES
    assert json.loads(done.stdout)["counts"] == {
        "accepted": links * _BOXES - rejected,
        "rejected": rejected,
        "unknown": 0,
        "unreachable": 0,
    }
    return taken

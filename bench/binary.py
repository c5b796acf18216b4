"""The packed agent: its size, its start, and what it costs while idle with 10 devices."""

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from bench._figures import Figure
from labhand.tools.fake_adb import FakeAdb
from support.broker import BrokerLab
from support.processes import background, run, wait_for

_BUILD = Path(__file__).parent.parent / "build/binary.py"
_STARTS = 15
# Two heartbeats of the agent, and four of MQTT.
_IDLE_S = 60


def measure(folder: Path) -> Iterator[Figure]:
    subprocess.run([sys.executable, _BUILD, folder], check=True, capture_output=True)
    (tarball,) = folder.glob("*.tar.gz")
    yield Figure("tarball", tarball.stat().st_size / 1e6, "MB", at_most=35)
    subprocess.run(["tar", "xzf", tarball], cwd=folder, check=True)
    (program,) = folder.glob("*/labhand-agent")
    starts = [_seconds_for([program, "--version"]) for _ in range(_STARTS)]
    yield Figure("--version, median", statistics.median(starts), "s", at_most=0.4)
    yield from _idle(folder, program)


def _idle(folder: Path, program: Path) -> Iterator[Figure]:
    scenario = folder / "ten.toml"
    scenario.write_text("format = 1\n[boxes.box]\nsdk = 31\ncopies = 10\n")
    lab = BrokerLab(folder)

    def ready_boxes() -> int:
        listed = json.loads(
            run("labhand", "devices", "--json", "--config", lab.relay_config).stdout
        )
        return sum(box["state"] == "ready" for box in listed.get("data", {}).get("devices", []))

    with FakeAdb(scenario) as adb, lab.broker():
        command = [program, "run", "--config", lab.enroll("idle", adb.address)]
        with background(command, folder / "agent.log", env={}) as agent:
            wait_for(lambda: ready_boxes() == 10, "ten boxes")
            before = _cpu_seconds(agent.pid)
            time.sleep(_IDLE_S)
            share = 100 * (_cpu_seconds(agent.pid) - before) / _IDLE_S
            pages = int(Path(f"/proc/{agent.pid}/statm").read_text().split()[1])
    yield Figure("resident, on a broker", pages * os.sysconf("SC_PAGESIZE") / 1e6, "MB", at_most=60)
    yield Figure(f"share of a core over {_IDLE_S} s", share, "%", at_most=0.3)


def _seconds_for(command: list[Path | str]) -> float:
    started = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True, env={})
    return time.perf_counter() - started


def _cpu_seconds(pid: int) -> float:
    """Of all its threads. A tick is 10 ms, which is 0.02 % of the minute."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

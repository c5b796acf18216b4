"""kill -9 in the middle of calls, and a restart."""

import json
import subprocess
from contextlib import ExitStack

import pytest

from faults.rig import ANSWERED, MAY_HAVE_RUN, call_body, ending
from labhand.tools.fake_board import FakeBoard
from support.consoles import Terminal
from support.processes import BIN, PATIENCE_S, background, run, wait_for

pytestmark = pytest.mark.xdist_group("faults")

_PRELOAD = ["faketime", "-m", "-f", "+0", "printenv", "LD_PRELOAD"]


def on_the_agents_trail(rig, command):
    entries = rig.client.call("audit_log", tool=command)["data"]["entries"]
    return [entry["outcome"] for entry in entries]


def start_agent(rig, clock_ahead_minutes):
    with pytest.MonkeyPatch.context() as patch:
        # The `faketime` program forks, and would not pass signals on.
        patch.setenv("LD_PRELOAD", subprocess.check_output(_PRELOAD, text=True).strip())
        patch.setenv("FAKETIME", f"{clock_ahead_minutes:+}m")
        patch.setenv("FAKETIME_DONT_FAKE_MONOTONIC", "1")
        patch.setenv("FAKETIME_FORCE_MONOTONIC_FIX", "0")
        rig.agent = rig.site.agent(rig.config)


def check_calls_work(rig, clock_ahead_minutes):
    assert rig.held("held_write").let_go().ending() == ANSWERED
    assert 0 < rig.client.call("time_left")["data"]["value"] <= 30
    assert rig.client.online() == {"lab-a"}
    assert rig.clock_ahead_s() == pytest.approx(60 * clock_ahead_minutes, abs=30)


def test_the_broker_and_consoles_work_without_it(rig):
    read, write = rig.held("held_read"), rig.held("held_write")
    rig.site.broker.kill()
    assert read.ending() == ("no_answer", "broker_unreachable")
    assert write.ending() == MAY_HAVE_RUN
    assert "It can still run in the next" in write.result()["error"]["next_step"]
    unsent = rig.held("held_write", begins=False)
    assert unsent.ending() == ("no_answer", "broker_unreachable")
    write.let_go()

    call = ["call", "console_run", "console=com0", "command=echo $((6*7))", "--json"]
    done = run("labhand-agent", *call, "--config", rig.config)
    assert json.loads(done.stdout)["data"]["output"].strip() == "42"
    with Terminal.opening(next(rig.config.parent.rglob("run/com0"))) as person:
        person.type("echo $((7*8))\r")
        wait_for(lambda: "56" in person.screen, "the board's answer")

    rig.site.broker = rig.site.enter(rig.site.lab.broker())
    rig.recovered()
    assert (write.runs, unsent.runs) == (1, 0)
    assert on_the_agents_trail(rig, "held_write")[0] == "answered"


def test_the_agent_and_it_comes_back_with_its_clock_minutes_wrong(rig):
    assert ending(rig.client.call("reserve_device", device="crashed")) == ANSWERED
    read, write = rig.held("held_read"), rig.held("held_write")
    rig.agent.kill()
    assert read.ending() == ("no_answer", "host_offline")
    assert write.ending() == MAY_HAVE_RUN

    start_agent(rig, clock_ahead_minutes=-7)
    rig.recovered()
    assert write.runs == 1
    assert on_the_agents_trail(rig, "held_write")[0] == "started"
    boxes = {box["serial"]: box for box in rig.client.call("list_devices")["data"]["devices"]}
    assert "human:" in str(boxes["crashed"])

    check_calls_work(rig, clock_ahead_minutes=-7)

    rig.agent.kill()
    rig.agent.wait()
    start_agent(rig, clock_ahead_minutes=9)
    rig.recovered()
    check_calls_work(rig, clock_ahead_minutes=9)

    # The other tests share this lab, and expect a true clock.
    rig.agent.kill()
    rig.agent.wait()
    rig.agent = rig.site.agent(rig.config)


def test_the_relay(rig):
    runs = rig.folder / "relay-killed"
    serve = [BIN / "labhand", "serve", "--stdio", "--config", rig.site.lab.relay_config]
    with subprocess.Popen(serve, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as relay:
        relay.stdin.write(call_body("held_write", {"path": str(runs)})[0] + b"\n")
        relay.stdin.flush()
        wait_for(runs.exists, "the write to begin")
        relay.kill()
    runs.with_suffix(".go").touch()

    # Another relay has served all along, and `labhand audit` starts one on the killed one's trail.
    wait_for(lambda: on_the_agents_trail(rig, "held_write")[0] == "answered", "the write's end")
    (entry,) = rig.site.recorded(arguments=runs.name, outcome="answered")
    assert entry["recorded_by"] == ["relay", "agent"]
    assert runs.read_text() == "run\n"


def test_an_agent_started_on_demand_stays_for_a_person_on_a_console(tmp_path):
    with FakeBoard(countdown_s=0.02, booted=True) as board:
        config = tmp_path / "agent.toml"
        config.write_text(f'[adb]\nenabled = false\n[consoles.com0]\nport = "{board.port}"\n')
        program = [BIN / "labhand-agent", "run", "--until-idle", "--config", config]
        log = tmp_path / "agent.log"
        with background(program, log) as agent, ExitStack() as stack:
            wait_for(lambda: "is ready" in log.read_text(), "the agent")
            person = stack.enter_context(Terminal.opening(tmp_path / "agent.state/run/com0"))

            def board_answers(sum_, total):
                person.type(f"echo $(({sum_}))\r")
                wait_for(lambda: total in person.screen, "the board's answer")

            board_answers("700+77", "777")
            run("labhand-agent", "call", "console_status", "console=com0", "--config", config)
            board_answers("800+88", "888")
            assert agent.poll() is None
            stack.close()
            assert agent.wait(PATIENCE_S) == 0

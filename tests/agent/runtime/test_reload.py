"""Reloading, and living under a supervisor."""

import json
import os
import shutil
import signal
import socket
from pathlib import Path

import pytest

from support.consoles import Terminal
from support.installs import agent_pid, serial_port
from support.lab import write_agent_config
from support.processes import BIN, PATIENCE_S, agent_process, background, run, wait_for

EXAMPLE = Path(__file__).parents[3] / "docs/examples/plugins/app_running.py"
QUESTION = {"device": "healthy", "package": "com.example.tv"}
GRANT = '[[grants]]\nactions = ["mark"]\nwho = ["human:*"]\nunattended = true\n'


def reload(lab, exit_code=0):
    done = run("labhand-agent", "reload", "--config", lab.config, "--json")
    assert done.returncode == exit_code, done.stdout + done.stderr
    return json.loads(done.stdout)


def hang_up(lab):
    os.kill(agent_pid(lab.config.parent / "state"), signal.SIGHUP)


def rewrite(lab, tables):
    write_agent_config(lab.config.parent, lab.adb.address, tables)


@pytest.mark.parametrize(("how", "legacy"), [(reload, False), (hang_up, True)])
def test_a_plugin_comes_changes_and_goes_with_no_restart_or_dropped_console(start_lab, how, legacy):
    with serial_port() as (port, board):
        lab = start_lab(config=f'[consoles.com0]\nport = "{port}"', legacy=legacy)
        state, plugin = lab.config.parent / "state", lab.config.parent / "plugins" / EXAMPLE.name
        pid = agent_pid(state)
        with Terminal.opening(state / "run/com0") as person:
            lab.tools_changed.clear()
            shutil.copy(EXAMPLE, plugin)
            how(lab)
            assert lab.tools_changed.wait(PATIENCE_S)
            assert lab.tools()["app_running"].description.startswith("Cannot prove: That the app")
            assert "is running" in lab.call("app_running", **QUESTION)["summary"]

            plugin.write_text(EXAMPLE.read_text().replace('"is running"', '"is up"'))
            how(lab)
            wait_for(lambda: "is up" in lab.call("app_running", **QUESTION)["summary"], "the edit")

            plugin.unlink()
            how(lab)
            wait_for(lambda: "app_running" not in lab.tools(), "the tool to go")
            os.write(board, b"still here")
            person.sees("still here")
        assert agent_pid(state) == pid


def test_devices_consoles_and_grants_are_applied_and_a_bad_config_is_not(start_lab):
    lab = start_lab(plugins=["probes"])
    assert not {"mark", "console_status"} & lab.tools().keys()
    with serial_port() as (port, _):
        rewrite(lab, f'{GRANT}[devices.healthy]\nalias = "den"\n[consoles.com0]\nport = "{port}"')
        reload(lab)
        wait_for(lambda: lab.call("mark", device="den")["outcome"] == "answered", "the grant")
        assert lab.call("console_status", console="com0")["data"]["human_attached"] is False

        rewrite(lab, 'group = "root"')
        hang_up(lab)
        log = lab.config.parent / "state/agent.log"
        wait_for(lambda: "A reload cannot change `group`" in log.read_text(), "the complaint")
        assert lab.call("mark", device="den")["outcome"] == "answered"

        rewrite(lab, "[devices.healthy]\nalais = 'den'")
        said = run("labhand-agent", "reload", "--config", lab.config)
        assert (said.returncode, "Did you mean alias?" in said.stderr) == (2, True)
        hang_up(lab)
        wait_for(lambda: "Did you mean alias?" in log.read_text(), "the complaint")
        assert lab.call("mark", device="den")["outcome"] == "answered"

    rewrite(lab, "")
    reload(lab)
    assert lab.call("mark", device="healthy")["error"]["code"] == "not_granted"
    assert lab.call("device_info", device="den")["error"]["code"] == "unknown_device"


def test_broken_plugins_are_reported_and_skipped(start_lab):
    lab = start_lab("empty")
    sound = EXAMPLE.read_text()
    plugins = {
        "a_syntax.py": ("def", "SyntaxError"),
        "b_imports.py": ("\nimport no_such_library", "line 2, did not load: ModuleNotFoundError"),
        "c_exits.py": ("raise SystemExit(3)", "SystemExit"),
        "d_taken.py": (sound.replace("app_running", "app_info"), "already a command"),
        "e_sync.py": (sound.replace("async ", "").replace("await ", ""), "an async function"),
    }
    for name, (code, _) in (
        plugins | {"f_sound.py": (sound, ""), "_draft.py": ("def", "")}
    ).items():
        (lab.config.parent / "plugins" / name).write_text(code)

    data = reload(lab)["data"]
    reasons = {w["name"]: w["reason"] for w in data["withheld"] if w["status"] == "broken"}
    assert reasons.keys() == plugins.keys()
    for name, (_, words) in plugins.items():
        assert words in reasons[name]
    assert {"app_running", "app_info"} <= set(data["commands"])
    wait_for(lambda: "no_such_library" in json.dumps(lab.call("describe_host")), "the relay")


@pytest.fixture
def config(tmp_path):
    (tmp_path / "agent.toml").write_text('state_dir = "state"\n[adb]\nenabled = false\n')
    return tmp_path / "agent.toml"


def test_an_entry_point_adds_a_command_which_is_unavailable_without_adb(config, tmp_path):
    shutil.copy(EXAMPLE, tmp_path / "team_commands.py")
    (package := tmp_path / "team-1.dist-info").mkdir()
    (package / "METADATA").write_text("Name: team\nVersion: 1\n")
    (package / "entry_points.txt").write_text("[labhand.commands]\nteam = team_commands\n")
    installed = os.environ | {"PYTHONPATH": str(tmp_path)}
    done = run("labhand-agent", "capabilities", "--config", config, "--json", env=installed)
    (ours,) = (w for w in json.loads(done.stdout)["withheld"] if w["name"] == "app_running")
    assert (ours["status"], "adb is turned off" in ours["reason"]) == ("unavailable", True)


def test_a_second_agent_is_refused_and_a_killed_one_leaves_no_lock(config):
    assert "No agent runs" in run("labhand-agent", "reload", "--config", config).stderr
    with agent_process(config) as first:
        second = run("labhand-agent", "run", "--config", config)
        assert (second.returncode, f"(process {first.pid})" in second.stderr) == (2, True)
        assert run("labhand-agent", "reload", "--config", config).returncode == 0
        first.kill()
    with agent_process(config):
        assert run("labhand-agent", "reload", "--config", config).returncode == 0


def test_systemd_hears_ready_and_then_a_heartbeat(config, tmp_path):
    name = f"labhand-test-{os.getpid()}"
    environment = os.environ | {"NOTIFY_SOCKET": f"@{name}", "WATCHDOG_USEC": "150000"}
    command = [BIN / "labhand-agent", "run", "--config", config]
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0{name}")
        systemd.settimeout(PATIENCE_S)
        with background(command, tmp_path / "log", env=environment):
            assert systemd.recv(64) == b"READY=1"
            assert "is ready" in (tmp_path / "log").read_text()
            assert [systemd.recv(64) for _ in range(3)] == [b"WATCHDOG=1"] * 3

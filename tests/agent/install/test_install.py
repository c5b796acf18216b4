"""Under a prefix, from source. tests/binary has what needs the binary: upgrades, and an account."""

import io
import json
import os
import shutil
import stat
import subprocess
import tarfile
import time
import tomllib

import pytest

from labhand.protocol.keys import SecretKey
from support.broker import BrokerLab
from support.installs import adb_key, enroll, labhand_agent, serial_port, snapshot, stopping
from support.processes import BIN, agent_process, background, run, wait_for

NO_ADB = "[adb]\nenabled = false\n"


@pytest.fixture(scope="module")
def broker_lab(tmp_path_factory):
    return BrokerLab(tmp_path_factory.mktemp("lab"))


@pytest.fixture(scope="module")
def bundle(broker_lab):
    return enroll(broker_lab, "pi")


class Prefix:
    def __init__(self, folder):
        self.root = folder / "a 100% prefix"
        self.config = self.root / "etc/labhand/agent.toml"
        self.state = self.root / "var/lib/labhand"
        self.seed = folder / "seed.toml"
        self.seed.write_text(NO_ADB)

    def install(self, *more, exit_code=0):
        return self._run("install", "--config", self.seed, *more, exit_code=exit_code)

    def uninstall(self, *more, exit_code=0):
        return self._run("uninstall", *more, exit_code=exit_code)

    def _run(self, *arguments, exit_code):
        done = labhand_agent(*arguments, "--prefix", self.root)
        assert done.returncode == exit_code, done.stderr
        return done.stderr if exit_code else done.stdout


@pytest.fixture
def prefix(tmp_path):
    made = Prefix(tmp_path)
    with stopping(made.state):
        yield made


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_a_bundle_becomes_an_install_and_a_second_run_changes_nothing(prefix, bundle):
    said = prefix.install("--bundle", bundle)
    assert f"labhand-agent' run --config '{prefix.config}'" in said

    config = tomllib.loads(prefix.config.read_text())
    assert (config["host"], config["state_dir"]) == ("pi", str(prefix.state))
    assert config.keys() >= {"broker", "signing", "adb", "plugin_dir"}
    assert [mode(key) for key in (prefix.config.parent / "keys").iterdir()] == [0o600] * 5
    assert mode(prefix.state) == 0o700
    version = subprocess.check_output([prefix.root / "usr/local/bin/labhand-agent", "--version"])
    assert version.startswith(b"labhand-agent ")

    before = snapshot(prefix.root)
    assert json.loads(prefix.install("--bundle", bundle, "--json"))["changes"] == []
    assert snapshot(prefix.root) == before


def test_a_dry_run_says_what_the_install_then_does(prefix, bundle):
    planned = json.loads(prefix.install("--bundle", bundle, "--dry-run", "--json"))["changes"]
    assert not prefix.root.exists()
    assert f"write {prefix.config}" in planned
    assert json.loads(prefix.install("--bundle", bundle, "--json"))["changes"] == planned


def test_the_unit_passes_systemds_own_check_and_leaves_room_for_the_sandbox(prefix):
    prefix.install()
    unit = prefix.root / "etc/systemd/system/labhand-agent.service"
    verified = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert (verified.returncode, verified.stderr) == (0, "")
    lines = [line for line in unit.read_text().splitlines() if not line.startswith("#")]
    assert {"Type=notify", "WatchdogSec=30", "User=labhand", "NoNewPrivileges=yes"} <= set(lines)
    in_the_way = "ProtectKernelT ProtectKernelL ProtectProc ProtectHost RestrictName PrivateDev"
    assert not [line for line in lines if line.startswith(tuple(in_the_way.split()))]


def test_the_unit_follows_a_workspace_that_is_added_to_the_config(prefix):
    prefix.install()
    workspace = prefix.root / "srv/work"
    prefix.config.write_text(f'{prefix.config.read_text()}[shell]\nworkspace = "{workspace}"\n')
    prefix.install()
    assert mode(workspace) == 0o700
    unit = prefix.root / "etc/systemd/system/labhand-agent.service"
    assert f' "-{workspace}"\n'.replace("%", "%%") in unit.read_text()


def test_a_first_config_keeps_its_workspace_but_not_its_state_folder(prefix):
    prefix.seed.write_text(f'"state_dir" = "old"\n{NO_ADB}[shell]\nworkspace = "work"\n')
    prefix.install()
    assert mode(prefix.config.parent / "work") == 0o700
    assert tomllib.loads(prefix.config.read_text())["state_dir"] == str(prefix.state)
    assert json.loads(prefix.install("--json"))["changes"] == []


def test_a_first_config_may_come_through_a_pipe(prefix):
    install = ["labhand-agent", "install", "--prefix", prefix.root, "--config", "/dev/stdin"]
    assert run(*install, input=f'{NO_ADB}[shell]\nworkspace = "work"\n').returncode == 0
    assert NO_ADB in prefix.config.read_text()
    assert (prefix.config.parent / "work").is_dir()


def test_an_invalid_first_config_is_named_and_leaves_nothing(prefix):
    prefix.seed.write_text("[adb]\nenabeld = false\n")
    assert f"{prefix.seed}: unknown key 'enabeld'" in prefix.install(exit_code=2)
    assert not prefix.root.exists()


def test_one_install_shuts_another_out_of_the_same_place(prefix, tmp_path):
    adb_key(tmp_path / "adbkey")
    os.mkfifo(slow_key := tmp_path / "slow")
    install = ["install", "--prefix", prefix.root, "--config", prefix.seed, "--adb-key", slow_key]
    with background([BIN / "labhand-agent", *install], tmp_path / "log") as first:
        with slow_key.open("wb") as pipe:  # It opens when the first install reads it.
            assert "Another install" in prefix.install(exit_code=2)
            assert "Another install" in prefix.uninstall(exit_code=2)
            assert mode(prefix.root / "opt/labhand/install.lock") == 0o600
            assert "would do" in prefix.install("--dry-run")
            assert labhand_agent("install", "--prefix", tmp_path / "elsewhere").returncode == 0
            pipe.write((tmp_path / "adbkey").read_bytes())
        assert first.wait() == 0
    assert "Nothing was changed" in prefix.install()


def test_a_user_install_stays_in_the_home_folder(tmp_path):
    # With no systemctl on the path, this cannot reach a developer's own session.
    environment = {"HOME": str(tmp_path), "PATH": ""}
    assert run("labhand-agent", "install", "--user", env=environment).returncode == 0
    assert (tmp_path / ".config/labhand/agent.toml").exists()
    assert os.access(tmp_path / ".local/bin/labhand-agent", os.X_OK)
    unit = tmp_path / ".config/systemd/user/labhand-agent.service"
    assert "User=" not in unit.read_text()
    verified = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert (verified.returncode, verified.stderr) == (0, "")

    assert run("labhand-agent", "uninstall", "--user", "--purge", env=environment).returncode == 0
    assert [path for path in tmp_path.rglob("*") if not path.is_dir()] == []


def test_a_newer_bundle_renews_the_keys_and_keeps_edits_and_state(prefix, broker_lab):
    prefix.install("--bundle", enroll(broker_lab, "renewed"))
    edited = prefix.config.read_bytes() + b'\r\n# Mine.\r\n[devices.den]\r\nalias = "tv"\r\n'
    prefix.config.write_bytes(b"\xef\xbb\xbf" + edited)
    (prefix.state / "mine").write_text("kept")
    certificate = prefix.config.parent / "keys/tls.crt"
    old = certificate.read_text()

    assert "try out the agent" in prefix.install("--bundle", enroll(broker_lab, "renewed"))
    assert certificate.read_text() != old
    assert prefix.config.read_bytes()[3:] == edited
    assert (prefix.state / "mine").read_text() == "kept"
    assert not (prefix.root / "run/labhand/agent.sock").exists()


def test_an_old_bundle_undoes_neither_a_rotation_nor_a_renewal(prefix, broker_lab, tmp_path):
    old = shutil.copy(enroll(broker_lab, "rotated"), tmp_path / "old.tar.gz")
    made = int(time.time())
    prefix.install("--bundle", old)
    relay_keys = prefix.config.with_name("keys") / "relays.pub"
    relay_keys.write_text(rotated := SecretKey.generate().public.to_text())
    assert "already installed" in prefix.install("--bundle", old)
    assert relay_keys.read_text() == rotated

    wait_for(lambda: int(time.time()) > made, "a certificate's date to differ")
    prefix.install("--bundle", enroll(broker_lab, "rotated"))
    assert "older than the installed keys" in prefix.install("--bundle", old, exit_code=2)
    assert "tls.crt" in prefix.install("--bundle", old, "--force", "--dry-run")


def test_a_host_can_be_enrolled_later_but_not_as_another(prefix, broker_lab, bundle):
    prefix.install()
    unenrolled = prefix.config.read_text()
    prefix.install("--bundle", bundle)
    assert unenrolled in prefix.config.read_text()
    assert tomllib.loads(prefix.config.read_text())["host"] == "pi"

    before = snapshot(prefix.root)
    said = prefix.install("--bundle", enroll(broker_lab, "other"), exit_code=2)
    assert "that of pi, and the bundle is for other" in said
    assert snapshot(prefix.root) == before


def repacked(bundle, path, changed):
    """The bundle with files replaced, added or, for None, left out."""
    with tarfile.open(bundle) as old:
        files = {entry.name: old.extractfile(entry).read() for entry in old} | changed
    with tarfile.open(path, "w:gz") as new:
        for name, content in files.items():
            if content is not None:
                entry = tarfile.TarInfo(name)
                entry.size = len(content)
                new.addfile(entry, io.BytesIO(content))
    return path


def test_keys_that_do_not_work_are_rolled_back_under_a_running_agent(prefix, bundle, tmp_path):
    prefix.install("--bundle", bundle)
    key = prefix.config.parent / "keys/tls.key"
    good = key.read_bytes()
    with agent_process(prefix.config):
        bad = repacked(bundle, tmp_path / "bad.tar.gz", {"pi/keys/tls.key": b"rubbish"})
        said = prefix.install("--bundle", bad, exit_code=1)
    assert "Cannot load the broker's certificates" in said
    assert "The old agent runs again." in said
    assert (key.read_bytes(), mode(key)) == (good, 0o600)
    assert labhand_agent("reload", "--config", prefix.config).returncode == 0


@pytest.mark.parametrize(
    ("changed", "complaint"),
    [
        ({"pi/FORMAT": b"2\n"}, "from a newer labhand"),
        ({"pi/keys/signing.key": None}, "not a whole bundle"),
        ({"pi/agent.toml": b"host = 3\nbroker = 1\nsigning = 2"}, "not a whole bundle"),
        ({"pi/keys/big": bytes(2_000_000)}, "not a whole bundle"),
    ],
)
def test_a_bad_bundle_changes_nothing(prefix, bundle, tmp_path, changed, complaint):
    bad = repacked(bundle, tmp_path / "bad.tar.gz", changed)
    assert complaint in prefix.install("--bundle", bad, exit_code=2)
    assert not prefix.root.exists()


def test_a_bundle_that_was_cut_short_or_is_missing_is_named(prefix, bundle, tmp_path):
    cut = tmp_path / "cut.tar.gz"
    assert f"Cannot read {cut}" in prefix.install("--bundle", cut, exit_code=2)
    cut.write_bytes(bundle.read_bytes()[:900])
    assert f"{cut} is not a whole bundle" in prefix.install("--bundle", cut, exit_code=2)


def test_no_name_in_a_bundle_places_a_file(prefix, bundle, tmp_path):
    stray = {"pi/keys/../../stray": b"x", "pi/plugins/stray.py": b"x"}
    prefix.install("--bundle", repacked(bundle, tmp_path / "odd.tar.gz", stray))
    assert not list(tmp_path.rglob("stray*"))


def test_an_adb_key_is_adopted_once_and_its_public_half_is_refused(prefix, tmp_path):
    (tmp_path / "adbkey.pub").write_text("QAAAAJ ann@desk")
    assert "the private one" in prefix.install("--adb-key", tmp_path / "adbkey.pub", exit_code=2)

    adb_key(tmp_path / "adbkey")
    prefix.install("--adb-key", tmp_path / "adbkey")
    (adopted,) = prefix.state.iterdir()
    assert (adopted.read_text(), mode(adopted)) == ((tmp_path / "adbkey").read_text(), 0o600)
    assert "Nothing was changed" in prefix.install("--adb-key", tmp_path / "adbkey")


def test_nobody_is_thrown_off_a_console_unless_forced(prefix, bundle):
    with serial_port() as (port, _):
        prefix.seed.write_text(f'{NO_ADB}[consoles.com0]\nport = "{port}"\n')
        prefix.install()
        with agent_process(prefix.config) as agent:
            person = os.open(prefix.root / "run/labhand/com0", os.O_RDWR | os.O_NOCTTY)
            assert "Nothing was changed" in prefix.install()
            assert "attached to com0" in prefix.install("--bundle", bundle, exit_code=2)
            assert "attached to com0" in prefix.uninstall(exit_code=2)
            assert agent.poll() is None
            assert not (prefix.config.parent / "keys").exists()

            assert "installed and running" in prefix.install("--bundle", bundle, "--force")
            assert agent.wait(10) == 0
            os.close(person)


def test_uninstall_stops_the_agent_and_keeps_the_data_unless_told(prefix, bundle):
    assert "Nothing is installed" in prefix.uninstall(exit_code=2)
    assert not prefix.root.exists()
    prefix.install("--bundle", bundle)
    with agent_process(prefix.config) as agent:
        assert "stop the agent" in prefix.uninstall("--dry-run")
        assert agent.poll() is None
        assert "--purge deletes them" in prefix.uninstall()
        assert agent.wait(10) == 0
    assert not (prefix.root / "opt/labhand").exists()
    assert not os.path.lexists(prefix.root / "usr/local/bin/labhand-agent")
    assert (prefix.config.parent / "keys/signing.key").exists()

    prefix.config.with_suffix(".log").unlink()
    prefix.uninstall("--purge")
    assert [path for path in prefix.root.rglob("*") if not path.is_dir()] == []

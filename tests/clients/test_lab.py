"""The Python client, the pytest fixture, and the examples of both."""

import random
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from labhand.clients import Lab, SetupError
from support.processes import free_port, run, wait_for
from support.site import running_site

EXAMPLES = Path(__file__).parents[2] / "docs/examples"
GRANT = '[[grants]]\nactions = ["mark"]\nwho = ["human:*"]\n'


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with running_site(tmp_path_factory.mktemp("site")) as site:
        site.config = site.lab.enroll("pi", site.adb.address, GRANT, plugins=["probes"])
        site.agent(site.config)
        token = site.lab.labhand("token", "create", "human:ann")
        site.ways = {
            "agent": {"agent_config": site.config},
            "broker": {"config": str(site.lab.relay_config)},
            "url": {"url": site.http_relay(), "token": token},
        }
        with Lab(**site.ways["url"]) as lab:
            wait_for(lambda: "mark" in lab.tools(), "the host")
        yield site


@pytest.mark.parametrize("way", ["agent", "broker", "url"])
def test_every_way_in_gives_the_same_results(site, way):
    with Lab(**site.ways[way]) as lab:
        assert lab.tools()["device_info"].startswith("Cannot prove:")
        info = lab.call("device_info", device="healthy")
        assert (info.outcome, info.data["sdk"], info.source.host) == ("answered", 34, "pi")
        silent = lab.call("device_info", device="offline")
        assert (silent.outcome, silent.data) == ("no_answer", None)
        assert lab.call("device_inf").error.next_step.startswith("Did you mean device_info")
        assert lab.call("mark", device="healthy").error.code == "needs_confirmation"

        (picture,) = lab.call("picture", size=2_000_000).attachments
        assert picture.content == random.Random(2_000_000).randbytes(2_000_000)
        (text,) = lab.call("cat", device="healthy", path="/proc/uptime").attachments
        assert (text.name, text.content.count(b"\n")) == ("stdout", 1)


@pytest.mark.parametrize("way", ["agent", "url"])
def test_only_true_confirms_a_write(site, way):
    answers, asked = [True, "no", False], []

    def confirm(question):
        asked.append(question)
        return answers.pop()

    site.adb.calls.clear()
    with Lab(**site.ways[way], confirm=confirm) as lab:
        outcomes = [lab.call("mark", device="healthy", text="hello").outcome for _ in range(3)]
    assert outcomes == ["refused", "refused", "answered"]
    assert "hello" in asked[0]
    assert site.runs_of("echo") == ["healthy"]


def test_a_fault_in_the_relay_is_a_result(site):
    with Lab(**site.ways["broker"], confirm=lambda _: 1 / 0) as lab:
        result = lab.call("mark", device="healthy")
    assert (result.outcome, "ZeroDivisionError" in result.summary) == ("failed", True)


@pytest.mark.parametrize("way", ["agent", "url"])
def test_the_callers_own_exception_comes_out_as_it_is(site, way):
    with pytest.raises(KeyError), Lab(**site.ways[way]) as lab:
        raise KeyError
    with pytest.raises(RuntimeError, match="inside its `with` block"):
        lab.call("list_hosts")


def test_a_lab_that_cannot_be_reached_is_one_clear_error(site, tmp_path):
    url = site.ways["url"]["url"]
    for wrong, cause in (
        ({"url": url}, "needs a token"),
        ({"url": url, "token": "made-up"}, "does not accept the token"),
        ({"url": f"http://127.0.0.1:{free_port()}/mcp"}, "Check that it runs"),
        ({"url": "not a url"}, "ends in /mcp"),
        ({"config": tmp_path / "missing.toml"}, "missing.toml"),
    ):
        with pytest.raises(SetupError, match=f"^Cannot .*{cause}"), Lab(**wrong):
            pass
    with pytest.raises(ValueError, match="not both"):
        Lab(url=url, config="relay.toml")


def test_a_relay_that_goes_away_is_no_answer(site):
    with Lab(**site.ways["url"] | {"url": site.http_relay()}) as lab:
        site.relay.kill()
        site.relay.wait()
        assert lab.call("list_hosts").error.code == "relay_unreachable"
        assert lab.call("mark", device="healthy").error.code == "may_have_run"


def test_the_example_script(site):
    done = run("python", EXAMPLES / "app_versions.py", "com.example.tv", site.config)
    versions = dict(line.split(": ") for line in done.stdout.splitlines())
    assert versions["pi/healthy"][0].isdigit()
    assert versions["pi/not-installed"] == "not installed"
    assert versions["pi/offline"] == "unknown (device_offline)"


USERS_TESTS = """
import pytest

pytestmark = pytest.mark.labhand(scenario="den.toml")

@pytest.mark.labhand(grants=["reboot_device"], config='[devices.den]\\nalias = "tv"')
def test_options(labhand_lab):
    assert labhand_lab.call("device_info", device="tv").data["sdk"] == 29
    assert "reboot_device" in labhand_lab.tools()

@pytest.mark.labhand(plugin_dir="plugins")
def test_broken(labhand_lab):
    pass
"""


def test_the_example_tests_and_the_fixtures_options(tmp_path):
    (tmp_path / "test_mine.py").write_text(USERS_TESTS)
    (tmp_path / "den.toml").write_text("format = 1\n[boxes.den]\nsdk = 29\n")
    (tmp_path / "plugins").mkdir()
    (tmp_path / "plugins/typo.py").write_text("def")
    (tmp_path / "pytest.ini").write_text("[pytest]\naddopts = --strict-markers\n")
    shutil.copytree(EXAMPLES, tmp_path / "examples")
    said = run("pytest", "-q", cwd=tmp_path).stdout
    assert "3 passed, 1 error" in said
    assert "The plug-in typo.py did not load: SyntaxError" in said


def test_pytest_loads_nothing_heavy_for_the_fixture():
    code = "import sys, labhand.clients.pytest_plugin; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-P", "-c", code], text=True).split()
    ours = {name for name in loaded if name.startswith(("labhand", "mcp", "msgspec", "anyio"))}
    assert ours == {"labhand", "labhand.clients", "labhand.clients.pytest_plugin"}

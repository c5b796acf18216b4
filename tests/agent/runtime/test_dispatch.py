import base64
import getpass
import random

import pytest

from support.lab import running_lab
from support.processes import wait_for

GRANTS = f"""
[devices.healthy]
alias = "den"

[[grants]]
actions = ["mar*"]
who = ["human:{getpass.getuser()}"]
devices = ["den"]
unattended = true

[[grants]]
actions = ["mark"]
who = ["human:*"]
devices = ["crashed"]

[[grants]]
actions = ["mark"]
who = ["human:somebody-else", "service:ci"]
unattended = true
"""


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with running_lab(tmp_path_factory.mktemp("lab"), config=GRANTS, plugins=["probes"]) as lab:
        yield lab


@pytest.mark.parametrize(
    ("tool", "arguments", "code", "words"),
    [
        ("app_info", {"device": "den"}, "bad_argument", "needs the argument 'package'"),
        ("app_info", {"package": "a.b"}, "bad_argument", "needs the argument 'device'"),
        ("app_info", {"device": "den", "package": 5}, "bad_argument", "'package' is wrong"),
        ("app_info", {"device": ["den"], "package": "a.b"}, "bad_argument", "must be text"),
        ("app_info", {"device": "den", "pakage": "a.b"}, "unknown_argument", "mean package?"),
        ("app_info", {"device": "healty", "package": "a.b"}, "unknown_device", "mean healthy?"),
        ("app_info", {"device": "den", "host": "x", "package": "a.b"}, "unknown_host", "bench"),
        ("app_logs", {"device": "den", "package": "a.b", "level": "x"}, "bad_argument", "warning"),
        ("app_logs", {"device": "den", "package": "a.b", "limit": 10**30}, "bad_argument", ""),
        ("app_inf", {}, "unknown_command", "mean app_info"),
        ("agent.connect", {"address": "192.0.2.7"}, "unknown_command", "no tool"),
        ("list_devices", {"colour": "red"}, "unknown_argument", "'colour'"),
        ("mark", {"device": "disabled"}, "not_granted", 'devices = ["disabled"]'),
        ("mark", {"device": "crashed"}, "needs_confirmation", "unattended = true"),
    ],
)
def test_a_bad_call_is_refused_with_its_cause_and_sends_nothing(lab, tool, arguments, code, words):
    result = lab.call(tool, **arguments)
    assert (result["outcome"], result["error"]["code"]) == ("refused", code)
    assert result["summary"].startswith("Refused, nothing was sent to the device: ")
    assert words in f"{result['summary']} {result['error']['next_step']}"
    assert result["source"]["ran"] == []


def test_null_counts_as_left_out(lab):
    result = lab.call("app_logs", device="den", package="com.example.tv", level=None, host=None)
    assert result["outcome"] == "answered"


def test_a_grant_by_alias_lets_the_write_run(lab):
    assert lab.call("mark", device="healthy")["source"]["ran"] == ["echo marked"]
    assert lab.tools()["mark"].annotations.read_only_hint is False


def test_a_write_whose_answer_is_lost_may_have_run(lab):
    with lab.adb.respond("healthy", ["echo"], drop=True):
        result = lab.call("mark", device="den")
    assert (result["outcome"], result["error"]["code"]) == ("no_answer", "may_have_run")


def test_a_write_with_no_grant_is_not_a_tool_and_the_host_shows_the_grant_to_paste(start_lab):
    lab = start_lab(plugins=["probes"])
    assert "mark" not in lab.tools()
    assert lab.call("mark", device="healthy")["error"]["code"] == "not_granted"
    withheld = {row["name"]: row for row in lab.call("describe_host")["data"]["withheld"]}
    assert withheld["mark"]["status"] == "ungranted"

    granted = start_lab(
        config=withheld["mark"]["grant"] + "\nunattended = true", plugins=["probes"]
    )
    assert granted.call("mark", device="healthy")["outcome"] == "answered"


def test_a_fault_in_a_command_is_an_outcome(lab):
    result = lab.call("faulty")
    assert (result["outcome"], result["error"]["code"]) == ("failed", "internal_error")


def test_an_image_attachment_is_an_mcp_image(lab):
    image = lab.start_call("picture", {"size": 500_000}).result().content[1]
    assert image.mime_type == "image/png"
    assert base64.b64decode(image.data) == random.Random(500_000).randbytes(500_000)


def test_an_answer_past_the_size_limit_says_so(lab):
    assert lab.call("picture", size=40_000_000)["error"]["code"] == "unsendable_answer"


def test_progress_reaches_the_client(lab):
    heard = []

    async def on_progress(*progress):
        heard.append(progress)

    call = lab.start_call("wait", {}, progress_callback=on_progress)
    assert wait_for(lambda: heard) == [(1, 2, "half way")]
    call.cancel()

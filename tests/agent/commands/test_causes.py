"""diagnose_launch on every cause, in an old Android's formats and a new one's."""

import json
from functools import partial

import pytest

APP = "com.example.tv"
CALLER = "com.example.launcher"
LINK = "exampletv://watch/42"
WEB_LINK = "https://tv.example.com/watch/42"

pytestmark = pytest.mark.parametrize("age", ["old", "new"])


def diagnose(lab, box, age, uri=LINK):
    return lab.call("diagnose_launch", device=f"{box}-{age}", package=APP, uri=uri)


@pytest.mark.parametrize(
    ("box", "cause", "said", "quoted"),
    [
        (
            "not-installed",
            "not_installed",
            "Similar packages: com.example.tvguide",
            "Unable to find",
        ),
        ("disabled", "disabled", "disabled by the user", "enabled=3"),
        ("no-handler", "no_handler", "the app accepts /live/, the link has /42", "PREFIX: /live/"),
        ("other-app", "other_app_handles", "com.example.player", "resolve-activity"),
        ("caller-failed", "caller_failed", CALLER, "OldActivity"),
        ("not-exported", "not_exported", "not exported", "not exported from uid"),
        ("permission-denied", "permission_denied", "lacks com.example.tv.permission", "requires"),
        ("not-visible", "not_visible", CALLER, "BLOCKED"),
        ("crashed", "crashed", "UnsupportedSchemeException", "FATAL EXCEPTION"),
        ("native-crash", "crashed", "SIGSEGV", ">>> com.example.tv <<<"),
        ("rolled-out", "crashed", "OutOfMemoryError", "data_app_crash"),
        ("anr", "anr", "Input dispatching timed out", "ANR in"),
        ("low-memory", "killed_for_memory", "for memory", "lowmemorykiller"),
        ("storage-full", "storage_full", "3 MB free", "ENOSPC"),
        ("asleep", "asleep", "asleep", "mWakefulness=Asleep"),
        ("healthy", "undetermined", "is not blamed", "enabled=0"),
    ],
)
def test_each_cause_is_told_apart(causes, age, box, cause, said, quoted):
    result = diagnose(causes, box, age)
    assert (result["data"]["cause"], result["data"]["not_checked"]) == (cause, [])
    assert said in result["summary"]
    assert any(quoted in line for line in result["data"]["evidence"])
    assert len(json.dumps(result)) < 8000
    assert "s3cr3t" not in json.dumps(result)


@pytest.mark.parametrize(
    ("box", "detail"),
    [
        ("crashed", "android.media.UnsupportedSchemeException"),
        ("native-crash", "signal 11 (SIGSEGV)"),
        ("rolled-out", "java.lang.OutOfMemoryError"),
        ("anr", "Input dispatching timed out"),
        ("low-memory", None),
        ("other-app", "com.example.player"),
        ("permission-denied", "it lacks com.example.tv.permission.WATCH"),
    ],
)
def test_one_fault_has_one_detail_on_any_android_so_a_fleet_groups_by_it(causes, age, box, detail):
    assert diagnose(causes, box, age)["data"]["detail"] == detail


def test_from_android_12_the_dump_alone_shows_an_unverified_link(causes, age):
    with causes.adb.respond(f"unverified-link-{age}", ["cmd", "package"], drop=True):
        data = diagnose(causes, "unverified-link", age, WEB_LINK)["data"]
    assert data["cause"] == {"old": "undetermined", "new": "unverified_link"}[age]


def test_an_unverified_link(causes, age):
    data = diagnose(causes, "unverified-link", age, WEB_LINK)["data"]
    assert data["cause"] == "unverified_link"
    assert {"old": "undefined", "new": "tv.example.com: 1024"}[age] in data["evidence"][0]
    assert diagnose(causes, "unverified-link", age)["data"]["cause"] == "undetermined"


@pytest.mark.parametrize("uri", [WEB_LINK, None])
def test_a_healthy_box_is_not_blamed_for_any_way_in(causes, age, uri):
    assert diagnose(causes, "healthy", age, uri)["data"]["cause"] == "undetermined"


@pytest.mark.parametrize("box", ["disabled", "not-exported", "not-visible", "crashed"])
def test_it_finds_the_caller_and_reads_its_log(causes, age, box):
    data = diagnose(causes, box, age)["data"]
    assert data["caller"] == CALLER
    assert f"Selected {LINK}?token=***" in data["caller_log"][0]


def test_a_crash_that_has_left_the_log_and_is_old_is_not_blamed(causes, age):
    respond = partial(causes.adb.respond, f"rolled-out-{age}")
    years_later, log = b"4000000000 +0000\n", b"3999999000.000 1 1 I Tag: since then\n"
    with respond(["date"], stdout=years_later), respond(["logcat"], stdout=log):
        result = diagnose(causes, "rolled-out", age)
    assert result["data"]["cause"] == "undetermined"
    assert "older than the log" in result["summary"]

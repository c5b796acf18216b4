"""launch_history, app_crashes and device_logs."""

import json
from datetime import UTC, datetime, timedelta

import pytest

APP = "com.example.tv"
CALLER = "com.example.launcher"


def launches(lab, box, **arguments):
    return lab.call("launch_history", device=box, **arguments)


def test_an_old_box_logs_the_whole_link_but_no_result(causes):
    result = launches(causes, "crashed-old")
    (launch,) = result["data"]["launches"]
    assert (launch["caller"], launch["target"]) == (CALLER, f"{APP}/.WatchActivity")
    assert (launch["link"], launch["result"]) == ("exampletv://watch/42", "not_logged")
    assert any("logs no result" in limit for limit in result["cannot_prove"])


def test_a_new_box_logs_the_result_but_cuts_the_link(causes):
    result = launches(causes, "disabled-new", package=APP)
    (launch,) = result["data"]["launches"]
    assert (launch["result"], launch["result_code"], launch["target"]) == ("failed", -91, None)
    assert (launch["link"], launch["link_shortened"]) == ("exampletv://watch/...", True)
    assert any("scheme and host" in limit for limit in result["cannot_prove"])


@pytest.mark.parametrize("box", ["not-exported-old", "not-exported-new"])
def test_a_denied_start_is_one_failed_launch_whatever_its_result_code(causes, box):
    (launch,) = launches(causes, box)["data"]["launches"]
    assert (launch["result"], launch["failure"]) == ("failed", "the activity is not exported")


def test_only_a_first_frame_shows_that_a_launch_worked(lab):
    assert [row["result"] for row in launches(lab, "healthy")["data"]["launches"]] == ["displayed"]
    assert launches(lab, "healthy", package="com.example.tvguide")["data"]["launches"] == []


@pytest.mark.parametrize(
    ("box", "sources"),
    [("crashed-old", ["dropbox", "log"]), ("crashed-new", ["dropbox", "exit-info", "log"])],
)
def test_one_crash_in_several_places_counts_once_and_in_utc(causes, box, sources):
    (group,) = causes.call("app_crashes", device=box, package=APP)["data"]["groups"]
    assert (group["count"], group["sources"]) == (1, sources)
    assert group["root_cause"].startswith("android.media.UnsupportedSchemeException")
    assert "Startup.prepare" in group["frames"][0]


@pytest.mark.parametrize("box", ["crashed", "rolled-out"])
def test_times_are_utc_whatever_the_boxs_clock_and_zone(causes, box):
    answers = (causes.call("app_crashes", device=f"{box}-{age}") for age in ("old", "new"))
    old, new = (datetime.fromisoformat(each["data"]["groups"][0]["last"]) for each in answers)
    assert abs(old - new) < timedelta(seconds=5)
    assert timedelta(seconds=55) < datetime.now(UTC) - new < timedelta(hours=1)


def test_every_kind_of_ending_newest_first(causes):
    def kinds(**arguments):
        groups = causes.call("app_crashes", device="healthy-new", **arguments)["data"]["groups"]
        return [(group["kind"], group["in_background"]) for group in groups]

    recent = [("crash", True), ("low_memory", True), ("anr", True)]
    assert kinds(package=APP) == [*recent, ("crash", False)]
    assert kinds(package=APP, since="1d") == recent
    assert ("native_crash", True) in kinds()


def test_a_real_crash_loop_is_grouped(lab, captures):
    log = (captures / "logcat/fatal_exceptions.txt").read_bytes()
    with lab.adb.respond("chooser", ["logcat"], stdout=log):
        result = lab.call("app_crashes", device="chooser", package="com.example.controller")
    assert result["data"]["total"] == 14
    assert len(result["data"]["groups"]) < 14
    assert len(json.dumps(result)) < 8000


def test_a_source_that_fails_is_named_and_the_rest_count(lab):
    with lab.adb.respond("crashed", ["dumpsys", "dropbox"], stdout=b"Permission Denial: no\n"):
        data = lab.call("app_crashes", device="crashed", package=APP)["data"]
    assert (data["total"], data["not_checked"]) == (1, ["crash reports in dropbox"])


def test_device_logs_are_chosen_on_the_host(lab):
    everything = lab.call("device_logs", device="healthy")
    chosen = lab.call(
        "device_logs", device="healthy", level="error", tag="WifiVendorHal", since="1d"
    )
    assert chosen["source"]["ran"] == everything["source"]["ran"]
    assert chosen["data"]["total"] == 1 < everything["data"]["total"]
    assert "s3cr3t" not in json.dumps(everything)


def test_a_long_log_is_searched_to_its_end_and_a_pattern_is_only_text(lab):
    lines = [
        f"{1000 + number}.000 1000 5 5 I Tag: {'a' * 60} {number}\n" for number in range(20_000)
    ]
    with lab.adb.respond("healthy", ["logcat"], stdout="".join(lines).encode()):
        newest = lab.call("device_logs", device="healthy", limit=1)["data"]
        pattern = lab.call("device_logs", device="healthy", text="(a+)+b")["data"]
    assert (newest["total"], newest["lines"][0].split()[-1]) == (20_000, "19999")
    assert pattern["total"] == 0


def test_a_log_that_breaks_off_is_no_answer(lab):
    with lab.adb.respond("healthy", ["logcat"], stdout=b"1.000 1 1 I A: b\n" * 5000, drop=True):
        assert lab.call("device_logs", device="healthy")["outcome"] == "no_answer"

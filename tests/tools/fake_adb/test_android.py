import re
import shlex
import time

import pytest

VIEW = "-a android.intent.action.VIEW -d"
LINK, WEB_LINK = "exampletv://watch/42", "https://tv.example.com/watch/42"
WATCH = "com.example.tv/.WatchActivity"


@pytest.mark.parametrize(
    ("serial", "uri", "resolved"),
    [
        ("healthy", LINK, WATCH),
        ("healthy", WEB_LINK, WATCH),
        ("caller-failed", LINK, WATCH),
        ("crashed", LINK, WATCH),
        ("not-installed", LINK, "No activity found"),
        ("disabled", LINK, "No activity found"),
        ("no-handler", LINK, "No activity found"),
        ("other-app", LINK, "com.example.player/.OpenActivity"),
        ("chooser", LINK, "android/com.android.internal.app.ResolverActivity"),
        (
            "browser-stub",
            WEB_LINK,
            "com.google.android.tv.frameworkpackagestubs/.Stubs$BrowserStub",
        ),
    ],
)
def test_each_box_resolves_the_link_in_its_own_way(lab, serial, uri, resolved):
    done = lab.shell(serial, f"cmd package resolve-activity --components --user 0 {VIEW} {uri}")
    assert done == (f"{resolved}\n", "", 0)


def test_a_query_lists_the_best_first(lab):
    done = lab.shell("healthy", f"cmd package query-activities --brief {VIEW} {WEB_LINK}")
    assert done.stdout.splitlines()[:6] == [
        "2 activities found:",
        "  Activity #0:",
        "    priority=0 preferredOrder=0 match=0x508000 specificIndex=-1 isDefault=true",
        f"    {WATCH}",
        "  Activity #1:",
        "    priority=-1 preferredOrder=0 match=0x208000 specificIndex=-1 isDefault=true",
    ]


def test_the_app_has_only_a_tv_entry(lab):
    ask = "cmd package resolve-activity --components"
    assert lab.shell("healthy", f"{ask} com.example.tv").stdout == "No activity found\n"
    leanback = f"{ask} -c android.intent.category.LEANBACK_LAUNCHER com.example.tv"
    assert lab.shell("healthy", leanback).stdout == "com.example.tv/.MainActivity\n"


@pytest.mark.parametrize(
    ("rule", "uri", "accepted"),
    [
        ("paths = ['/only']", "x://any/other", True),
        ("", "X://h", False),
        ("hosts = ['*.a.com']", "x://B.A.com", True),
        ("hosts = ['*.a.com']", "x://a.com", False),
        ("hosts = ['h:443']", "x://h/", False),
        ("hosts = ['h:443']", "x://me@h:443/", True),
        ("hosts = ['h']\npaths = ['/a b']", "x://h/a%20b?q#f", True),
        ("hosts = ['h']\npath_patterns = ['.*\\.mp4']", "x://h/a.mp4", True),
        ("hosts = ['h']\npath_patterns = ['.*\\.mp4']", "x://h/a.b.mp4", False),
        ("types = ['video/*']", "x://h", False),
    ],
)
def test_matching_follows_android(serve, scenario, rule, uri, accepted):
    text = (
        "format = 1\nboxes.a.apps = ['app']\napps.app = {package = 'a.b', filters = ['f']}\n"
        f"[filters.f]\ncomponent = '.A'\nschemes = ['x']\n{rule}"
    )
    line = f"cmd package query-activities --components {VIEW} {shlex.quote(uri)}"
    output = serve(scenario(text)).shell("a", line).stdout
    assert output == ("a.b/.A\n" if accepted else "No activities found\n")


def test_list_packages(lab):
    assert lab.shell("disabled", "pm list packages -d").stdout == "package:com.example.tv\n"
    done = lab.shell("healthy", "cmd package list packages -3 -U --show-versioncode guide")
    assert done.stdout == "package:com.example.tvguide versionCode:140 uid:10044\n"
    assert lab.shell("chooser", "pm list packages -U").stdout == "Error: Unknown option: -U\n"


def test_dumpsys_package(lab):
    dump = lab.shell("disabled", "dumpsys package com.example.tv").stdout
    assert re.search(r"User 0: .* enabled=3", dump)
    assert dump.count("  Schemes:\n") == 2
    launcher = lab.shell("healthy", "dumpsys package com.example.launcher").stdout
    assert re.findall(r"versionName=(.*)", launcher) == ["2.8.1", "1.0.0"]
    assert lab.shell("healthy", "dumpsys package a.b").stdout == "Unable to find package: a.b\n"
    assert "Dexopt state:\n  Unable" in lab.shell("chooser", "dumpsys package a.b").stdout


def test_the_old_box_shows_filters_only_on_request(lab):
    assert b".WatchActivity\r\n" in lab.plain("legacy", "dumpsys package com.example.tv")
    assert b'Scheme: "exampletv"' in lab.plain("legacy", "dumpsys package -f com.example.tv")


@pytest.mark.parametrize(
    ("serial", "start"),
    [
        ("disabled", r"ActivityManager: START u0 .*dat=exampletv://watch/42 .* from uid \d+$"),
        ("crashed", r"ActivityTaskManager: START u0 .*dat=exampletv://watch/\.\.\. .* uid \d+$"),
        ("caller-failed", r"ActivityTaskManager: START u0 .* result code=-92$"),
    ],
)
def test_a_start_is_logged_in_each_version_s_words(lab, serial, start):
    assert re.search(start, lab.shell(serial, "logcat -d -b system").stdout, re.MULTILINE)


def test_a_failed_launch_is_logged_in_the_caller(lab):
    pid = lab.shell("caller-failed", "pidof com.example.launcher").stdout.strip()
    assert (
        "ActivityNotFoundException" in lab.shell("caller-failed", f"logcat -d --pid={pid}").stdout
    )
    assert lab.shell("caller-failed", "logcat -d --uid=10045") == ("", "", 0)


def test_a_crashed_app_has_no_process(lab):
    assert "Caused by: " in lab.shell("crashed", "logcat -d -b crash").stdout
    assert lab.shell("crashed", "pidof com.example.tv") == ("", "", 1)
    assert " com.example.tv\n" in lab.shell("healthy", "ps -A -o PID,NAME").stdout
    assert " com.example.tv\n" not in lab.shell("healthy", "ps").stdout


def test_logcat_options_arrive_with_their_versions(lab):
    assert lab.shell("not-installed", "logcat -d --uid=1000").exit_code == 1
    assert b"Invalid parameter" in lab.plain("legacy", "logcat -d -v epoch")
    assert b" I ExampleTv: " in lab.plain("legacy", "logcat -d -v threadtime -b main -b system")


def test_the_log_and_date_share_the_box_s_clock(serve, scenario):
    began = int(time.time())
    log = "[{ago = 100, tag = 'T', text = 'old'}, {ago = 10, tag = 'T', text = 'new'}]"
    box = serve(
        scenario(f"format = 1\n[boxes.a]\nutc_offset = '+05:30'\nclock_skew_s = -900\nlog = {log}")
    )
    now, zone = box.shell("a", "date '+%s %z'").stdout.split()
    assert began <= int(now) + 900 <= time.time()
    assert zone == "+0530"
    _, entry = box.shell("a", "logcat -v epoch,uid -t 1").stdout.splitlines()
    stamp, *rest = entry.split()
    assert began <= float(stamp) + 910 <= time.time()
    assert rest == ["1000", "612", "641", "I", "T", ":", "new"]
    local = time.strftime("%m-%d %H:%M:%S", time.gmtime(float(stamp) + 19_800))
    for since in (stamp, f"'{local}.000'"):
        _, entry = box.shell("a", f"logcat -v threadtime -t {since}").stdout.splitlines()
        assert entry.startswith(local)

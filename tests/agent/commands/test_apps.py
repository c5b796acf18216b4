"""device_info, list_apps, app_info and app_links."""

import json

import pytest

APP = "com.example.tv"
DUMP = ["dumpsys", "package"]


def pages(lab, tool, **arguments):
    results = [lab.call(tool, **arguments)]
    while cursor := results[-1].get("next_cursor"):
        results.append(lab.call(tool, **arguments, cursor=cursor))
    return results


@pytest.mark.parametrize(("box", "sdk"), [("healthy", 34), ("legacy", 22)])
def test_device_info(lab, box, sdk):
    data = lab.call("device_info", device=box)["data"]
    assert (data["model"], data["sdk"]) == ("Example TV Box", sdk)
    assert data["fingerprint"].startswith(f"Example/tvbox{sdk}/")


@pytest.mark.parametrize(
    ("tool", "arguments", "program"),
    [
        ("device_info", {}, ["getprop"]),
        ("list_apps", {}, ["cmd"]),
        ("app_info", {"package": APP}, DUMP),
        ("app_links", {"package": APP}, DUMP),
    ],
)
def test_one_query_answers_and_an_error_with_exit_0_does_not(lab, tool, arguments, program):
    assert len(lab.call(tool, device="healthy", **arguments)["source"]["ran"]) == 1
    for printed in (b"", b"Can't find service: package\n"):
        with lab.adb.respond("healthy", program, stdout=printed):
            result = lab.call(tool, device="healthy", **arguments)
        assert (result["outcome"], result["error"]["code"]) == ("failed", "unreadable")


@pytest.mark.parametrize("box", ["healthy", "chooser", "legacy"])
def test_list_apps_finds_part_of_a_name(lab, box):
    data = lab.call("list_apps", device=box, text="Example.TV")["data"]
    assert [app["package"] for app in data["apps"]] == [APP, "com.example.tvguide"]


def test_a_long_list_comes_whole_in_small_pages(lab):
    names = [f"com.example.app{number:03}" for number in range(400)]
    printed = "".join(f"package:{name} versionCode:1\n" for name in reversed(names))
    with lab.adb.respond("healthy", ["cmd", "package", "list"], stdout=printed.encode()):
        results = pages(lab, "list_apps", device="healthy")
    assert [app["package"] for result in results for app in result["data"]["apps"]] == names
    assert all(len(json.dumps(result)) < 8000 for result in results)


@pytest.mark.parametrize(
    ("box", "package", "expected"),
    [
        ("healthy", APP, (True, True, "4.2.0")),
        ("healthy", "com.example.launcher", (True, True, "2.8.1")),
        ("disabled", APP, (True, False, "4.2.0")),
        ("legacy", APP, (True, True, "4.2.0")),
        ("not-installed", APP, (False, False, None)),
        ("chooser", "com.example.absent", (False, False, None)),
        ("legacy", "com.example.absent", (False, False, None)),
    ],
)
def test_app_info(lab, box, package, expected):
    data = lab.call("app_info", device=box, package=package)["data"]
    assert (data["installed"], data["enabled"], data["version_name"]) == expected


def test_an_old_box_with_a_blank_dump_does_not_lose_an_app_that_it_lists(lab):
    with lab.adb.respond("legacy", DUMP):
        assert lab.call("app_info", device="legacy", package=APP)["outcome"] == "failed"


def test_app_links_come_from_every_section_and_only_from_activities(lab):
    filters = lab.call("app_links", device="healthy", package=APP)["data"]["filters"]
    assert sorted((f["activity"], f["schemes"], f["hosts"], f["paths"]) for f in filters) == [
        (".PlayerActivity", ["content", "file"], [], []),
        (".WatchActivity", ["exampletv"], ["watch"], ["PREFIX: /"]),
        (".WatchActivity", ["https"], ["tv.example.com"], ["PREFIX: /watch/"]),
    ]


def test_a_cursor_past_the_end_is_not_an_app_without_links(lab):
    result = lab.call("app_links", device="healthy", package=APP, cursor="99")
    assert result["error"]["code"] == "bad_cursor"


def test_a_dump_without_details_says_so(lab):
    result = lab.call("app_links", device="legacy", package=APP)
    assert "hosts and paths are unknown" in result["summary"]
    assert {found["hosts"] for found in result["data"]["filters"]} == {None}
    assert any("exampletv" in found["schemes"] for found in result["data"]["filters"])


@pytest.mark.parametrize(
    ("state", "enabled", "hindrance"),
    [
        ("enabled=0", True, None),
        ("hidden=true enabled=0", True, "hidden"),
        ("suspended=true enabled=1", True, "suspended"),
        ("enabled=2", False, "disabled"),
    ],
)
def test_app_links_and_app_info_agree_on_enabled(lab, state, enabled, hindrance):
    dump = f"Packages:\n  Package [{APP}] (1):\n    User 0: installed=true {state}\n"
    with lab.adb.respond("healthy", ["dumpsys", "package"], dump.encode()):
        links = lab.call("app_links", device="healthy", package=APP)["data"]
        info = lab.call("app_info", device="healthy", package=APP)["data"]
    assert (links["enabled"], info["enabled"], links["hindrance"]) == (enabled, enabled, hindrance)


def test_app_links_of_an_absent_app(lab):
    result = lab.call("app_links", device="not-installed", package=APP)
    assert result["data"]["installed"] is False
    assert "not installed" in result["summary"]


def test_a_huge_filter_comes_whole_in_small_pages(lab):
    hosts = [f"region{number}.tv.example.com" for number in range(500)]
    dump = (
        f"Activity Resolver Table:\n  Schemes:\n    https:\n      1a {APP}/.Link filter 2b\n"
        '        Scheme: "https"\n'
        + "".join(f'        Authority: "{host}": -1\n' for host in hosts)
        + f"Packages:\n  Package [{APP}] (3c):\n    User 0: installed=true enabled=0\n"
    )
    with lab.adb.respond("healthy", DUMP, stdout=dump.encode()):
        results = pages(lab, "app_links", device="healthy", package=APP)
    rows = [row for result in results for row in result["data"]["filters"]]
    assert [host for row in rows for host in row["hosts"]] == hosts
    assert all(len(json.dumps(result)) < 8000 for result in results)


def test_a_real_dump_that_stops_early_gives_its_links_but_no_state(lab, captures):
    dump = (captures / "dumpsys_package/expo_go_schemes.txt").read_bytes()
    with lab.adb.respond("healthy", DUMP, stdout=dump):
        links = lab.call("app_links", device="healthy", package="host.exp.exponent")
        info = lab.call("app_info", device="healthy", package="host.exp.exponent")
    assert (links["data"]["total"], links["data"]["installed"]) == (8, None)
    assert info["outcome"] == "failed"

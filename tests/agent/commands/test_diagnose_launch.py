import base64
import json

import pytest

APP = "com.example.tv"
LINK = "exampletv://watch/42"
WEB_LINK = "https://tv.example.com/watch/42"


def diagnose(lab, box, package=APP, **arguments):
    return lab.call("diagnose_launch", device=box, package=package, **arguments)


@pytest.mark.parametrize(
    ("box", "uri", "cause", "said", "quoted"),
    [
        ("not-installed", LINK, "not_installed", "not installed", "Unable to find package"),
        ("disabled", LINK, "disabled", "disabled by the user", "enabled=3"),
        ("no-handler", LINK, "no_handler", "No activity", "No activities found"),
        ("other-app", LINK, "other_app_handles", "com.example.player", "resolve-activity"),
        ("chooser", LINK, "other_app_handles", "is among the candidates", "com.example.store"),
        ("chooser", "exampletv://live", "other_app_handles", "is not among", "ResolverActivity"),
        ("browser-stub", WEB_LINK, "other_app_handles", "stub", "BrowserStub"),
        ("caller-failed", LINK, "caller_failed", "com.example.launcher", "LegacyPlayerActivity"),
        ("crashed", LINK, "crashed", "UnsupportedSchemeException", "FATAL EXCEPTION"),
        ("healthy", LINK, "undetermined", "does not show that it opens", "Displayed"),
        ("legacy", LINK, "undetermined", "Not checked", "Displayed"),
        ("legacy", "nobody://a/b", "no_handler", "the link has nobody:", "exampletv"),
    ],
)
def test_each_cause_is_told_apart(lab, box, uri, cause, said, quoted):
    result = diagnose(lab, box, uri=uri)
    assert result["data"]["cause"] == cause
    assert said in result["summary"]
    assert any(quoted in line for line in result["data"]["evidence"])
    assert len(json.dumps(result)) < 8000


@pytest.mark.parametrize(
    ("box", "cause"),
    [
        ("not-installed", "not_installed"),
        ("disabled", "disabled"),
        ("caller-failed", "caller_failed"),
        ("crashed", "crashed"),
        ("legacy", "undetermined"),
    ],
)
def test_without_a_link(lab, box, cause):
    assert diagnose(lab, box)["data"]["cause"] == cause


def test_a_tv_only_launcher_entry_counts(lab):
    result = diagnose(lab, "healthy")
    assert result["data"]["cause"] == "undetermined"
    assert f"{APP}/.MainActivity" in result["summary"]


def test_an_app_without_a_launcher_entry_is_not_called_missing(lab):
    result = diagnose(lab, "healthy", "com.google.android.tv.frameworkpackagestubs")
    assert result["data"]["cause"] == "no_handler"
    assert "neither a LEANBACK_LAUNCHER nor a LAUNCHER" in result["summary"]


def test_only_the_package_manager_can_call_an_app_missing(lab):
    with lab.adb.respond(
        "healthy", ["dumpsys", "package"], stdout=b"Can't find service: package\n"
    ):
        data = diagnose(lab, "healthy", uri=LINK)["data"]
    assert data["cause"] == "undetermined"
    assert data["not_checked"] == ["whether the app is installed and enabled"]


def test_it_answers_from_the_queries_that_came_back(lab):
    with lab.adb.respond("disabled", ["logcat"], drop=True):
        data = diagnose(lab, "disabled", uri=LINK)["data"]
    assert data["cause"] == "disabled"
    assert data["not_checked"] == ["crashes and failed launches in the log"]


def test_a_box_that_answers_nothing_gets_no_cause(lab):
    with lab.adb.respond("healthy", [], drop=True):
        result = diagnose(lab, "healthy", uri=LINK)
    assert result["outcome"] == "no_answer"
    assert "data" not in result


def test_raw_outputs_come_only_on_request_and_the_largest_is_cut(lab):
    asked = {"device": "healthy", "package": APP}
    assert len(lab.start_call("diagnose_launch", asked).result().content) == 1
    log = "".join(f"{n}.000 1000 5 5 I Tag: https://a/?token=s3cr3t&n={n}\n" for n in range(5000))
    with lab.adb.respond("healthy", ["logcat"], stdout=log.encode()):
        _, *parts = lab.start_call("diagnose_launch", asked | {"raw_kb": 50}).result().content
    files = {
        str(part.resource.uri): base64.b64decode(part.resource.blob).decode() for part in parts
    }
    (cut,) = [text for text in files.values() if "[earlier output left out]" in text]
    assert cut.endswith("token=***&n=4999\n")
    assert "s3cr3t" not in cut
    assert sum(map(len, files.values())) < 55_000

import pytest

LINK = "exampletv://watch/42"


@pytest.mark.parametrize(
    ("box", "uri", "opens", "packages"),
    [
        ("healthy", LINK, "app", {"com.example.tv"}),
        ("healthy", "nobody://a/b", "nothing", set()),
        ("chooser", LINK, "chooser", {"com.example.tv", "com.example.player", "com.example.store"}),
        (
            "browser-stub",
            "https://tv.example.com/watch/42",
            "stub",
            {"com.google.android.tv.frameworkpackagestubs"},
        ),
    ],
)
def test_where_a_link_goes(lab, box, uri, opens, packages):
    data = lab.call("resolve_link", device=box, uri=uri)["data"]
    assert data["opens"] == opens
    assert {handler["package"] for handler in data["handlers"]} == packages


def test_naming_the_activity_does_not_claim_that_the_title_shows(lab):
    result = lab.call("resolve_link", device="healthy", uri="https://tv.example.com/watch/42")
    assert result["data"]["chosen"] == {"package": "com.example.tv", "activity": ".WatchActivity"}
    assert "right title" in result["cannot_prove"][0]


def test_an_error_on_stderr_with_exit_0_is_quoted_and_is_no_answer_to_the_question(lab):
    with lab.adb.respond("healthy", ["cmd"], stderr=b"Error: unable to resolve Intent\n"):
        result = lab.call("resolve_link", device="healthy", uri="nobody://a/b")
    assert result["outcome"] == "failed"
    assert "unable to resolve Intent" in result["summary"]


def test_the_candidates_survive_a_failure_to_learn_the_pick(lab):
    with lab.adb.respond("healthy", ["cmd", "package", "resolve-activity"], exit_code=255):
        data = lab.call("resolve_link", device="healthy", uri=LINK)["data"]
    assert (data["opens"], len(data["handlers"])) == ("unknown", 1)


def test_an_old_box_cannot_be_asked(lab):
    result = lab.call("resolve_link", device="legacy", uri=LINK)
    assert result["error"]["code"] == "android_too_old"
    assert "API 22" in result["summary"]
    assert "app_links" in result["error"]["next_step"]

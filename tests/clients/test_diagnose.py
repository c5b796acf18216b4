import json

import pytest
from click.testing import CliRunner
from markdown_it import MarkdownIt

from labhand.clients.cli import program
from support.processes import run

APP = "com.example.tv"
LINK = "exampletv://watch/42"


@pytest.fixture
def diagnose(lab):
    def invoke(*words):
        words = map(str, ["diagnose", *words, "--agent-config", lab.config])
        return CliRunner().invoke(program, list(words), catch_exceptions=False)

    return invoke


def test_a_person_sees_the_cause_and_its_evidence(diagnose):
    done = diagnose("crashed", APP, LINK)
    assert done.exit_code == 0
    assert "crashed" in done.stdout
    assert "FATAL EXCEPTION" in done.stdout


def test_an_export_is_whole_masked_and_keeps_device_text_as_text(lab, diagnose, tmp_path):
    hostile = "``` ![x](https://example.com/x) <b>@all</b> \x1b[2J https://a/b?token=s3cr3t"
    lines = ["FATAL EXCEPTION: main", f"Process: {APP}, PID: 41", hostile]
    log = "".join(f"4000000000.000 10045 41 41 E AndroidRuntime: {line}\n" for line in lines)
    with lab.adb.respond("healthy", ["logcat"], stdout=log.encode()):
        done = diagnose("healthy", APP, f"{LINK}?token=s3cr3t", "--export", tmp_path, "--json")
    assert json.loads(done.stdout)["data"]["cause"] == "crashed"

    files = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    assert files["screenshot.png"].startswith(b"\x89PNG")
    assert any(b"Activity Resolver Table:" in content for content in files.values())
    assert any(b"token=***" in content for name, content in files.items() if "logcat" in name)
    assert not any(b"s3cr3t" in content for content in files.values())
    report = files["report.md"].decode()
    assert "cause: crashed" in report
    assert "\x1b" not in report
    outside_fences = [
        token.content for token in MarkdownIt().parse(report) if token.type != "fence"
    ]
    assert "@all" in report
    assert not any("@all" in text for text in outside_fences)


def test_an_export_overwrites_nothing(lab, tmp_path):
    (tmp_path / "report.md").write_text("notes")
    export = ["--export", tmp_path, "--agent-config", lab.config]
    done = run("labhand", "diagnose", "healthy", APP, *export)
    assert "is not empty" in done.stderr
    assert (tmp_path / "report.md").read_text() == "notes"


def test_a_box_that_is_away_exports_nothing(diagnose, tmp_path):
    assert diagnose("offline", APP, "--export", tmp_path / "ticket").exit_code == 4
    assert not (tmp_path / "ticket").exists()

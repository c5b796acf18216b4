import pytest

pytestmark = pytest.mark.labhand(plugin_dir="plugins")


def test_it_tells_a_running_app_from_a_missing_one(labhand_lab):
    running = labhand_lab.call("app_running", device="healthy", package="com.example.tv")
    missing = labhand_lab.call("app_running", device="not-installed", package="com.example.tv")
    assert len(running.data["pids"]) == 1
    assert missing.data == {"pids": []}


def test_a_box_without_pidof_is_not_a_no(labhand_lab):
    labhand_lab.adb.respond("healthy", ["pidof"], stderr=b"pidof: not found\n", exit_code=127)
    result = labhand_lab.call("app_running", device="healthy", package="com.example.tv")
    assert (result.outcome, result.error.code) == ("failed", "unreadable")

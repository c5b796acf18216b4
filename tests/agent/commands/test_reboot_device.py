import pytest


@pytest.mark.parametrize("box", ["chooser", "legacy"])
def test_a_dropped_connection_is_the_expected_ending(granted, box):
    result = granted.call("reboot_device", device=box)
    assert (result["data"], result["source"]["ran"]) == ({"accepted": True}, ["reboot"])
    assert "does not prove that it came back" in result["summary"]


def test_a_box_that_will_not_reboot_is_quoted(granted):
    with granted.adb.respond("chooser", ["reboot"], stderr=b"reboot: Success\n", exit_code=1):
        result = granted.call("reboot_device", device="chooser")
    assert result["outcome"] == "failed"
    assert "reboot: Success" in result["summary"]

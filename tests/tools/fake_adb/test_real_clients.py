import adbutils
import pytest


@pytest.fixture
def client(lab, monkeypatch):
    def never():
        raise AssertionError("adbutils tried to start a real adb server")

    monkeypatch.setattr("adbutils._adb.adb_path", never)
    return adbutils.AdbClient("127.0.0.1", lab.port, socket_timeout=20)


def test_adb_lists_each_state(adb):
    rows = dict(row.split("\t") for row in adb("devices").stdout.decode().splitlines()[1:-1])
    assert rows["healthy"] == rows["hung"] == "device"
    assert (rows["offline"], rows["unauthorized"]) == ("offline", "unauthorized")
    assert rows["no-permission"].startswith("no permissions (")
    assert "192.0.2.7:5555" not in rows
    assert b"model:Example_TV_Box" in adb("devices", "-l").stdout


def test_adb_shell_has_both_streams_and_the_exit_code(adb):
    done = adb("-s", "healthy", "shell", "getprop ro.build.version.sdk; frobnicate")
    assert (done.stdout, done.returncode) == (b"34\n", 127)
    assert done.stderr == b"/system/bin/sh: frobnicate: inaccessible or not found\n"


def test_adb_shell_on_the_old_box_merges_streams_and_loses_the_exit_code(adb):
    done = adb("-s", "legacy", "shell", "cmd package")
    assert (done.stdout, done.returncode) == (b"/system/bin/sh: cmd: not found\r\n", 0)


@pytest.mark.parametrize(("serial", "verb"), [("healthy", "shell"), ("legacy", "exec-out")])
def test_adb_gets_big_binary_output_whole(adb, lab, serial, verb):
    image = bytes(range(256)) * 8192
    lab.fake.respond(serial, ["screencap"], stdout=image)
    assert adb("-s", serial, verb, "screencap", "-p").stdout == image


@pytest.mark.parametrize(
    ("serial", "complaint"),
    [
        ("offline", b"device offline"),
        ("unauthorized", b"device unauthorized."),
        ("no-permission", b"insufficient permissions for device"),
        ("nowhere", b"device 'nowhere' not found"),
    ],
)
def test_adb_is_refused_in_real_words(adb, serial, complaint):
    done = adb("-s", serial, "shell", "true")
    assert done.returncode == 1
    assert complaint in done.stderr


def test_adb_connects_and_pairs(adb, lab):
    def said(*arguments):
        return adb(*arguments).stdout.decode().strip()

    assert said("connect", "192.0.2.7") == "connected to 192.0.2.7:5555"
    assert said("connect", "192.0.2.7:5555") == "already connected to 192.0.2.7:5555"
    assert said("-s", "192.0.2.7:5555", "get-state") == "device"
    assert said("-s", "192.0.2.7:5555", "get-serialno") == "192.0.2.7:5555"
    assert said("connect", "192.0.2.8:5555") == "failed to authenticate to 192.0.2.8:5555"
    assert said("connect", "192.0.2.1:5555").startswith("failed to connect to '192.0.2.1:5555'")
    assert said("connect", "192.0.2.9:5555") == "failed to connect to 192.0.2.9:5555"
    # Debian's adb 29 has no `pair` command.
    assert lab.ask("host:pair:000000:192.0.2.9:37000").startswith("Failed: Wrong password")
    assert lab.ask("host:pair:123456:192.0.2.9:37000").startswith("Successfully paired to")
    assert said("connect", "192.0.2.9:5555") == "connected to 192.0.2.9:5555"
    assert said("disconnect", "192.0.2.7:5555") == "disconnected 192.0.2.7:5555"
    assert "192.0.2.7" not in said("devices")


def test_adbutils_runs_commands(client):
    box = client.device("healthy")
    done = box.shell2("echo 'a b'; cat /missing", v2=True)
    assert (done.stdout, done.returncode) == ("a b\n", 1)
    assert "No such file" in done.stderr
    assert client.device("legacy").shell2("cmd").returncode == 127
    assert "com.example.tv" in box.list_packages()


def test_adbutils_tracks_changes(client, lab):
    events = client.track_devices()
    for _ in client.list():
        assert next(events).present
    assert client.connect("192.0.2.7:5555") == "connected to 192.0.2.7:5555"
    assert next(events).serial == "192.0.2.7:5555"
    lab.fake.set_state("healthy", "absent")
    event = next(events)
    assert (event.serial, event.present) == ("healthy", False)
    events.close()

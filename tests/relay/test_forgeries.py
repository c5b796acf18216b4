"""What someone with a broker certificate, but not the right signing key, can do: nothing."""

import signal
import time

import pytest
from msgspec import msgpack

from labhand.protocol.envelope import seal, unseal
from labhand.protocol.keys import SecretKey
from support.broker import Tap
from support.processes import agent_process, wait_for
from support.site import running_site

GRANT = '[[grants]]\nactions = ["*"]\nwho = ["human:*"]\nunattended = true'
INBOX = "labhand/lab-a/in"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with running_site(tmp_path_factory.mktemp("site")) as site:
        site.agent(site.lab.enroll("lab-a", site.adb.address, GRANT, plugins=["probes"]))
        site.lab.enroll("lab-b", None)
        site.mcp = site.client()
        site.inbox = site.enter(Tap(site.lab, "lab-a", INBOX))
        site.wire = site.enter(Tap(site.lab, "lab", "labhand/#"))
        wait_for(lambda: "mark" in site.mcp.tools())
        yield site


def key_of(site, holder):
    return SecretKey.from_text((site.lab.folder / holder / "keys/signing.key").read_text())


def content(packet):
    return msgpack.decode(unseal(packet).content())


def heard(tap, kind):
    """The last packet of that kind."""
    return wait_for(lambda: [p for _, p in tap.heard if p and content(p)["type"] == kind])[-1]


@pytest.fixture
def genuine(site):
    """The packet of a write that has just run."""
    site.inbox.heard.clear()
    assert site.mcp.call("mark", device="healthy")["outcome"] == "answered"
    site.adb.calls.clear()
    return heard(site.inbox, "request")


def signed(packet, key, **changes):
    return seal(msgpack.encode(content(packet) | changes), key)


def test_the_control_a_fresh_request_under_the_relays_key_does_run(site, genuine):
    site.wire.publish(INBOX, signed(genuine, key_of(site, "lab"), id="control"))
    assert wait_for(lambda: site.runs_of("echo")) == ["healthy"]


@pytest.mark.parametrize(
    "tamper",
    [
        lambda site, packet: signed(packet, SecretKey.generate(), id="forged"),
        lambda site, packet: signed(packet, key_of(site, "lab-a"), id="by-the-host"),
        lambda site, packet: signed(packet, None, id="unsigned"),
        lambda site, packet: packet.replace(b"healthy", b"crashed"),
        lambda site, packet: b"\xc1 not a packet",
    ],
    ids=["forged", "signed by a host", "unsigned", "altered", "malformed"],
)
def test_a_packet_that_does_not_verify_runs_nothing_and_is_recorded(site, genuine, tamper):
    def dropped():
        entries = site.mcp.call("audit_log", who="unverified", limit=100)["data"]["entries"]
        return [entry["code"] for entry in entries]

    before = dropped()
    site.wire.publish(INBOX, tamper(site, genuine))
    wait_for(lambda: dropped() == ["bad_packet", *before])
    assert site.runs_of("echo") == []


@pytest.mark.parametrize(
    ("changes", "code"),
    [
        ({}, "repeated_request"),
        ({"id": "late", "expires": time.monotonic() - 1}, "stale_request"),
        ({"id": "for-ever", "expires": 1e12}, "stale_request"),
        ({"id": "last-boot", "boot_id": "earlier"}, "stale_request"),
        ({"id": "elsewhere", "host": "lab-b"}, "misaddressed"),
        ({"id": "remote-control", "command": "agent.reload"}, "unknown_command"),
        ({"id": "not-mine", "confirmation": {"by": "human:x", "nonce": "n"}}, "bad_confirmation"),
    ],
)
def test_a_well_signed_request_that_is_not_for_now_runs_nothing(site, genuine, changes, code):
    site.wire.publish(INBOX, signed(genuine, key_of(site, "lab"), **changes))
    assert site.recorded(request_id=changes.get("id", content(genuine)["id"]), code=code)
    assert site.runs_of("echo") == []


def test_the_agent_takes_a_confirmation_once(site, genuine):
    caller = content(genuine)["caller"]
    confirmation = {"by": f"human:{caller['name']}", "nonce": "once"}
    for name in ("first-use", "second-use"):
        site.wire.publish(
            INBOX, signed(genuine, key_of(site, "lab"), id=name, confirmation=confirmation)
        )
    assert site.recorded(request_id="second-use", code="bad_confirmation")
    assert site.runs_of("echo") == ["healthy"]


def test_a_duplicated_delivery_reboots_once(site, genuine):
    reboot = signed(
        genuine, key_of(site, "lab"), id="twice", command="reboot_device", target="disabled"
    )
    for _ in range(2):
        site.wire.publish(INBOX, reboot)
    assert site.recorded(request_id="twice", code="repeated_request")
    assert site.recorded(request_id="twice", outcome="answered")
    assert site.runs_of("reboot") == ["disabled"]


def test_one_host_cannot_advertise_or_answer_as_another(site):
    lab_b, key = site.enter(Tap(site.lab, "lab-b")), key_of(site, "lab-b")
    presence = signed(heard(site.wire, "presence"), key, targets=[], sequence=10**6)
    assert lab_b.publish("labhand/lab-a/out/presence", presence) == "Not authorized"
    lab_b.publish("labhand/lab-b/out/presence", presence)
    assert site.recorded(host="lab-b", detail="names the host lab-a")

    # lab-a's certificate with lab-b's key stands in for a broker with no ACL.
    site.inbox.heard.clear()
    call = site.mcp.start_call("wait", {})
    request = content(heard(site.inbox, "request"))
    answer = signed(heard(site.wire, "reply"), key, id=request["id"], relay=request["relay"])
    site.inbox.publish(f"labhand/lab-a/out/to/{request['relay']}", answer)
    site.inbox.publish("labhand/lab-a/out/presence", presence)
    wait_for(
        lambda: len(site.recorded(host="lab-a", detail="trusted key", recorded_by="relay")) == 2
    )
    assert not call.done()
    call.cancel()
    assert site.mcp.states()["healthy"] == "ready"


def test_a_revoked_host_is_ignored_at_once_and_shut_out_of_the_broker(site):
    config = site.lab.enroll("lab-c", site.adb.address, GRANT, plugins=["probes"])
    with agent_process(config), Tap(site.lab, "lab-c") as still_connected:
        wait_for(lambda: "lab-c" in site.mcp.online())
        site.lab.labhand("revoke", "lab-c")
        site.adb.calls.clear()
        assert (
            site.mcp.call("mark", device="healthy", host="lab-c")["error"]["code"] == "unknown_host"
        )
        assert site.recorded(host="lab-c", code="bad_packet")
        assert site.runs_of("echo") == []

        site.broker.send_signal(signal.SIGHUP)
        wait_for(lambda: still_connected.publish("labhand/lab-c/out/x", b"") == "Not authorized")
    with agent_process(config):
        wait_for(
            lambda: (
                "revoked" in (site.lab.folder / "mosquitto.log").read_text()
                or "verify failed" in (site.lab.folder / "mosquitto.log").read_text()
            )
        )
    assert site.mcp.online() == {"lab-a"}

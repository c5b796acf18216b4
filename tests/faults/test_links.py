"""Links that go silent, slow or narrow."""

import base64
import io
import random

import pytest
from PIL import Image

from faults.rig import ANSWERED, MAY_HAVE_RUN, ending, frozen
from support.broker import Tap
from support.processes import PATIENCE_S, wait_for

pytestmark = pytest.mark.xdist_group("faults")


def test_a_silent_link_to_the_agent_ends_each_call_truthfully(rig):
    write = rig.held("brief_write")
    rig.agent_link.silent = True
    late_read = rig.held("brief_read", begins=False)
    unsent = rig.held("brief_write", begins=False)
    assert write.ending() == MAY_HAVE_RUN
    assert late_read.ending()[0] == "no_answer"
    assert unsent.ending() in (("no_answer", "host_silent"), ("no_answer", "host_offline"))

    rig.agent_link.silent = False
    rig.recovered()
    assert (write.runs, late_read.runs, unsent.runs) == (1, 0, 0)


def test_both_ends_replace_a_connection_that_stays_silent(rig):
    read, write = rig.held("held_read"), rig.held("held_write")
    rig.agent_link.forget()
    rig.relay_link.forget()
    assert read.ending() == ("no_answer", "broker_unreachable")
    assert write.ending() == MAY_HAVE_RUN
    wait_for(lambda: rig.held("brief_read", begins=False).let_go().ending() == ANSWERED)
    assert write.let_go().runs == 1
    read.let_go()


def test_a_write_that_comes_again_after_a_reconnection_runs_once(rig):
    def repeats():
        entries = rig.client.call("audit_log", tool="held_write", limit=100)["data"]["entries"]
        return [entry.get("code") for entry in entries].count("repeated_request")

    before, inbox = repeats(), "labhand/lab-a/in"
    with Tap(rig.site.lab, "lab-a", inbox) as wire:
        write = rig.held("held_write")
        (request,) = wait_for(lambda: [sent for _, sent in wire.heard if b"held_write" in sent])
    rig.agent_link.cut()
    assert write.ending() == MAY_HAVE_RUN
    rig.recovered()
    with Tap(rig.site.lab, "lab") as relay:
        relay.publish(inbox, request)
    wait_for(lambda: repeats() > before, "the second copy")
    assert write.let_go().runs == 1


def test_a_slow_subscriber_gets_a_few_chunks_and_then_all(rig):
    with Tap(rig.site.lab, "lab", "labhand/lab-a/out/to/#") as wire:

        def chunks():
            return sum(len(packet) > 90_000 for _, packet in wire.heard)

        rig.relay_link.deaf = True
        call = rig.client.start_call("picture", {"size": 3_000_000})
        wait_for(lambda: chunks() >= 8, "the first window")
        assert chunks() == 8
        rig.relay_link.deaf = False
        picture = base64.b64decode(call.result(PATIENCE_S).content[1].data)
    assert picture == random.Random(3_000_000).randbytes(3_000_000)


def test_a_frozen_broker_ends_calls_at_their_budget(rig):
    with frozen(rig.site.broker):
        read = rig.held("brief_read", begins=False)
        assert read.ending() in (("no_answer", "host_silent"), ("no_answer", "broker_unreachable"))
    rig.recovered()
    assert read.runs == 0


def test_a_screenshot_passes_a_broker_that_takes_128_kb(rig):
    assert "max_packet_size 131072" in (rig.folder / "lab/broker/mosquitto.conf").read_text()
    noise, png = random.Random(1).randbytes(1280 * 720 * 3), io.BytesIO()
    Image.frombytes("RGB", (1280, 720), noise).save(png, "png", compress_level=0)
    with rig.site.adb.respond("healthy", ["screencap"], png.getvalue()):
        whole = rig.client.start_call("screenshot", {"device": "healthy"}).result(PATIENCE_S)
    picture, data = base64.b64decode(whole.content[1].data), whole.structured_content["data"]
    assert len(picture) > 131072
    with Image.open(io.BytesIO(picture)) as image:
        image.load()
        assert image.size == (data["width"], data["height"])


def test_a_flood_of_progress_does_not_crowd_out_the_answer(rig):
    heard = []

    async def on_progress(_done, _total, note):
        heard.append(len(note))

    whole = rig.client.start_call("chatter", {}, progress_callback=on_progress).result(PATIENCE_S)
    assert ending(whole.structured_content) == ANSWERED
    assert set(wait_for(lambda: heard)) == {1000}
    assert len(heard) < 1000

"""Well-signed nonsense through the broker, and a broker that misbehaves."""

import json
import socket
import ssl
import zlib

import pytest
from msgspec import msgpack

from faults.rig import ANSWERED, ending
from labhand.protocol.channel import CHUNK_BYTES
from labhand.protocol.envelope import seal, unseal
from labhand.protocol.keys import SecretKey
from labhand.protocol.messages import Gone, Presence
from support.broker import Tap
from support.processes import PATIENCE_S, agent_process, free_port, wait_for

pytestmark = pytest.mark.xdist_group("faults")

ADDRESS = {"host": "lab-a", "relay": "tests", "id": "1"}


def key_of(rig, holder):
    return SecretKey.from_text((rig.folder / holder / "keys/signing.key").read_text())


def chunk(content, **fields):
    whole = ADDRESS | {"type": "chunk", "index": 0, "count": 1, "content": content}
    return msgpack.encode(whole | fields)


def nonsense(key):
    nested = b""
    for _ in range(1500):
        nested = chunk(nested)
    contents = [
        b"",
        b"\x91" * 100_000,
        b"\x81\x80\x01",
        nested,
        chunk(b"", count=2**62),
        chunk(bytes(CHUNK_BYTES + 1), count=2),
        msgpack.encode(ADDRESS | {"type": "from_the_future"}),
        msgpack.encode(ADDRESS | {"type": "ping", "sent_at": "yesterday"}),
    ]
    return [seal(content, key) for content in contents] + [
        seal(bytes(5_000_000), key, compress=True),
        msgpack.encode({"protocol": 1, "body": zlib.compress(b"x"), "compressed": "yes"}),
        bytes(125_000),
    ]


def test_the_agent_drops_and_records_each(rig):
    def dropped():
        return rig.client.call("audit_log", who="unverified", limit=100)["data"]["entries"]

    packets = nonsense(key_of(rig, "lab"))
    with Tap(rig.site.lab, "lab") as relay:
        for packet in packets:
            relay.publish("labhand/lab-a/in", packet)
    wait_for(lambda: len(dropped()) == len(packets), "an entry for each")


def test_the_relay_drops_and_records_each(rig):
    packets = nonsense(key_of(rig, "lab-a"))
    with Tap(rig.site.lab, "lab-a") as host:
        for packet in packets:
            host.publish("labhand/lab-a/out/presence", packet)
    rig.recovered()
    wait_for(
        lambda: len(rig.site.recorded(code="bad_packet", recorded_by="relay")) == len(packets),
        "an entry for each",
    )


@pytest.mark.parametrize("data", [{"a": msgpack.Ext(1, b"")}, {"a": {(1, 2): 3}}, {"a": {None: 1}}])
def test_an_answer_that_json_cannot_carry_is_a_failure(rig, data):
    with Tap(rig.site.lab, "lab-a", "labhand/lab-a/in") as host:
        read = rig.held("held_read")
        request = wait_for(
            lambda: [
                message
                for _, packet in host.heard
                if (message := msgpack.decode(unseal(packet).content()))["type"] == "request"
            ]
        )[0]
        result = {"outcome": "answered", "summary": "", "cannot_prove": [], "source": {}}
        reply = request | {"type": "reply", "clock": 0.0, "result": result | {"data": data}}
        packet = seal(msgpack.encode(reply), key_of(rig, "lab-a"))
        host.publish(f"labhand/lab-a/out/to/{request['relay']}", packet)
        assert read.ending() == ("failed", "unreadable")
    read.let_go()


def test_nesting_is_limited_both_ways(rig):
    deep = json.loads("[" * 40 + "]" * 40)
    assert ending(rig.client.call("nest", depth=31)) == ANSWERED
    assert ending(rig.client.call("nest", depth=300)) == ("failed", "unreadable")
    assert ending(rig.client.call("nest", depth=0, given=deep)) == ("refused", "bad_argument")


def read_mqtt_packet(connection):
    reader, length, shift = connection.makefile("rb", buffering=0), 0, 0
    reader.read(1)
    while True:
        byte = reader.read(1)[0]
        length, shift = length | (byte & 127) << shift, shift + 7
        if byte < 128:
            break
    content = b""
    while len(content) < length:
        content += reader.read(length - len(content))
    return content


def enveloped(mqtt_packet):
    """The message at the end of an MQTT packet."""
    start = mqtt_packet.rindex(b"\xa8protocol") - 1
    return unseal(mqtt_packet[start:]).content()


def test_the_agent_outlasts_garbage_from_a_broker_and_no_stale_will_fits_it(rig):
    """A broker publishes the will of a connection that it accepted, though we never heard so."""
    port, folder = free_port(), rig.folder / "lab/broker"
    config = rig.site.lab.enroll("lab-b", None)
    config.write_text(config.read_text().replace(f":{rig.relay_link.port}", f":{port}"))
    config.write_text(config.read_text().replace(f":{rig.site.lab.port}", f":{port}"))
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(folder / "broker.crt", folder / "broker.key")
    with socket.create_server(("127.0.0.1", port)) as listener, agent_process(config):
        listener.settimeout(PATIENCE_S)

        def accept():
            plain = listener.accept()[0]
            plain.settimeout(PATIENCE_S)
            return tls.wrap_socket(plain, server_side=True)

        with accept() as first:
            will = msgpack.decode(enveloped(read_mqtt_packet(first)), type=Gone)
            first.sendall(b"\x20\x05\x00\x00\x02\x7f\x7f")  # A CONNACK with no such property.
            with accept() as second:
                read_mqtt_packet(second)
                second.sendall(b"\x20\x03\x00\x00\x00")
                while b"out/presence" not in (published := read_mqtt_packet(second)):
                    pass
    presence = msgpack.decode(enveloped(published), type=Presence)
    assert presence.connection > will.connection

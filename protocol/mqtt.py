"""The protocol's binding to MQTT: a paho client set up alike at both ends.

The caller connects it and publishes on it. paho calls back on its own thread, where an exception
would end the thread unnoticed, so every callback does nothing but hand over to the event loop.
"""

import asyncio
import os
import secrets
import socket
import ssl
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Protocol

from msgspec import Meta
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.reasoncodes import ReasonCode

from labhand.protocol.problems import SetupError
from labhand.protocol.settings import Address, Settings

QOS = 1


class BrokerSettings(Settings, kw_only=True, frozen=True):
    address: Address
    ca: Path
    certificate: Path
    key: Path
    websockets: bool = False
    keepalive_s: Annotated[int, Meta(ge=1, le=600)] = 15


class BrokerEvents(Protocol):
    def connected(self) -> None: ...
    def disconnected(self, why: str) -> None: ...
    def received(self, topic: str, packet: bytes, retained: bool) -> None: ...


def new_client(settings: BrokerSettings, events: BrokerEvents) -> Client:
    loop = asyncio.get_running_loop()

    def hand_over(event: Callable[..., None], *details: Any) -> None:
        with suppress(RuntimeError):  # The loop has closed.
            loop.call_soon_threadsafe(event, *details)

    def on_connect(_client: Client, _data: Any, _flags: Any, reason: Any, _properties: Any) -> None:
        if reason.is_failure:
            hand_over(events.disconnected, f"it refused the connection: {reason}")
        else:
            hand_over(events.connected)

    # A broker evicts a client when another takes its id, so the id must not be guessable.
    client = Client(
        CallbackAPIVersion.VERSION2,
        client_id=f"labhand-{secrets.token_hex(7)}",
        protocol=MQTTProtocolVersion.MQTTv5,
        transport="websockets" if settings.websockets else "tcp",
    )
    client.tls_set_context(_tls_context(settings))
    client.reconnect_delay_set(1, 5)
    client.max_queued_messages_set(4096)
    client.on_connect = on_connect
    client.on_connect_fail = lambda *_: hand_over(events.disconnected, _current_failure())
    client.on_disconnect = lambda *_: hand_over(events.disconnected, "the connection was closed")
    client.on_message = lambda _client, _data, message: hand_over(
        events.received, message.topic, message.payload, bool(message.retain)
    )
    client.on_socket_open = _send_without_delay
    client.connect_async(settings.address.host, settings.address.port, settings.keepalive_s)
    return client


def close_client(client: Client) -> None:
    """Blocks until paho's thread has ended. A plain disconnect would discard the will."""
    client.disconnect(ReasonCode(PacketTypes.DISCONNECT, "Disconnect with will message"))
    client.loop_stop()


def unreachable(settings: BrokerSettings, why: str) -> str:
    return f"The broker at {settings.address} cannot be reached ({why})."


CHECK_THE_BROKER = (
    "Check that it runs, and that [broker] in the config has its address and this lab's "
    "certificates."
)


def _current_failure() -> str:
    # paho gives no reason, but calls back from inside its `except` block.
    error = sys.exception()
    return getattr(error, "verify_message", None) or getattr(error, "strerror", None) or str(error)


def _send_without_delay(_client: Client, _data: Any, connection: Any) -> None:
    # With Nagle's algorithm left on, a round trip takes 45 ms instead of 1.
    # paho's WebSocket wrapper has no setsockopt, so this goes by the descriptor.
    with suppress(OSError), socket.socket(fileno=os.dup(connection.fileno())) as plain:
        plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)


def _tls_context(settings: BrokerSettings) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=settings.ca)
        context.load_cert_chain(settings.certificate, settings.key)
    except OSError as error:
        raise SetupError(
            f"Cannot load the broker's certificates ({error.strerror}). Check the files "
            f"{settings.ca}, {settings.certificate} and {settings.key}."
        ) from error
    return context

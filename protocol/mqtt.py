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
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Protocol

from msgspec import Meta
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.reasoncodes import ReasonCode

from labhand.protocol.problems import SetupError
from labhand.protocol.settings import Address, Settings

QOS = 1
_MAX_UNSENT = 4096
_MAX_UNHANDLED = 1024
_RESTART_AFTER_S = 1.0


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


class _LastingClient(Client):
    """paho's thread would end, unnoticed and for good, at a packet that it cannot parse."""

    on_fault: Callable[[str], None]
    closing = False

    def loop_forever(self, *arguments: Any, **options: Any) -> MQTTErrorCode:
        while not self.closing:
            try:
                return super().loop_forever(*arguments, **options)
            except Exception as error:
                self.on_fault(f"the connection failed with {error!r}")
                time.sleep(_RESTART_AFTER_S)
                self.connect_async(self.host, self.port, self.keepalive)
        return MQTTErrorCode.MQTT_ERR_CONN_LOST

    def disconnect(self, *arguments: Any, **options: Any) -> MQTTErrorCode:
        self.closing = True
        return super().disconnect(*arguments, **options)


def new_client(settings: BrokerSettings, events: BrokerEvents) -> Client:
    loop = asyncio.get_running_loop()
    room = threading.Semaphore(_MAX_UNHANDLED)

    def hand_over(event: Callable[..., None], *details: Any) -> None:
        with suppress(RuntimeError):  # The loop has closed.
            loop.call_soon_threadsafe(event, *details)

    def on_connect(_client: Client, _data: Any, _flags: Any, reason: Any, _properties: Any) -> None:
        if reason.is_failure:
            hand_over(events.disconnected, f"it refused the connection: {reason}")
        else:
            hand_over(events.connected)

    def deliver(topic: str, packet: bytes, retained: bool) -> None:
        room.release()
        events.received(topic, packet, retained)

    def on_message(_client: Client, _data: Any, message: Any) -> None:
        details = message.topic, message.payload, bool(message.retain)
        # While this waits, a flood stays in the broker's queue and not in our memory.
        if room.acquire(timeout=settings.keepalive_s):
            hand_over(deliver, *details)

    # A broker evicts a client when another takes its id, so the id must not be guessable.
    client = _LastingClient(
        CallbackAPIVersion.VERSION2,
        client_id=f"labhand-{secrets.token_hex(7)}",
        protocol=MQTTProtocolVersion.MQTTv5,
        transport="websockets" if settings.websockets else "tcp",
    )
    client.tls_set_context(_tls_context(settings))
    client.reconnect_delay_set(1, 5)
    client.max_queued_messages_set(_MAX_UNSENT)
    client.on_connect = on_connect
    client.on_connect_fail = lambda *_: hand_over(events.disconnected, _current_failure())
    client.on_disconnect = lambda *_: hand_over(events.disconnected, "the connection was closed")
    client.on_fault = lambda why: hand_over(events.disconnected, why)
    client.on_message = on_message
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

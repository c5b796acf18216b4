"""Messages of any size over packets of a fixed size.

A broker drops what a slow subscriber has no room for, so a large message goes out a few chunks
at a time, and each acknowledgement releases the next.
"""

import math
import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from msgspec import msgpack

from labhand.protocol.envelope import BadPacket, decode
from labhand.protocol.messages import Addressed, Chunk, ChunkAck, Message

CHUNK_BYTES = 96 * 1024
WINDOW_CHUNKS = 8
MAX_MESSAGE_BYTES = 32 * 1024 * 1024
_MAX_CHUNKS = math.ceil(MAX_MESSAGE_BYTES / CHUNK_BYTES)
_MAX_HELD_CHUNKS = 4 * _MAX_CHUNKS
_ABANDONED_AFTER_S = 60.0

_Incoming = TypeVar("_Incoming", bound=Message)
_TransferKey = tuple[str, str, str]


class MessageTooLarge(Exception):
    pass


@dataclass
class _Transfer:
    count: int
    touched: float
    chunks: dict[int, bytes] = field(default_factory=dict)
    """The sender's unacknowledged chunks, or those that the receiver has so far."""
    sent: int = 0


def new_id() -> str:
    return secrets.token_hex(12)


class Channel(Generic[_Incoming]):
    """One end of a link. `transmit` gets a message, for its address, and the bytes to seal."""

    def __init__(
        self,
        incoming: Any,
        transmit: Callable[[Addressed, bytes], None],
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._decoder: msgpack.Decoder[_Incoming] = msgpack.Decoder(incoming)
        self._transmit = transmit
        self._clock = clock
        self._sending: dict[_TransferKey, _Transfer] = {}
        self._receiving: dict[_TransferKey, _Transfer] = {}

    def send(self, message: Addressed) -> None:
        content = msgpack.encode(message)
        if len(content) <= CHUNK_BYTES:
            self._transmit(message, content)
            return
        if len(content) > MAX_MESSAGE_BYTES:
            raise MessageTooLarge(f"{len(content)} bytes, over the limit of {MAX_MESSAGE_BYTES}")
        key = (message.host, message.relay, new_id())
        starts = range(0, len(content), CHUNK_BYTES)
        transfer = self._begin(self._sending, key, len(starts))
        transfer.chunks = {n: content[at : at + CHUNK_BYTES] for n, at in enumerate(starts)}
        for _ in range(WINDOW_CHUNKS):
            self._send_next(key, transfer)

    def receive(self, content: bytes, host: str | None) -> _Incoming | None:
        """The message that `content` is or completes. With a `host`, it must name that one."""
        message = self._decode(content, host)
        if isinstance(message, ChunkAck):
            self._acknowledged(message)
            return None
        return self._collect(message) if isinstance(message, Chunk) else message

    def _decode(self, content: bytes, host: str | None) -> _Incoming:
        message = decode(self._decoder, content)
        if host not in (None, message.host):
            raise BadPacket(f"it names the host {message.host}, not {host}")
        return message

    def _send_next(self, key: _TransferKey, transfer: _Transfer) -> None:
        index = transfer.sent
        if index in transfer.chunks:
            transfer.sent += 1
            host, relay, transfer_id = key
            chunk = Chunk(
                host=host,
                relay=relay,
                id=transfer_id,
                index=index,
                count=transfer.count,
                content=transfer.chunks[index],
            )
            self._send_whole(chunk)

    def _send_whole(self, message: Addressed) -> None:
        self._transmit(message, msgpack.encode(message))

    def _acknowledged(self, ack: ChunkAck) -> None:
        key = (ack.host, ack.relay, ack.id)
        transfer = self._sending.get(key)
        if transfer is None or ack.index >= transfer.sent or ack.index not in transfer.chunks:
            return
        del transfer.chunks[ack.index]
        transfer.touched = self._clock()
        if transfer.chunks:
            self._send_next(key, transfer)
        else:
            del self._sending[key]

    def _collect(self, chunk: Chunk) -> _Incoming | None:
        key = (chunk.host, chunk.relay, chunk.id)
        if not 0 <= chunk.index < chunk.count <= _MAX_CHUNKS:
            raise BadPacket(f"chunk {chunk.index} of {chunk.count} is out of range")
        if len(chunk.content) > CHUNK_BYTES:
            raise BadPacket(f"its chunk is over the limit of {CHUNK_BYTES} bytes")
        transfer = self._receiving.get(key) or self._begin(self._receiving, key, chunk.count)
        if chunk.count != transfer.count:
            raise BadPacket("its chunks disagree about their number")
        transfer.chunks[chunk.index] = chunk.content
        transfer.touched = self._clock()
        self._send_whole(
            ChunkAck(host=chunk.host, relay=chunk.relay, id=chunk.id, index=chunk.index)
        )
        if len(transfer.chunks) < transfer.count:
            return None
        del self._receiving[key]
        whole = self._decode(b"".join(transfer.chunks[n] for n in range(chunk.count)), chunk.host)
        if isinstance(whole, Chunk | ChunkAck):
            raise BadPacket("its chunks hold another chunk")
        return whole

    def _begin(
        self, transfers: dict[_TransferKey, _Transfer], key: _TransferKey, count: int
    ) -> _Transfer:
        now = self._clock()
        held = count + sum(transfer.count for transfer in transfers.values())
        for old_key, old in sorted(transfers.items(), key=lambda item: item[1].touched):
            if held <= _MAX_HELD_CHUNKS and now - old.touched < _ABANDONED_AFTER_S:
                break
            held -= transfers.pop(old_key).count
        transfers[key] = _Transfer(count, now)
        return transfers[key]

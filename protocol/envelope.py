"""The packet around a message: protocol version, key id and signature."""

import zlib
from collections.abc import Awaitable, Callable
from typing import TypeVar

import msgspec
from msgspec import Struct, msgpack

from labhand.protocol.keys import Keyring, SecretKey
from labhand.protocol.version import PROTOCOL

# The smallest limit among common brokers is 128 KB, topic included.
MAX_PACKET_BYTES = 120_000
MAX_EXPANDED_BYTES = 4 * 1024 * 1024
_FRAME_HEADER_BYTES = 4

_T = TypeVar("_T")


class BadPacket(Exception):
    """A packet that must be dropped. The text says why, for the log."""


class Envelope(Struct, kw_only=True, omit_defaults=True):
    protocol: int
    body: bytes
    compressed: bool = False
    key_id: str = ""
    signature: bytes = b""

    def is_signed_by(self, trusted: Keyring) -> bool:
        key = trusted.get(self.key_id)
        return key is not None and key.signed(self._signed_bytes(), self.signature)

    def content(self) -> bytes:
        if not self.compressed:
            return self.body
        expander = zlib.decompressobj()
        try:
            expanded = expander.decompress(self.body, MAX_EXPANDED_BYTES)
        except zlib.error as error:
            raise BadPacket(f"it does not decompress: {error}") from error
        if not expander.eof:
            raise BadPacket(f"it is cut off or expands past {MAX_EXPANDED_BYTES} bytes")
        return expanded

    def _signed_bytes(self) -> bytes:
        return b"labhand %d %d\n%b" % (self.protocol, self.compressed, self.body)


_ENVELOPES = msgpack.Decoder(Envelope)


def seal(content: bytes, key: SecretKey | None, *, compress: bool = False) -> bytes:
    """A packet for the wire. Only on a local socket, where the kernel vouches, is there no key."""
    body = zlib.compress(content) if compress else content
    envelope = Envelope(protocol=PROTOCOL, body=body, compressed=compress)
    if key is not None:
        envelope.key_id = key.public.id
        envelope.signature = key.sign(envelope._signed_bytes())
    packet = msgpack.encode(envelope)
    _check_size(len(packet))
    return packet


def unseal(packet: bytes) -> Envelope:
    _check_size(len(packet))
    envelope = decode(_ENVELOPES, packet)
    if envelope.protocol != PROTOCOL:
        raise BadPacket(f"it speaks protocol {envelope.protocol}, and this release {PROTOCOL}")
    return envelope


def verified_content(packet: bytes, trusted: Keyring) -> bytes:
    envelope = unseal(packet)
    if not envelope.is_signed_by(trusted):
        raise BadPacket("it is not signed by a trusted key")
    return envelope.content()


def decode(decoder: msgpack.Decoder[_T], content: bytes) -> _T:
    try:
        return decoder.decode(content)
    except (msgspec.DecodeError, ValueError, TypeError, OverflowError, RecursionError) as error:
        raise BadPacket(f"it is malformed or of an unknown type: {str(error)[:200]}") from error


def frame(packet: bytes) -> bytes:
    """A packet on a byte stream: its length, then itself."""
    return len(packet).to_bytes(_FRAME_HEADER_BYTES) + packet


async def next_packet(read_exactly: Callable[[int], Awaitable[bytes]]) -> bytes:
    length = int.from_bytes(await read_exactly(_FRAME_HEADER_BYTES))
    return await read_exactly(_check_size(length))


def _check_size(size: int) -> int:
    if size > MAX_PACKET_BYTES:
        raise BadPacket(f"its {size} bytes are over the limit of {MAX_PACKET_BYTES}")
    return size

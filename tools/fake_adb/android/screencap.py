"""`screencap -p`: a flat colour for each app, and black for protected video or a sleeping box."""

import struct
import zlib

from ..calls import Answer, Argv
from .device import Device
from .history import history_of

_WIDTH, _HEIGHT = 1920, 1080


def screencap(device: Device, arguments: Argv) -> Answer:
    if arguments != ("-p",):
        return Answer.error("screencap: the simulator only prints a PNG, with -p")
    history, colour = history_of(device), bytes(3)
    shown = device.packages.get(history.front[0]) if history.front else None
    if history.awake and history.front and not (shown and shown.app.protected):
        colour = (zlib.crc32(history.front[0].encode()) | 0x40404040).to_bytes(4)[:3]
    # One bit a pixel, all of them the palette's only colour.
    chunks = {
        b"IHDR": struct.pack(">IIBBBBB", _WIDTH, _HEIGHT, 1, 3, 0, 0, 0),
        b"PLTE": colour,
        b"IDAT": zlib.compress(bytes((1 + _WIDTH // 8) * _HEIGHT)),
        b"IEND": b"",
    }
    body = (
        len(data).to_bytes(4) + name + data + zlib.crc32(name + data).to_bytes(4)
        for name, data in chunks.items()
    )
    return Answer(b"\x89PNG\r\n\x1a\n" + b"".join(body))

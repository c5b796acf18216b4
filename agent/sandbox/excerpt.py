"""The start and the end of an output, in the room that an answer has for it."""

import msgspec

_KEPT_BYTES = 16 * 1024


class Excerpt:
    def __init__(self) -> None:
        self.total_bytes = 0
        self._start = b""
        self._end = b""

    def add(self, chunk: bytes) -> None:
        self.total_bytes += len(chunk)
        self._start += chunk[: _KEPT_BYTES - len(self._start)]
        self._end = (self._end + chunk)[-_KEPT_BYTES:]

    def fits(self, room: int) -> bool:
        return self.total_bytes <= room and _size(_text(self._start)) <= room

    def text(self, room: int) -> str:
        """`room` counts bytes of JSON, in which a control character takes six."""
        if self.fits(room):
            return _text(self._start)
        kept = min(room, self.total_bytes) // 2
        while True:
            gap = f"\n[… {self.total_bytes - 2 * kept} bytes left out …]\n"
            text = _text(self._start[:kept]) + gap + _text(self._end[-kept:])
            if _size(text) <= room:
                return text
            kept = kept * 9 // 10


def _text(content: bytes) -> str:
    return content.decode(errors="replace")


def _size(text: str) -> int:
    return len(msgspec.json.encode(text))

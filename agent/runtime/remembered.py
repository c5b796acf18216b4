"""The network boxes that were added with `labhand connect`."""

from pathlib import Path

import msgspec
from msgspec import Struct

from labhand.agent.runtime.state import write_atomically
from labhand.protocol.problems import Failed, SetupError
from labhand.protocol.settings import load_text

_FORMAT = 1


class _Box(Struct):
    alias: str | None = None


class _File(Struct):
    format: int
    boxes: dict[str, _Box]


class RememberedBoxes:
    def __init__(self, state_dir: Path) -> None:
        self._path = state_dir / "boxes.json"
        self.aliases: dict[str, str | None] = {}
        if self._path.exists():
            stored = load_text(self._path, lambda text: msgspec.json.decode(text, type=_File))
            if stored.format > _FORMAT:
                raise SetupError(f"{self._path} is from a newer labhand. Upgrade this agent.")
            self.aliases = {serial: box.alias for serial, box in stored.boxes.items()}

    def add(self, serial: str, alias: str | None) -> None:
        self._store(self.aliases | {serial: alias or self.aliases.get(serial)})

    def remove(self, serial: str) -> None:
        self._store({other: alias for other, alias in self.aliases.items() if other != serial})

    def _store(self, aliases: dict[str, str | None]) -> None:
        stored = _File(_FORMAT, {serial: _Box(alias) for serial, alias in aliases.items()})
        try:
            write_atomically(self._path, msgspec.json.format(msgspec.json.encode(stored)))
        except OSError as error:
            raise Failed(
                "not_saved",
                f"Cannot write {self._path}: {error.strerror}.",
                "Free some space or correct its permissions, then try again.",
            ) from error
        self.aliases = aliases

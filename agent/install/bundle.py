"""The bundle that `labhand enroll` writes for a host."""

import re
import tarfile
import zlib
from dataclasses import dataclass
from pathlib import Path

import msgspec

from labhand.protocol.problems import SetupError

_FORMAT = b"1"
_MAX_FILES = 64
_MAX_FILE_BYTES = 1024 * 1024
_WANTED = re.compile(r"(?:\./)?\w[\w.-]*/(FORMAT|agent\.toml|keys/\w[\w.-]*)", re.ASCII)
_DAMAGE = tarfile.TarError, zlib.error, msgspec.DecodeError, OSError, EOFError, KeyError, ValueError


class _Config(msgspec.Struct):
    host: str
    broker: dict[str, str | int | bool]
    signing: dict[str, str]


@dataclass(frozen=True)
class Bundle:
    host: str
    broker_address: str
    config_text: str
    keys: dict[str, bytes]


def read_bundle(path: Path) -> Bundle:
    """Nothing is unpacked, so no name in the archive decides where a file goes."""
    try:
        files = _files_in(path)
        if files.pop("FORMAT").strip() != _FORMAT:
            raise SetupError(f"{path} is from a newer labhand. Install a newer agent.")
        text = files.pop("agent.toml").decode("utf-8-sig")
        config = msgspec.toml.decode(text, type=_Config)
        named = [config.broker[key] for key in ("ca", "certificate", "key")]
        if not all(name in files for name in [*named, *config.signing.values()]):
            raise ValueError("a key is missing")
        keys = {Path(name).name: content for name, content in files.items()}
        return Bundle(config.host, str(config.broker["address"]), text, keys)
    except (FileNotFoundError, PermissionError) as error:
        raise SetupError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except _DAMAGE as error:
        raise SetupError(
            f"{path} is not a whole bundle. Give the file that `labhand enroll HOST` wrote."
        ) from error


def _files_in(path: Path) -> dict[str, bytes]:
    files = {}
    with tarfile.open(path) as archive:
        for count, entry in enumerate(archive):
            if count >= _MAX_FILES or entry.size > _MAX_FILE_BYTES:
                raise ValueError("too large for a bundle")
            wanted = _WANTED.fullmatch(entry.name)
            if wanted and entry.isfile() and (content := archive.extractfile(entry)):
                files[wanted[1]] = content.read()
    return files

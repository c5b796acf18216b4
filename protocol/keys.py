"""Ed25519 keys, and the one-line form in which they are stored."""

import base64
import hashlib
from collections.abc import Iterable

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

# The prefix is the stored format's version.
_SECRET_PREFIX = "labhand-secret-1:"
_PUBLIC_PREFIX = "labhand-public-1:"


class PublicKey:
    def __init__(self, key: Ed25519PublicKey) -> None:
        self._key = key
        self.id = hashlib.sha256(key.public_bytes_raw()).hexdigest()[:16]

    @classmethod
    def from_text(cls, text: str) -> "PublicKey":
        return cls(Ed25519PublicKey.from_public_bytes(_decode(text, _PUBLIC_PREFIX)))

    def to_text(self) -> str:
        return _PUBLIC_PREFIX + base64.b64encode(self._key.public_bytes_raw()).decode()

    def signed(self, content: bytes, signature: bytes) -> bool:
        try:
            self._key.verify(signature, content)
        except InvalidSignature:
            return False
        return True


class SecretKey:
    def __init__(self, key: Ed25519PrivateKey) -> None:
        self._key = key
        self.public = PublicKey(key.public_key())

    @classmethod
    def generate(cls) -> "SecretKey":
        return cls(Ed25519PrivateKey.generate())

    @classmethod
    def from_text(cls, text: str) -> "SecretKey":
        return cls(Ed25519PrivateKey.from_private_bytes(_decode(text, _SECRET_PREFIX)))

    def to_text(self) -> str:
        return _SECRET_PREFIX + base64.b64encode(self._key.private_bytes_raw()).decode()

    def sign(self, content: bytes) -> bytes:
        return self._key.sign(content)


Keyring = dict[str, PublicKey]


def keyring(keys: Iterable[PublicKey]) -> Keyring:
    return {key.id: key for key in keys}


def keyring_from_text(text: str) -> Keyring:
    """One key a line, so that an old and a new key can both be trusted for a while."""
    lines = (line.strip() for line in text.splitlines())
    return keyring(PublicKey.from_text(line) for line in lines if line and line[0] != "#")


def _decode(text: str, prefix: str) -> bytes:
    text = text.strip()
    if not text.startswith(prefix):
        raise ValueError(f"a key must begin with {prefix}")
    return base64.b64decode(text.removeprefix(prefix), validate=True)

"""`labhand init` and `labhand enroll`: the files that they write."""

import io
import os
import re
import tarfile
import time
from collections.abc import Mapping
from pathlib import Path

from labhand.clients.enrolment import mosquitto
from labhand.clients.enrolment.certificates import Identity, issue, new_authority
from labhand.protocol.keys import SecretKey
from labhand.protocol.messages import NAME
from labhand.protocol.problems import SetupError
from labhand.protocol.settings import Address, load_settings, load_text
from labhand.relay.config import RelayConfig

# Of the lab folder and of a bundle; each holds it in a file called FORMAT.
_FORMAT = "1\n"


def init_lab(folder: Path, broker: Address, account: str) -> None:
    folder = folder.absolute()
    authority = new_authority()
    server_names = list(dict.fromkeys([broker.host, "localhost", "127.0.0.1"]))
    server = issue(authority, "labhand:broker", server_names)
    relay = issue(authority, mosquitto.RELAY_USER)
    key = SecretKey.generate()
    files = {
        "FORMAT": _FORMAT,
        "authority/ca.crt": authority.certificate_pem,
        "authority/ca.key": authority.key_pem,
        "broker/ca.crt": authority.certificate_pem,
        "broker/broker.crt": server.certificate_pem,
        "broker/broker.key": server.key_pem,
        "broker/acl": mosquitto.acl_text(),
        "broker/mosquitto.conf": mosquitto.config_text(folder / "broker", broker, account),
        **_client_files(authority, relay, key),
        "keys/relays.pub": key.public.to_text() + "\n",
        "relay.toml": _link_tables(broker) + 'host_keys = "hosts"\n',
    }
    if taken := next((name for name in files if (folder / name).exists()), None):
        raise SetupError(
            f"{folder} already holds {taken}, and new keys would lock every host out. "
            "Choose another folder."
        )
    for name, text in files.items():
        _create(folder / name, text.encode())
    (folder / "hosts").mkdir(exist_ok=True)


def enroll_host(relay_config: Path, host: str, bundle: Path) -> None:
    """The host's secret keys exist only in its bundle."""
    if not re.fullmatch(NAME, host):
        raise SetupError(
            f"{host!r} cannot name a host. Use up to 63 letters, digits, dots, dashes or "
            "underscores."
        )
    if not relay_config.exists():
        raise SetupError(f"There is no {relay_config}. Run `labhand init`, or give --config.")
    config = load_settings(relay_config, RelayConfig)
    if config.broker is None or config.signing is None:
        raise SetupError(f"{relay_config} names no broker. Use the one that `labhand init` wrote.")
    public_key = config.signing.host_keys / f"{host}.pub"
    if public_key.exists():
        raise SetupError(f"{host} is already enrolled. To replace its keys, remove {public_key}.")
    folder = relay_config.parent
    authority = Identity(
        load_text(folder / "authority/ca.crt", str), load_text(folder / "authority/ca.key", str)
    )
    key = SecretKey.generate()
    files = {
        "FORMAT": _FORMAT,
        **_client_files(authority, issue(authority, host), key),
        "keys/relays.pub": load_text(folder / "keys/relays.pub", str),
        "agent.toml": f'host = "{host}"\nstate_dir = "state"\n\n'
        + _link_tables(config.broker.address)
        + 'relay_keys = "keys/relays.pub"\n',
    }
    _create(bundle, _pack(host, files))
    _create(public_key, f"{key.public.to_text()}\n".encode())


def _client_files(authority: Identity, client: Identity, key: SecretKey) -> dict[str, str]:
    return {
        "keys/ca.crt": authority.certificate_pem,
        "keys/tls.crt": client.certificate_pem,
        "keys/tls.key": client.key_pem,
        "keys/signing.key": key.to_text() + "\n",
    }


def _link_tables(broker: Address) -> str:
    return f"""\
[broker]
address = "{broker}"
ca = "keys/ca.crt"
certificate = "keys/tls.crt"
key = "keys/tls.key"

[signing]
key = "keys/signing.key"
"""


def _pack(host: str, files: Mapping[str, str]) -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(f"{host}/{name}")
            entry.size, entry.mode, entry.mtime = len(text.encode()), 0o600, int(time.time())
            archive.addfile(entry, io.BytesIO(text.encode()))
    return packed.getvalue()


def _create(path: Path, content: bytes) -> None:
    """Readable by its owner alone from the first byte, and never over an existing file."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(content)
    except OSError as error:
        raise SetupError(f"Cannot write {path}: {error.strerror}. Choose another path.") from error

"""Mosquitto's config and ACL for a lab."""

from pathlib import Path

from labhand.protocol import topics
from labhand.protocol.settings import Address

# A host's name cannot hold a colon, so no host can be enrolled under this one.
RELAY_USER = "labhand:relay"


def config_text(folder: Path, address: Address, account: str) -> str:
    bind = " 127.0.0.1" if address.host in ("localhost", "127.0.0.1") else ""
    return f"""\
# Start with: mosquitto -c {folder / "mosquitto.conf"}

# Started as root, Mosquitto switches to this account, which must be able to read the files below.
user {account}

listener {address.port}{bind}
cafile {folder / "ca.crt"}
certfile {folder / "broker.crt"}
keyfile {folder / "broker.key"}

# A client's name is the one in its certificate, and the ACL goes by that name.
require_certificate true
use_identity_as_username true
allow_anonymous false
acl_file {folder / "acl"}

# Without this each call waits some 45 ms for Nagle's algorithm.
set_tcp_nodelay true

# A relay that starts gets two retained messages for each host; the default drops all past 1,020.
max_queued_messages 100000
max_packet_size 131072

# Keeps what offline hosts last said across the broker's restarts.
persistence true
persistence_location {folder}/
"""


def acl_text() -> str:
    return f"""\
# Each host reads its own inbox and writes its own outbox, and nothing else.
pattern read {topics.inbox("%u")}
pattern write {topics.outbox("%u", "#")}

user {RELAY_USER}
topic write {topics.inbox("+")}
topic read {topics.outbox("+", "#")}
topic readwrite {topics.echo("+")}
"""

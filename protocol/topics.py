"""MQTT topics. Each begins with its host's name, so that one ACL line confines every host."""

_ROOT = "labhand"


def inbox(host: str) -> str:
    return f"{_ROOT}/{host}/in"


def outbox(host: str, rest: str) -> str:
    return f"{_ROOT}/{host}/out/{rest}"


def presence(host: str) -> str:
    return outbox(host, "presence")


def gone(host: str) -> str:
    return outbox(host, "gone")


def manifest(host: str) -> str:
    return outbox(host, "manifest")


def replies(host: str, relay: str) -> str:
    return outbox(host, f"to/{relay}")


def echo(relay: str) -> str:
    """Where a relay writes to itself."""
    return f"{_ROOT}-relays/{relay}"


def host_of(topic: str) -> str:
    return topic.split("/")[1]

"""The `[consoles.NAME]` and `[profiles.NAME]` tables of the agent's config."""

from collections.abc import Mapping

from labhand.protocol.settings import Settings


class ConsoleSettings(Settings, frozen=True):
    pass


class ProfileSettings(Settings, frozen=True):
    pass


def check_consoles(
    consoles: Mapping[str, ConsoleSettings], profiles: Mapping[str, ProfileSettings]
) -> None:
    """Raises `ValueError` for what is wrong between the tables."""

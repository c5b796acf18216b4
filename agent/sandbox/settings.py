"""The `[shell]` table of the agent's config."""

from labhand.protocol.settings import Settings


class ShellSettings(Settings, frozen=True):
    pass

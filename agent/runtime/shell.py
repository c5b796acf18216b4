"""Offers the host's shell, if its sandbox holds."""

from labhand.agent.runtime.providers import Provider
from labhand.agent.sdk.shell import Shell


class Shells(Provider):
    serves = Shell

"""This host's serial consoles."""

from labhand.agent.runtime.providers import Provider
from labhand.agent.sdk import Console


class Consoles(Provider):
    serves = Console

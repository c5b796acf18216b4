"""A fake adb server with simulated Android TV boxes. See docs/simulator.md."""

from .calls import Call
from .fake import FakeAdb
from .tables import ScenarioError

__all__ = ["Call", "FakeAdb", "ScenarioError"]

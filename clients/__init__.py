"""Programs that people run, and `Lab` for their own. Only the names here are public."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from labhand.clients.lab import Lab, Result, SetupError

__all__ = ["Lab", "Result", "SetupError"]


def __getattr__(name: str) -> Any:
    # On first use, since the command line and pytest import this package at every start.
    if name in __all__:
        return getattr(importlib.import_module("labhand.clients.lab"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

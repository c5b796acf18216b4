"""Typed values to argv, and argv to the one line that a device's shell reads."""

from labhand.agent.quoting.argv import MAX_LINE_BYTES, Argv, quote
from labhand.agent.quoting.keys import Keycode
from labhand.agent.quoting.values import AppName, PackageName, Text, Uri, Value

__all__ = [
    "MAX_LINE_BYTES",
    "AppName",
    "Argv",
    "Keycode",
    "PackageName",
    "Text",
    "Uri",
    "Value",
    "quote",
]

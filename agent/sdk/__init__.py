"""Everything that a command is written with. These names are public; the modules are not."""

from labhand.agent.adb.shell import Output
from labhand.agent.quoting import Keycode, PackageName, Uri, Value
from labhand.agent.sdk.answer import Answer, Data, about
from labhand.agent.sdk.console import Console, ConsoleOutput
from labhand.agent.sdk.definition import command
from labhand.agent.sdk.device import Device
from labhand.agent.sdk.host import Host
from labhand.protocol.problems import Failed, NoAnswer, Problem, Refused
from labhand.protocol.results import Attachment

__all__ = [
    "Answer",
    "Attachment",
    "Console",
    "ConsoleOutput",
    "Data",
    "Device",
    "Failed",
    "Host",
    "Keycode",
    "NoAnswer",
    "Output",
    "PackageName",
    "Problem",
    "Refused",
    "Uri",
    "Value",
    "about",
    "command",
]

"""What docs/commands.md promises to the author of a command."""

import re
from pathlib import Path
from typing import Annotated, Literal

import pytest

from labhand.agent import sdk
from labhand.agent.sdk import Answer, Data, Device, Host, PackageName, about, command
from support.processes import run, wait_for

DOCS = Path(__file__).parents[3] / "docs"
TEXTS = {"cannot_prove": "Anything.", "proves": "Nothing."}

PLUGIN = """
import asyncio
from typing import Annotated
from labhand.agent.sdk import *

class Said(Data):
    text: str

class Channel(Value):
    @classmethod
    def check(cls, text):
        if not text.isdecimal():
            raise Refused("bad_channel", "a channel is a number.", "Give one.")

@command(cannot_prove="Anything.", proves="Nothing.")
async def say(
    device: Device, text: str, channel: Channel | None = None,
    times: Annotated[int, about("How often", le=3)] = 1,
) -> Answer[Said]:
    return Answer("Said.", Said(await device.read("echo", *[text] * times)))

@command(cannot_prove="Anything.", proves="Nothing.", budget_s=0.2)
async def dawdle(host: Host) -> Answer[Said]:
    await asyncio.sleep(60)

@command(cannot_prove="Anything.", proves="Nothing.", effect="write")
async def poke(host: Host) -> Answer[Said]:
    return Answer("Poked.", Said(""))
"""


class Nothing(Data):
    pass


def test_a_plugin_gets_types_quoting_a_budget_and_grants(start_lab):
    lab = start_lab(shell="mksh")
    (lab.config.parent / "plugins/mine.py").write_text(PLUGIN)
    assert run("labhand-agent", "reload", "--config", lab.config).returncode == 0
    wait_for(lambda: "say" in lab.tools(), "the plug-in")

    hostile = "a'; reboot; $(reboot) `reboot`"
    lab.adb.calls.clear()
    assert lab.call("say", device="healthy", text=hostile)["data"] == {"text": f"{hostile}\n"}

    def code(tool, **arguments):
        return lab.call(tool, **arguments)["error"]["code"]

    assert code("say", device="healthy", text="-n") == "reads_as_option"
    assert code("say", device="healthy", text="a", times=4) == "bad_argument"
    assert code("say", device="healthy", text="a", channel="x") == "bad_channel"
    assert code("say", device="healthy", text="a", loud=True) == "unknown_argument"
    assert [call.argv for call in lab.adb.calls if call.serial == "healthy"] == [("echo", hostile)]
    assert code("dawdle") == "timed_out"
    assert code("poke") == "not_granted"


def test_parameters_become_the_schema():
    @command(**TEXTS)
    async def tune(
        device: Device,
        package: PackageName,
        mode: Literal["hd", "sd"] = "hd",
        volume: Annotated[int, about("In steps", ge=0)] | None = None,
    ) -> Answer[Nothing]: ...

    schema = tune.spec.arguments
    assert schema["required"] == ["package"]
    assert schema["properties"]["mode"]["enum"] == ["hd", "sd"]
    assert schema["properties"]["volume"].items() >= {("minimum", 0), ("description", "In steps")}


async def sound(host: Host) -> Answer[Nothing]: ...
async def list_hosts(host: Host) -> Answer[Nothing]: ...
async def camelCase(host: Host) -> Answer[Nothing]: ...
async def no_target(text: str) -> Answer[Nothing]: ...
async def no_result(host: Host) -> dict: ...
async def no_type(host: Host, text) -> Answer[Nothing]: ...
async def reserved(host: Host, select: str) -> Answer[Nothing]: ...


@pytest.mark.parametrize(
    ("handler", "options", "complaint"),
    [
        (sound, {"cannot_prove": " "}, "say what its answer cannot prove"),
        (sound, {"effect": "delete"}, "have the effect"),
        (sound, {"budget_s": 0}, "have a budget"),
        (list_hosts, {}, "one of the relay's tools"),
        (camelCase, {}, "have a name that matches"),
        (no_target, {}, "take its target"),
        (no_result, {}, "be annotated to return"),
        (no_type, {}, "needs a type"),
        (reserved, {}, "is reserved"),
    ],
)
def test_a_mistake_is_named_when_the_command_is_defined(handler, options, complaint):
    with pytest.raises(TypeError, match=complaint):
        command(**TEXTS | options)(handler)


def test_the_manual_has_every_public_name_and_the_example_as_it_is():
    manual = (DOCS / "commands.md").read_text()
    assert [name for name in sdk.__all__ if not re.search(rf"`@?{name}\b", manual)] == []
    assert (DOCS / "examples/plugins/app_running.py").read_text() in manual

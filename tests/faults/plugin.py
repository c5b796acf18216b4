"""Commands that stay in flight until a test lets them go, and leave a line each time they begin."""

import asyncio
from pathlib import Path
from typing import Any

from labhand.agent.sdk import Answer, Data, Device, Host, command

TEXTS = {"cannot_prove": "Anything.", "proves": "Nothing.", "budget_s": 30}


class Anything(Data):
    value: Any = None


def begin(path):
    with Path(path).open("a") as runs:
        print("run", file=runs)


def is_let_go(path):
    return Path(f"{path}.go").exists()


@command(**TEXTS)
async def held_read(host: Host, path: str) -> Answer[Anything]:
    begin(path)
    for _ in range(10_000):
        if is_let_go(path):
            break
        await asyncio.sleep(0.02)
    return Answer("Let go.", Anything())


@command(**TEXTS, effect="write")
async def held_write(host: Host, path: str) -> Answer[Anything]:
    return await held_read.handler(host, path)


@command(**TEXTS | {"budget_s": 1})
async def brief_read(host: Host, path: str) -> Answer[Anything]:
    return await held_read.handler(host, path)


@command(**TEXTS | {"budget_s": 2}, effect="write")
async def brief_write(host: Host, path: str) -> Answer[Anything]:
    return await held_read.handler(host, path)


@command(**TEXTS)
async def streaming_read(device: Device, path: str) -> Answer[Anything]:
    """logcat never ends."""
    await device.read("true")
    begin(path)
    await device.read("logcat")
    return Answer("Ended.", Anything())


@command(**TEXTS, effect="write")
async def streaming_write(device: Device, path: str) -> Answer[Anything]:
    return await streaming_read.handler(device, path)


@command(**TEXTS)
async def time_left(host: Host) -> Answer[Anything]:
    return Answer("Counted.", Anything(host.remaining_s))


@command(**TEXTS)
async def chatter(host: Host) -> Answer[Anything]:
    for step in range(20_000):
        host.progress(step, None, "x" * 2000)
    return Answer("Said.", Anything())


@command(**TEXTS)
async def nest(host: Host, depth: int, given: Any = None) -> Answer[Anything]:
    value = None
    for _ in range(depth):
        value = [value]
    return Answer("Nested.", Anything(value))

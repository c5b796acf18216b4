"""Commands that show the tests what the SDK does."""

import asyncio
import random

from labhand.agent.sdk import Answer, Attachment, Data, Device, Host, command

TEXTS = {"cannot_prove": "Anything.", "proves": "Nothing."}


class Printed(Data):
    stderr: str
    exit_code: int | None
    truncated: bool


class Count(Data):
    count: int


@command(**TEXTS, budget_s=30)
async def cat(
    device: Device, path: str, max_bytes: int = 20_000_000, give_up_s: float | None = None
) -> Answer[Printed]:
    output = await device.run("cat", path, max_bytes=max_bytes, timeout_s=give_up_s)
    return Answer(
        "Printed.",
        Printed(output.error_text, output.exit_code, output.truncated),
        attachments=[Attachment("stdout", "application/octet-stream", output.stdout)],
    )


@command(**TEXTS, budget_s=30)
async def picture(host: Host, size: int, padding: str = "") -> Answer[Count]:
    content = random.Random(size).randbytes(size)
    return Answer(
        "Drawn.", Count(len(padding)), attachments=[Attachment("a", "image/png", content)]
    )


@command(**TEXTS, budget_s=30)
async def wait(host: Host) -> Answer[Count]:
    host.progress(1, 2, "half way")
    await asyncio.Event().wait()


@command(**TEXTS)
async def faulty(host: Host) -> Answer[Count]:
    raise KeyError("oops")


@command(**TEXTS, effect="write", budget_s=30)
async def mark(device: Device, text: str = "marked") -> Answer[Count]:
    await device.read("echo", text)
    return Answer("Marked.", Count(1))

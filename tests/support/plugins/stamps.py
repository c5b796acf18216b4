"""Two commands whose answers differ on every box, one of which says that this means nothing."""

from labhand.agent.sdk import Answer, Data, Device, command


class Inner(Data):
    serial: str


class Stamp(Data):
    nested: list[Inner]


@command(cannot_prove="Anything.", proves="Nothing.")
async def stamp(device: Device) -> Answer[Stamp]:
    await device.read("true")
    return Answer("Stamped.", Stamp([Inner(device.serial)]))


@command(cannot_prove="Anything.", proves="Nothing.", volatile=["serial"])
async def steady_stamp(device: Device) -> Answer[Stamp]:
    return await stamp.handler(device)

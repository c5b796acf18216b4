from labhand.agent.adb.box import Dropped
from labhand.agent.sdk import Answer, Data, Device, command


class Reboot(Data):
    accepted: bool


@command(
    cannot_prove="That the box came back, or even that it finished shutting down.",
    proves="That the box took the order to reboot. Its log is lost, so read that first.",
    ask_next="list_devices in a minute, then device_health for the uptime.",
    effect="write",
)
async def reboot_device(device: Device) -> Answer[Reboot]:
    try:
        await device.read("reboot")
        ending = "accepted the reboot"
    except Dropped:
        # `reboot` does not return: it waits to be killed along with adbd.
        ending = "dropped the connection after `reboot`, as a box that reboots does"
    summary = f"{device.name} {ending}. This does not prove that it came back."
    return Answer(summary, Reboot(accepted=True))

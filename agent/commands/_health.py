"""Questions about a box's resources."""

from labhand.agent.android.health import Storage, parse_storage
from labhand.agent.sdk import Device


async def read_storage(device: Device) -> Storage:
    # Not `dumpsys diskstats`, which writes a file to time the disk.
    return parse_storage(await device.read("df", "-k", "/data"))

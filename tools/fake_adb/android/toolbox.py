"""The small programs: getprop, echo, date, cat and df."""

import re
from datetime import UTC

from ..calls import Answer, Argv, to_bytes
from .device import DECODERS, Device
from .history import history_of

_MEMORY_MB = 2000
_STORAGE_MB = 5000


def getprop(device: Device, arguments: Argv) -> Answer:
    if arguments:
        default = "".join(arguments[1:2])
        return Answer.lines([device.properties.get(arguments[0]) or default])
    return Answer.lines([f"[{key}]: [{value}]" for key, value in sorted(device.properties.items())])


def echo(device: Device, arguments: Argv) -> Answer:
    if arguments[:1] == ("-n",):
        return Answer(to_bytes(" ".join(arguments[1:])))
    return Answer.lines([" ".join(arguments)])


def date(device: Device, arguments: Argv) -> Answer:
    now = device.local(device.now())
    layout = "%a %b %e %H:%M:%S %Z %Y"
    for argument in arguments:
        if argument == "-u":
            now = now.astimezone(UTC)
        elif argument.startswith("+"):
            layout = argument[1:]
        else:
            return Answer.error(f"date: bad date '{argument}'")

    def expand(code: re.Match[str]) -> str:
        # The C library's %s would read the time as the host's local time.
        if code[0] == "%s":
            return str(int(now.timestamp()))
        if code[0] == "%N":
            return f"{now.microsecond:06}000" if device.sdk >= 28 else "N"
        return now.strftime(code[0])

    return Answer.lines([re.sub(r"%[A-Za-z%]", expand, layout)])


def cat(device: Device, arguments: Argv) -> Answer:
    uptime = device.now() - history_of(device).booted
    memory = {
        "MemTotal": _MEMORY_MB,
        "MemFree": 40,
        "MemAvailable": device.box.free_memory_mb,
        "Cached": 90,
    }
    codecs = "".join(
        f'<MediaCodec name="{name}" type="{mime}" />\n' for name, mime in DECODERS.items()
    )
    partition = "vendor" if device.sdk >= 26 else "system"
    files = {
        "/proc/uptime": f"{uptime:.2f} {uptime * 3.4:.2f}\n",
        "/proc/loadavg": "2.41 2.30 2.18 1/1042 9003\n",
        "/proc/meminfo": "".join(f"{name}: {size * 1024:12} kB\n" for name, size in memory.items()),
        f"/{partition}/etc/media_codecs.xml": f"<Decoders>\n{codecs}</Decoders>\n",
    }
    found = "".join(files.get(path, "") for path in arguments)
    missing = "".join(
        f"cat: {path}: No such file or directory\n" for path in arguments if path not in files
    )
    return Answer(to_bytes(found), to_bytes(missing), 1 if missing else 0)


def df(device: Device, arguments: Argv) -> Answer:
    if device.sdk < 24:
        return Answer.error("-k: No such file or directory")
    total, free = _STORAGE_MB * 1024, device.box.free_storage_mb * 1024
    used = total - free
    return Answer.lines(
        [
            "Filesystem      1K-blocks    Used Available Use% Mounted on",
            f"/dev/block/dm-5 {total:9} {used:7} {free:9} {-(-100 * used // total):3}% /data",
        ]
    )

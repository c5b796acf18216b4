"""pidof and ps."""

from ..calls import Answer, Argv
from .device import FIRST_APP_UID, Device
from .history import SYSTEM_PID, history_of

_ZYGOTE_PID = 310
_DEFAULT_COLUMNS = "USER,PID,PPID,VSZ,RSS,WCHAN,ADDR,S,NAME"
_WIDTHS = {"USER": "<12", "WCHAN": "<10", "S": "", "NAME": "", "ARGS": "", "CMDLINE": ""}


def pidof(device: Device, arguments: Argv) -> Answer:
    pids = [row["PID"] for row in _table(device) if row["NAME"] in arguments]
    return Answer.lines([" ".join(pids)]) if pids else Answer(exit_code=1)


def ps(device: Device, arguments: Argv) -> Answer:
    rows = _table(device)
    if device.sdk < 26:
        return _toolbox_ps(rows, arguments)
    chosen: list[str] = []
    everything = False
    words = iter(arguments)
    for word in words:
        if not word.startswith("-") or word[1:].lstrip("Ae") not in ("", "o"):
            return Answer.error(f"ps: Unknown option '{word.lstrip('-')}'")
        everything |= word != "-o"
        if word.endswith("o"):
            chosen += next(words, "").upper().split(",")
    columns = chosen or _DEFAULT_COLUMNS.split(",")
    if unknown := [column for column in columns if column not in rows[0]]:
        return Answer.error(f"ps: bad -o '{unknown[0]}'")
    shown = [row for row in rows if everything or row["USER"] == "shell"]
    return Answer.lines(
        [
            " ".join(format(row[name], _WIDTHS.get(name, ">7")) for name in columns).rstrip()
            for row in ({name: name for name in columns}, *shown)
        ]
    )


def _toolbox_ps(rows: list[dict[str, str]], arguments: Argv) -> Answer:
    """The old ps reads any word that it does not know, even `-A`, as a name to look for."""
    layout = "{USER:<9} {PID:<5} {PPID:<5} {VSZ:<7} {RSS:<6} ffffffff 00000000 {S} {NAME}"
    shown = [row for row in rows if not arguments or arguments[-1] in (row["NAME"], row["PID"])]
    header = "USER      PID   PPID  VSIZE   RSS    WCHAN    PC         NAME"
    return Answer.lines([header, *(layout.format_map(row) for row in shown)])


def _table(device: Device) -> list[dict[str, str]]:
    processes = [
        (0, 1, 0, "init"),
        (0, _ZYGOTE_PID, 1, "zygote"),
        (1000, SYSTEM_PID, _ZYGOTE_PID, "system_server"),
        *(
            (device.packages[name].uid, pid, _ZYGOTE_PID, name)
            for name, pid in history_of(device).running.items()
        ),
        (2000, 9001, 1, "sh"),
        (2000, 9003, 9001, "ps"),
    ]
    users = {0: "root", 1000: "system", 2000: "shell"}
    return [
        {
            "USER": users.get(uid, f"u0_a{uid - FIRST_APP_UID}"),
            "UID": str(uid),
            "PID": str(pid),
            "PPID": str(parent),
            "VSZ": str(1_000_000 + pid * 12),
            "RSS": str(40_000 + pid * 4),
            "WCHAN": "0",
            "ADDR": "0",
            "S": "S",
            **dict.fromkeys(("NAME", "ARGS", "CMDLINE"), name),
        }
        for uid, pid, parent, name in processes
    ]

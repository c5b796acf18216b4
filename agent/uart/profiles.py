"""A profile, ready for use: how to recognise and address what is at the far end of a console."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from labhand.agent.uart.settings import ProfileSettings, complete_profile

_NEVER = r"\A(?!)"


@dataclass(frozen=True)
class Profile:
    name: str
    has_prompt: bool
    prompt: re.Pattern[str]
    login_prompt: re.Pattern[str]
    password_prompt: re.Pattern[str]
    noise: re.Pattern[str]
    """A whole line that the board may print at any moment, even inside another."""
    prints_noise: re.Pattern[str]
    booting: re.Pattern[str]
    autoboot: re.Pattern[str]
    goes_down: re.Pattern[str]
    stop_autoboot: bytes
    bootloader: "Profile | None"
    reboot: str
    syntax: str
    max_line: int
    burst: int
    echo: bool
    enter_repeats: bool


def load_profile(
    name: str, profiles: Mapping[str, ProfileSettings], *, with_bootloader: bool = True
) -> Profile:
    table = complete_profile(name, profiles)
    bootloader = None
    if with_bootloader and table.bootloader:
        bootloader = load_profile(table.bootloader, profiles, with_bootloader=False)
    return Profile(
        name=name,
        has_prompt=bool(table.prompt),
        prompt=_pattern(table.prompt),
        login_prompt=_pattern(table.login_prompt),
        password_prompt=_pattern(table.password_prompt),
        noise=_pattern(table.noise and rf"(?:{table.noise})[^\n]*\n"),
        prints_noise=_pattern(table.prints_noise),
        booting=_pattern("|".join(filter(None, (table.booting, table.autoboot)))),
        autoboot=_pattern(table.autoboot),
        goes_down=_pattern(table.goes_down),
        stop_autoboot=(table.stop_autoboot or "").encode(),
        bootloader=bootloader,
        reboot=table.reboot or "",
        syntax=table.syntax or "posix",
        max_line=table.max_line or 0,
        burst=table.burst or 1,
        echo=bool(table.echo),
        enter_repeats=bool(table.enter_repeats),
    )


def _pattern(text: str | None) -> re.Pattern[str]:
    return re.compile(text or _NEVER)

"""What `getprop` says about the box and its build."""

from msgspec import Struct

from labhand.agent.android.numbers import whole_number
from labhand.agent.android.unreadable import Unreadable, cut_off

_QUERY = "getprop"


class Build(Struct, frozen=True):
    model: str
    fingerprint: str
    sdk: int
    manufacturer: str | None
    release: str | None
    build_type: str | None
    security_patch: str | None
    abis: list[str]
    locale: str | None
    timezone: str | None
    boot_completed: bool


def parse_build(text: str) -> Build:
    def value(name: str) -> str | None:
        # A box has about a thousand properties; finding a dozen is cheaper than splitting all.
        key = f"[{name}]: ["
        start = text.find(key)
        if start < 0:
            return None
        end = text.find("\n", start)
        return text[start + len(key) : end if end >= 0 else None].rstrip("\r")[:-1] or None

    if "]: [" not in text:
        raise Unreadable(_QUERY, "lists no properties", text)
    if not text[-100:].rstrip().endswith("]"):
        raise cut_off(_QUERY, text)
    model, fingerprint = value("ro.product.model"), value("ro.build.fingerprint")
    sdk = whole_number(value("ro.build.version.sdk"))
    if not (model and fingerprint and sdk):
        raise Unreadable(_QUERY, "lacks the model, fingerprint or API level; it ends", text[-120:])
    abis = value("ro.product.cpu.abilist") or value("ro.product.cpu.abi")
    return Build(
        model=model,
        fingerprint=fingerprint,
        sdk=sdk,
        manufacturer=value("ro.product.manufacturer"),
        release=value("ro.build.version.release"),
        build_type=value("ro.build.type"),
        security_patch=value("ro.build.version.security_patch"),
        abis=abis.split(",") if abis else [],
        locale=value("persist.sys.locale") or value("ro.product.locale"),
        timezone=value("persist.sys.timezone"),
        boot_completed=value("sys.boot_completed") == "1",
    )

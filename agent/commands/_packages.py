"""Questions to the package manager that several commands ask."""

from labhand.agent.android.handlers import Handler, parse_candidates, parse_choice
from labhand.agent.android.package_dump import Absent, Package, parse_package
from labhand.agent.android.package_list import parse_package_list
from labhand.agent.android.unreadable import Unreadable
from labhand.agent.sdk import Device, Failed, PackageName, Uri

# Android 7 brought `cmd`, and the first dump that names a package which it cannot find.
FIRST_API_WITH_CMD = 24


async def ask_package_service(
    device: Device, program: str, *arguments: str, timeout_s: float | None = None
) -> str:
    """Like `Device.read`, but `dumpsys` and `cmd` may also complain on stderr and exit with 0."""
    output = await device.run(program, "package", *arguments, timeout_s=timeout_s)
    text, complaint = output.text, output.error_text
    if output.truncated:
        raise Unreadable(f"{program} package", "is too long to be an answer", text)
    if output.exit_code != 0 or (complaint.strip() and not text.strip()):
        fault = f"is an error, with exit code {output.exit_code}"
        raise Unreadable(f"{program} package", fault, complaint or text)
    return text


async def read_package(
    device: Device, package: PackageName, timeout_s: float | None = None
) -> Package | Absent:
    dump = await ask_package_service(device, "dumpsys", package, timeout_s=timeout_s)
    return await interpret_dump(device, package, dump)


async def interpret_dump(device: Device, package: PackageName, dump: str) -> Package | Absent:
    # An old box prints nothing for an unknown package, but so does a broken one: ask another way.
    if not dump.strip() and await device.api_level() < FIRST_API_WITH_CMD:
        listed = parse_package_list(await device.read("pm", "list", "packages"))
        if all(entry.package != package for entry in listed):
            return Absent(f"pm list packages: {len(listed)} packages, none of them {package}")
    return parse_package(dump, package)


async def link_candidates(device: Device, uri: Uri) -> list[Handler]:
    return parse_candidates(await _ask(device, "query-activities", *_view(uri)))


async def link_choice(device: Device, uri: Uri) -> Handler | None:
    return parse_choice(await _ask(device, "resolve-activity", *_view(uri)))


async def launcher_entries(device: Device, category: str) -> list[Handler]:
    intent = ("-a", "android.intent.action.MAIN", "-c", category)
    return parse_candidates(await _ask(device, "query-activities", *intent))


def _view(uri: Uri) -> tuple[str, ...]:
    # startActivity passes over filters without DEFAULT; the shell's query does not, unless told.
    return ("-a", "android.intent.action.VIEW", "-c", "android.intent.category.DEFAULT", "-d", uri)


async def _ask(device: Device, question: str, *intent: str) -> str:
    api = await device.api_level()
    if api < FIRST_API_WITH_CMD:
        raise Failed(
            "android_too_old",
            f"{device.name} runs API {api}, and Android cannot be asked which activity takes an "
            f"intent before API {FIRST_API_WITH_CMD}.",
            "Use app_links to see the schemes that one app registers.",
        )
    return await ask_package_service(device, "cmd", question, "--brief", *intent)

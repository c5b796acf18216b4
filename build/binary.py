"""`python build/binary.py [FOLDER]` packs the agent for this machine's architecture into dist/."""

import hashlib
import platform
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from labhand.agent.adb.launcher import bundled_adb
from labhand.protocol.version import RELEASE, release_order

_HERE = Path(__file__).resolve().parent


def main(output: Path) -> None:
    if sys.platform != "linux" or not (shutil.which("objdump") and shutil.which("strip")):
        sys.exit("The binary is built on Linux, with binutils. Debian: apt install binutils")
    name = f"labhand-agent-{RELEASE}-linux-{platform.machine()}"
    tarball = output / f"{name}.tar.gz"
    with tempfile.TemporaryDirectory(prefix="labhand-binary-") as work:
        folder = _freeze(Path(work))
        if adb := bundled_adb():
            shutil.copy(adb, folder / "_internal/adb")
        _pack(folder, name, tarball)
        floor = _glibc_floor(folder)
    checksum = hashlib.sha256(tarball.read_bytes()).hexdigest()
    Path(f"{tarball}.sha256").write_text(f"{checksum}  {tarball.name}\n")
    print(f"{tarball}: {tarball.stat().st_size / 1e6:.1f} MB, needs glibc {floor} or later")


def _freeze(work: Path) -> Path:
    # PyInstaller's default work folder is build/, where it would delete sources.
    places = ["--workpath", str(work / "work"), "--distpath", str(work / "dist")]
    spec = str(_HERE / "labhand-agent.spec")
    subprocess.run(
        [sys.executable, "-P", "-m", "PyInstaller", "--log-level=ERROR", *places, spec], check=True
    )
    return work / "dist/labhand-agent"


def _pack(folder: Path, name: str, tarball: Path) -> None:
    def impersonal(entry: tarfile.TarInfo) -> tarfile.TarInfo:
        entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "root", "root"
        entry.mode = 0o755 if entry.mode & 0o100 else 0o644
        return entry

    tarball.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(tarball, "w:gz", compresslevel=6) as archive:
        archive.add(folder, name, filter=impersonal)


def _glibc_floor(folder: Path) -> str:
    """The newest glibc that any bundled file asks for. The machine that builds decides it."""
    files = [folder / "labhand-agent", *folder.rglob("adb"), *folder.rglob("*.so*")]
    headers = subprocess.run(["objdump", "-p", *files], capture_output=True, text=True, check=False)
    return max(re.findall(r"GLIBC_([0-9.]+)", headers.stdout), key=release_order)


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else _HERE.parent / "dist")

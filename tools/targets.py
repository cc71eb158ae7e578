"""The systems that wheels are built for, and a Python of each that runs under QEMU."""

from __future__ import annotations

import shlex
import shutil
from pathlib import Path
from typing import NamedTuple

from tools import provision
from tools.shell import BUILD, Failure, run

_ENVIRONMENTS = BUILD / "environments"


class Arch(NamedTuple):
    debian: str
    machine: str
    triplet: str
    qemu: str
    cpus: tuple[str, ...]  # oldest first


# Trixie signs return addresses, and with the architected cipher QEMU runs its Python five times slower.
_MAX = "max,pauth-impdef=on"
ARM64 = Arch("arm64", "aarch64", "aarch64-linux-gnu", "qemu-aarch64", ("cortex-a53", "cortex-a72", "cortex-a76", _MAX))
ARMHF = Arch("armhf", "armv7l", "arm-linux-gnueabihf", "qemu-arm", ("cortex-a7",))


class Target(NamedTuple):
    arch: Arch
    suite: str
    python: str

    @property
    def abi(self) -> str:
        return "cp" + self.python.replace(".", "")

    @property
    def name(self) -> str:
        return f"{self.abi}-{self.arch.machine}"

    @property
    def interpreter(self) -> Path:
        """The Python that `install` leaves."""
        return _ENVIRONMENTS / self.name / "bin/python"

    def root(self) -> Path:
        return provision.root(self.suite, self.arch.debian)


BOOKWORM_64 = Target(ARM64, "bookworm", "3.11")
TRIXIE_64 = Target(ARM64, "trixie", "3.13")
BOOKWORM_32 = Target(ARMHF, "bookworm", "3.11")
TRIXIE_32 = Target(ARMHF, "trixie", "3.13")
TARGETS = {target.name: target for target in (BOOKWORM_64, TRIXIE_64, BOOKWORM_32, TRIXIE_32)}


def environment(target: Target, name: str) -> Path:
    """The Python of a new virtual environment over the release's packages, as on a Pi. QEMU_CPU picks the core.

    That Python is a script which starts QEMU and gives its own path as the program's name. So `sys.executable` is the
    script, and child processes work without binfmt.
    """
    root, folder = target.root(), _ENVIRONMENTS / name
    shutil.rmtree(folder, ignore_errors=True)
    site = folder / f"lib/python{target.python}/site-packages"
    site.mkdir(parents=True)
    (site / "pytest.pth").write_text(f"{root / 'pytest'}\n")
    (folder / "pyvenv.cfg").write_text(f"home = {root}/usr/bin\ninclude-system-site-packages = true\n")
    python = folder / "bin/python"
    python.parent.mkdir()
    start = shlex.join([target.arch.qemu, "-L", str(root), "-0", str(python), f"{root}/usr/bin/python{target.python}"])
    python.write_text(f'#!/bin/sh\nexport QEMU_CPU="${{QEMU_CPU:-{target.arch.cpus[0]}}}"\nexec {start} "$@"\n')
    python.chmod(0o755)
    return python


def install(target: Target, wheel: Path, name: str = "") -> Path:
    """Installs the wheel with the release's own pip, which must be content with the release's own NumPy."""
    python = environment(target, name or target.name)
    pip = ["-m", "pip"]
    if target.arch.machine == "armv7l":
        # pip reads the float ABI from the interpreter's ELF header, and ours is a script.
        real = f"{target.root()}/usr/bin/python{target.python}"
        pip = ["-c", f"import runpy, sys; sys.executable = {real!r}; runpy.run_module('pip', run_name='__main__')"]
    run(python, *pip, "install", "--isolated", "--no-index", "--no-compile", "--disable-pip-version-check", wheel)
    if strays := list(python.parent.parent.glob("lib/*/site-packages/numpy*")):
        raise Failure(f"pip installed {strays[0].name} over the system's NumPy")
    return python

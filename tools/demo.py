"""Cuts a person out of a photo with a published segmentation model, on the NEON kernels."""

from __future__ import annotations

import platform
import shutil
import sys
import tempfile
import zipfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tools import provision, targets, wheels
from tools.shell import BUILD, CACHE, Word, run, say
from tools.targets import BOOKWORM_64

MODEL = ("mediapipe==0.10.14", "mediapipe/modules/selfie_segmentation/selfie_segmentation.tflite")
PHOTO = ("scikit-image==0.25.2", "skimage/data/astronaut.png")

_RUN_AND_LIST_KERNELS = """
import sys
import pineon.cli
from pineon import _native

if status := pineon.cli.main(sys.argv[1:]):
    sys.exit(status)
print(f"instruction set: {pineon.cpu_info().isa}; kernels that ran:", *sorted(_native.planned_kernels()), sep="\\n  ")
"""


def fetch(requirement: str, member: str, pip: Sequence[Word]) -> Path:
    """One file from its makers' wheel. Nothing is installed, so any platform's wheel serves on any host."""
    path = CACHE / "demo" / Path(member).name
    if not path.exists():
        say(f"fetching {path.name} from the {requirement} wheel")
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            pinned = ["--platform=manylinux2014_x86_64", "--python-version=3.11", "--only-binary=:all:"]
            run(*pip, "download", "--no-deps", *pinned, "--dest", folder, requirement)
            with zipfile.ZipFile(next(Path(folder).glob("*.whl"))) as wheel:
                shutil.move(wheel.extract(member, folder), path)
    return path


def _neon_python() -> tuple[Path, dict[str, Word]]:
    if platform.machine() == "x86_64":
        return targets.install(BOOKWORM_64, wheels.cross(BOOKWORM_64)), {"QEMU_CPU": "cortex-a76"}
    provision.packages("python3-numpy", "python3-pil")  # a 32-bit Pi finds no wheels of them
    folder = BUILD / "environments/demo"
    run(sys.executable, "-m", "venv", "--clear", "--system-site-packages", folder)
    run(folder / "bin/pip", "install", "--quiet", f"{wheels.native()}[cli]")
    return folder / "bin/python", {}


def main() -> None:
    pip = [provision.build_tools() / "pip"]
    with ThreadPoolExecutor() as pool:
        downloads = [pool.submit(fetch, *file, pip) for file in (MODEL, PHOTO)]
        python, environment = _neon_python()
    model, photo = (download.result() for download in downloads)
    cutout = BUILD / "cutout.png"
    say(f"pineon run {model.name} {photo.name} -o build/{cutout.name}" + ", under QEMU as a Pi 5" * bool(environment))
    run(python, "-c", _RUN_AND_LIST_KERNELS, "run", model, photo, "-o", cutout, env=environment, live=True)
    say(f"the picture is {cutout}")

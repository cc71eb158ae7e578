"""Cuts a person out of a photo with a published segmentation model, on the NEON kernels."""

from __future__ import annotations

import platform
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tools import corpus, provision, targets, wheels
from tools.shell import BUILD, CACHE, Word, run, say
from tools.targets import BOOKWORM_64

_FILES = "models/selfie_segmentation.tflite", "photos/astronaut.png"

_RUN_AND_LIST_KERNELS = """
import sys
import pineon.cli
from pineon import _native

if status := pineon.cli.main(sys.argv[1:]):
    sys.exit(status)
print(f"instruction set: {pineon.cpu_info().isa}; kernels that ran:", *sorted(_native.planned_kernels()), sep="\\n  ")
"""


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
        downloads = [pool.submit(corpus.fetch, corpus.listed()[name], CACHE / "demo", pip) for name in _FILES]
        python, environment = _neon_python()
    model, photo = (download.result() for download in downloads)
    cutout = BUILD / "cutout.png"
    say(f"pineon run {model.name} {photo.name} -o build/{cutout.name}" + ", under QEMU as a Pi 5" * bool(environment))
    run(python, "-c", _RUN_AND_LIST_KERNELS, "run", model, photo, "-o", cutout, env=environment, live=True)
    say(f"the picture is {cutout}")

"""Prints a digest of what each corpus, voice and YOLO model compiles to, for each core and precision."""

from __future__ import annotations

import argparse

from tools import host, targets, wheels
from tools.shell import run
from tools.targets import BOOKWORM_64

_ENVIRONMENT = {"PYTHONPATH": "tests", "QEMU_CPU": "cortex-a76"}


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Arguments after -- choose models and cores: ./dev digests -- yolo --cores cortex-a72"
    parser.add_argument("--native", action="store_true", help="with this machine's kernels, which is much quicker")


def main(options: argparse.Namespace) -> None:
    host.install_tools(everything=False)
    host.install_pineon()
    python, module = host.BIN / "python", ["-m", "support.digests", *options.rest]
    if not options.native:
        run(python, *module, "--prepare", env=_ENVIRONMENT)
        python = targets.install(BOOKWORM_64, wheels.cross(BOOKWORM_64))
    run(python, *module, env=_ENVIRONMENT, live=True)

"""`pineon info`."""

from __future__ import annotations

import argparse
import os
import platform
import textwrap
from typing import Any

import numpy as np

from pineon import __version__, _native
from pineon.cli import console
from pineon.machine import INSTRUCTION_SETS, cpu_info, system_text


def is_emulated() -> bool:
    """Whether Arm code is running on a kernel for x86, as under qemu-user, which lets these files through."""
    if not platform.machine().startswith(("aarch64", "arm")):
        return False
    hosts = system_text("/proc/sys/kernel/arch") + system_text("/sys/devices/system/cpu/modalias")
    return "x86" in hosts or "vendor_id" in system_text("/proc/cpuinfo")


def _chosen_kernels() -> dict[str, list[str]]:
    """For each family, the dtypes that it has and the widest instruction set that each runs on here."""
    best: dict[tuple[str, str], tuple[int, list[str]]] = {}
    for row in _native.usable_kernels():
        family, _, dtype, needs, *tuned = row.split("/")
        rank = INSTRUCTION_SETS.index(needs), tuned
        best[family, dtype] = max(rank, best.get((family, dtype), rank))
    chosen: dict[str, list[str]] = {}
    for (family, dtype), (level, tuned) in sorted(best.items()):
        chosen.setdefault("/".join([INSTRUCTION_SETS[level], *tuned]), []).append(f"{family}:{dtype}")
    return chosen


def main(options: argparse.Namespace) -> int:
    cpu = cpu_info()
    report: dict[str, Any] = {
        "pineon": __version__,
        "python": platform.python_version(),
        "numpy": np.__version__,
        "system": f"{platform.system()} {platform.release()} {platform.machine()} {' '.join(platform.libc_ver())}",
        "board": system_text("/proc/device-tree/model") or None,
        "emulated": is_emulated(),
        "isa": cpu.isa,
        "detected_isa": _native.detected_cpu()[0],
        "core": cpu.core,
        "threads": cpu.threads,
        "environment": {name: os.environ[name] for name in ("PINEON_ISA", "PINEON_NUM_THREADS") if name in os.environ},
    }
    kernels = _chosen_kernels()
    if options.json:
        console.say_json({**report, "kernels": kernels})
        return 0
    for name, value in {**report, **report["environment"]}.items():
        if name != "environment" and value is not None:
            console.say(f"{name:14} {('no', 'yes')[value] if isinstance(value, bool) else value}")
    for isa, rows in kernels.items():
        families: dict[str, list[str]] = {}
        for family, _, dtype in (row.partition(":") for row in rows):
            families.setdefault(family, []).append(dtype)
        console.say(f"{isa} kernels:")
        for line in textwrap.wrap(" ".join(f"{name}({','.join(dtypes)})" for name, dtypes in families.items()), 110):
            console.say(f"  {line}")
    return 0

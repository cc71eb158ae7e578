"""The CPU that we are on, and how much of it is ours."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import NamedTuple

from pineon import _native
from pineon.errors import ArgumentError

_INSTRUCTION_SETS = ("scalar", "neon", "neon-v8.2")


class CpuInfo(NamedTuple):
    isa: str  # "scalar", "neon", or "neon-v8.2" with the dot product and fp16
    core: str  # the core that kernels are scheduled for, or "generic"
    threads: int  # what `threads=None` means


def cpu_info() -> CpuInfo:
    """The instruction set and core that pineon plans for, and its default thread count."""
    return CpuInfo(*_native.cpu(), default_threads())


_available: int | None = None


def default_threads() -> int:
    """`PINEON_NUM_THREADS`, or else the cores that the affinity and the cgroup's quota allow."""
    global _available
    if setting := os.environ.get("PINEON_NUM_THREADS", "").strip():
        if not (setting.isdecimal() and len(setting) < 10 and int(setting) >= 1):
            raise ArgumentError(f"PINEON_NUM_THREADS must be a whole number of 1 or more, not {setting!r}")
        return int(setting)
    if _available is None:
        _available = min(cgroup_quotas(), default=1 << 30)
    return min(_available, len(os.sched_getaffinity(0)))


def cgroup_quotas(root: str = "/") -> Iterator[int]:
    """The CPU quota, in cores rounded up, of our control group and of each one above it that has one."""
    groups = [line.split(":", 2) for line in _read(root, "proc/self/cgroup").splitlines()]
    for path in {"/", *(group[2] for group in groups if len(group) == 3)}:
        parts = [part for part in path.split("/") if part]
        for depth in range(len(parts) + 1):
            version_2 = _read(root, "sys/fs/cgroup", *parts[:depth], "cpu.max").split()
            version_1 = [
                _read(root, "sys/fs/cgroup/cpu", *parts[:depth], f"cpu.cfs_{n}_us") for n in ("quota", "period")
            ]
            for words in (version_2, version_1):
                if len(words) == 2 and all(word.isdecimal() and int(word) > 0 for word in words):
                    yield -(-int(words[0]) // int(words[1]))


def _read(*parts: str) -> str:
    try:
        with open(os.path.join(*parts), "rb") as file:
            return os.fsdecode(file.read()).strip()
    except OSError:
        return ""


def _lower_instruction_set() -> None:
    if setting := os.environ.get("PINEON_ISA", "").strip():
        if setting.lower() not in _INSTRUCTION_SETS:
            raise ArgumentError(f"PINEON_ISA must be one of {', '.join(_INSTRUCTION_SETS)}, not {setting!r}")
        _native.assume_cpu(setting.lower(), _native.cpu()[1])


_lower_instruction_set()

"""The CPU that we are on, and how much of it is ours."""

from __future__ import annotations

import functools
import operator
import os
import resource
import sys
from collections.abc import Iterator
from typing import Any

from pineon import _native
from pineon.errors import ArgumentError
from pineon.options import MAX_THREADS
from pineon.records import NamedTuple
from pineon.shapes.arguments import shown

INSTRUCTION_SETS = ("scalar", "neon", "neon-v8.2")


class CpuInfo(NamedTuple):
    isa: str  # "scalar", "neon", or "neon-v8.2" with the dot product and fp16
    core: str  # the core that kernels are scheduled for, or "generic"
    threads: int  # what `threads=None` means


def cpu_info() -> CpuInfo:
    """The instruction set and core that pineon plans for, and its default thread count."""
    return CpuInfo(*_native.cpu(), default_threads())


def default_threads() -> int:
    """`PINEON_NUM_THREADS`, or else the big cores that the affinity and the cgroup's quota allow."""
    if setting := os.environ.get("PINEON_NUM_THREADS", "").strip():
        if not (setting.isdecimal() and len(setting) < 10 and int(setting) >= 1):
            raise ArgumentError(f"PINEON_NUM_THREADS must be a whole number of 1 or more, not {setting!r}")
        return int(setting)
    allowed = os.sched_getaffinity(0)
    return min(_quota(), len(allowed.difference(_native.little_cores()) or allowed))


def thread_count(op: str, threads: Any) -> int:
    if threads is None:
        return default_threads()
    try:
        count = operator.index(threads)
    except TypeError:
        count = 0
    if not 1 <= count <= MAX_THREADS or isinstance(threads, bool):
        raise ArgumentError(f"{op}: threads must be None or an integer from 1 to {MAX_THREADS}, not {shown(threads)}")
    return count


@functools.cache
def _quota() -> int:
    return min(cgroup_quotas(), default=1 << 30)


def cgroup_quotas(root: str = "/") -> Iterator[int]:
    """The CPU quota, in cores rounded up, of our control group and of each one above it that has one."""
    for folder in _cgroup_folders(root, "cpu"):
        words = system_text(folder, "cpu.max").split()
        words = words or [system_text(folder, f"cpu.cfs_{name}_us") for name in ("quota", "period")]
        if len(words) == 2 and all(word.isdecimal() and int(word) > 0 for word in words):
            yield -(-int(words[0]) // int(words[1]))


def usable_memory() -> int:
    """The bytes that this process may use: the least of the machine's, its control groups' and its own limits."""
    own = (resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA))
    return min([_shared_memory(), *(limit for limit in own if limit > 0)])


@functools.cache
def _shared_memory() -> int:
    return min(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), sys.maxsize, *cgroup_memory_limits())


def cgroup_memory_limits(root: str = "/") -> Iterator[int]:
    for folder in _cgroup_folders(root, "memory"):
        if (limit := system_text(folder, "memory.max") or system_text(folder, "memory.limit_in_bytes")).isdecimal():
            yield int(limit)


def _cgroup_folders(root: str, controller: str) -> Iterator[str]:
    """Our group's folder and those above it. In version 1 each controller has its own mount, and its own groups."""
    top = os.path.join(root, "sys/fs/cgroup")
    paths = {"": "", controller: ""}  # by mount
    for line in system_text(root, "proc/self/cgroup").splitlines():
        controllers, _, path = line.partition(":")[2].partition(":")
        if not controllers:
            paths[""] = path
        elif controller in (names := controllers.split(",")):
            paths |= dict.fromkeys((controller, controllers, ",".join(reversed(names))), path)
    for mount, path in paths.items():
        parts = [part for part in path.split("/") if part]
        for depth in range(len(parts) + 1):
            yield os.path.join(top, mount, *parts[:depth])


def system_text(*parts: str) -> str:
    try:
        with open(os.path.join(*parts), "rb") as file:
            return os.fsdecode(file.read()).strip("\0\n ")
    except (OSError, ValueError):
        return ""


def _lower_instruction_set() -> None:
    if setting := os.environ.get("PINEON_ISA", "").strip():
        if setting.lower() not in INSTRUCTION_SETS:
            raise ArgumentError(f"PINEON_ISA must be one of {', '.join(INSTRUCTION_SETS)}, not {setting!r}")
        _native.assume_cpu(setting.lower(), _native.cpu()[1])


_lower_instruction_set()

"""This process's peak memory."""

from __future__ import annotations

import re
from pathlib import Path


def peak_mb() -> float:
    """The most that was ever resident, less what belongs to an emulator.

    QEMU shows its guest only the guest's own mappings in `maps`, but the whole process in `smaps`.
    """
    maps, peak_kib = _read("maps"), int(re.findall(r"VmHWM:\s+(\d+)", _read("status"))[0])
    smaps = _read("smaps")
    maps += _read("maps")  # reading may have mapped more
    own = [(int(low, 16), int(high, 16)) for low, high in re.findall(r"(?m)^(\w+)-(\w+) ", maps)]
    emulator_kib = sum(
        int(resident)
        for start, resident in re.findall(r"(?ms)^(\w+)-\w+ .*?^Rss: +(\d+)", smaps)
        if not any(low <= int(start, 16) < high for low, high in own)
    )
    return round((peak_kib - emulator_kib) * 1024 / 1e6, 1)


def _read(name: str) -> str:
    return Path("/proc/self", name).read_text()

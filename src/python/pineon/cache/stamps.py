"""Tells that a file is as it was, without reading it."""

from __future__ import annotations

import os
import time

# File systems keep coarse times, FAT's in steps of two seconds. Within that, an edit may leave them as they were.
_SETTLING_NANOSECONDS = 3 * 10**9


def stamp_of(status: os.stat_result) -> str | None:
    """None for a file that is too young to have one. No program can set the time of a file's last change back."""
    if time.time_ns() - status.st_ctime_ns < _SETTLING_NANOSECONDS:
        return None
    return repr((status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))


def still_holds(path: str, stamp: str | None) -> bool:
    try:
        return stamp is not None and stamp == stamp_of(os.stat(path))
    except (OSError, ValueError):
        return False

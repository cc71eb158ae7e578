"""Times a call: by the model of the board under pisim, and by the clock anywhere else."""

from __future__ import annotations

import os
import statistics
import time
from collections.abc import Callable
from typing import NamedTuple

MODELLED = "PISIM_BOARD" in os.environ
_SECONDS, _LEAST_RUNS = 2.0, 10


class Timing(NamedTuple):
    ms: float
    dram_mb: float | None = None
    profile: Callable[[], str] = lambda: "a profile needs pisim"


def _modelled(call: Callable[[], object], warm: int, threads: int = 1, attempts: int = 1) -> Timing:
    """On a busy host, spinning workers may miss the timed call altogether; then it is timed again.

    They miss it by being slow to leave the warm-up, so the last attempt takes the one before it as its warm-up.
    """
    import pisim

    timing = pisim.measure(call, warm=warm)
    for left in reversed(range(attempts - 1)):
        if timing.threads < threads:
            timing = max(timing, pisim.measure(call, warm=warm if left else 0), key=lambda each: each.threads)
    return Timing(timing.ms, round((timing.dram_read + timing.dram_written) / 1e6, 1), timing.profile)


def once(call: Callable[[], object], warm: int = 0) -> Timing:
    """pisim's caches hold only what the `warm` calls leave there."""
    if MODELLED:
        return _modelled(call, warm)
    for _ in range(warm):
        call()
    start = time.perf_counter()
    call()
    return Timing(1000 * (time.perf_counter() - start))


def steady(call: Callable[[], object], threads: int, fits_in_cache: bool) -> Timing:
    """The model is repeatable, so one call serves, after another where it would leave data in the caches."""
    if MODELLED:
        return _modelled(call, int(fits_in_cache), threads, attempts=6 if fits_in_cache else 2)
    times: list[float] = []
    end = time.perf_counter() + _SECONDS
    while len(times) < _LEAST_RUNS or time.perf_counter() < end:
        times.append(once(call).ms)
    return Timing(statistics.median(times))

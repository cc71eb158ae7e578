"""Times a call: by the model of the board under pisim, and by the clock anywhere else."""

from __future__ import annotations

import os
import statistics
import time
from collections.abc import Callable
from typing import NamedTuple

MODELLED = "PISIM_BOARD" in os.environ
_SECONDS, _LEAST_RUNS = 3.0, 3
_FILLING_CALLS, _SMALL_RUNS = 5, 5
_LOOPED_CALLS, _LOOPS = 10, 3


class Timing(NamedTuple):
    ms: float
    dram_mb: float | None = None
    profile: Callable[..., str] = lambda *_: "a profile needs pisim"


def _modelled(call: Callable[[], object], warm: int, threads: int = 1, runs: int = 1) -> Timing:
    """The median of `runs`. On a busy host, spinning workers may miss a call altogether; then it is timed again."""
    import pisim

    timings = [pisim.measure(call, warm=warm)]
    while sum(each.threads >= threads for each in timings) < runs and len(timings) < 2 * runs:
        timings.append(pisim.measure(call, warm=0))
    most = max(each.threads for each in timings)
    ranked = sorted((each for each in timings if each.threads == most), key=lambda each: each.ms)
    timing = ranked[len(ranked) // 2]
    return Timing(timing.ms, round((timing.dram_read + timing.dram_written) / 1e6, 1), timing.profile)


def _modelled_in_loops(call: Callable[[], object], threads: int) -> Timing:
    """Workers may fall asleep between two timings, as the host has it, and waking them would weigh on a brief call."""
    ms, dram_mb, profile = _modelled(lambda: [call() for _ in range(_LOOPED_CALLS)], 1, threads, _LOOPS)
    return Timing(ms / _LOOPED_CALLS, dram_mb and round(dram_mb / _LOOPED_CALLS, 1), profile)


def once(call: Callable[[], object], warm: int = 0) -> Timing:
    """pisim's caches hold only what the `warm` calls leave there."""
    if MODELLED:
        return _modelled(call, warm)
    for _ in range(warm):
        call()
    start = time.perf_counter()
    call()
    return Timing(1000 * (time.perf_counter() - start))


def steady(call: Callable[[], object], threads: int, fits_in_cache: bool, is_brief: bool = False) -> Timing:
    """A cache that evicts at random takes several calls to fill. A network flushes it anyway, and repeats closely."""
    if MODELLED and is_brief:
        return _modelled_in_loops(call, threads)
    if MODELLED:
        return _modelled(call, _FILLING_CALLS, threads, _SMALL_RUNS) if fits_in_cache else _modelled(call, 0, threads)
    times: list[float] = []
    end = time.perf_counter() + _SECONDS
    while len(times) < _LEAST_RUNS or time.perf_counter() < end:
        times.append(once(call).ms)
    return Timing(statistics.median(times))

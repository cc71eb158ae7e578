"""What free sizes cost: `python -m benchmarks.sizes {start,memory} {pineon,onnxruntime} WORKLOAD FILE`.

`start` times from the import to the first result, on a board or under pisim. `memory` gives the growth of the peak over
12 sizes.
"""

from __future__ import annotations

import argparse
import json
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from benchmarks import clock, memory
from benchmarks.feeds import FEEDS, Feed


class Loaded(NamedTuple):
    run: Callable[[Feed], object]
    says_mb: Callable[[], float | None]


def _load(runtime: str, path: str, threads: int) -> Loaded:
    if runtime == "pineon":
        import pineon

        model = pineon.load(path, threads=threads)
        return Loaded(model.run, lambda: round(sum(model.memory()) / 1e6, 1))
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    session = onnxruntime.InferenceSession(path, options)
    return Loaded(lambda feed: session.run(None, feed), lambda: None)


def _resident_mb() -> float:
    return int(re.findall(r"VmRSS:\s+(\d+)", Path("/proc/self/status").read_text())[0]) * 1024 / 1e6


def start(load: Callable[[], Loaded], feed: Callable[[int], Feed]) -> dict[str, object]:
    first, alive = feed(0), list[Loaded]()

    def first_result() -> None:
        alive.append(load())
        alive[0].run(first)

    return {"start_ms": round(clock.once(first_result).ms, 1)}


def growth(load: Callable[[], Loaded], feed: Callable[[int], Feed]) -> dict[str, object]:
    """What the runtime's import and the largest feed take is left out."""
    feed(11)
    before, resident = memory.peak_mb(), _resident_mb()
    loaded = load()
    for n in range(12):
        loaded.run(feed(n))
    held = round(_resident_mb() - resident, 1)
    return {"peak_growth_mb": round(memory.peak_mb() - before, 1), "held_mb": held, "says_mb": loaded.says_mb()}


def main() -> None:
    measures = {"start": start, "memory": growth}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("runtime", choices=("pineon", "onnxruntime"))
    parser.add_argument("workload", choices=FEEDS)
    parser.add_argument("file")
    parser.add_argument("--threads", type=int, default=4)
    options = parser.parse_args()
    if options.measure == "memory":
        __import__(options.runtime + ".model" * (options.runtime == "pineon"))
    figures = measures[options.measure](
        lambda: _load(options.runtime, options.file, options.threads), FEEDS[options.workload]
    )
    print(json.dumps({"runtime": options.runtime, "file": Path(options.file).name, **figures}), flush=True)
    os._exit(0)


if __name__ == "__main__":
    main()

"""Times one runtime on one workload, on the board or under pisim, and prints the figures as one line of JSON."""

from __future__ import annotations

import argparse
import json
import os
from collections.abc import Callable

import numpy as np

from benchmarks import calls, clock, frames, memory
from benchmarks.feeds import FEEDS
from benchmarks.runtimes import RUNTIMES, Prepared, started_pineon
from benchmarks.workloads import WORKLOADS, Workload


def prepare(workload: Workload, options: argparse.Namespace) -> Prepared:
    if workload.group == "frames":
        pipeline = frames.PIPELINES[options.runtime](workload.name, options.threads)
        return Prepared(pipeline, lambda: [pipeline()])
    reads_nhwc = options.file.endswith(".tflite")
    shape = () if reads_nhwc else workload.onnx_shape
    return RUNTIMES[options.runtime](options.file, options.threads, options.precision == "fp16", shape)


def starter(options: argparse.Namespace) -> Callable[[], None]:
    """From before the runtime's import to its first answer. NumPy, which all of them need, is already loaded."""
    workload = WORKLOADS[WORKLOADS[options.workload].starts]
    feed = FEEDS[workload.name](0) if workload.group == "voice" else None

    def start() -> None:
        if options.runtime == "pineon":
            _kept.append(started_pineon(options.file, options.threads, options.precision, feed, workload.onnx_shape))
        elif feed is None:
            _kept.append(prepared := prepare(workload, options))
            prepared.run()
        else:
            _kept.append(
                call := calls.CALLS[options.runtime](options.file, options.threads, options.precision, workload)
            )
            call(feed)

    return start


def first_result(options: argparse.Namespace) -> tuple[clock.Timing, dict[str, object]]:
    return clock.once(starter(options)), {"peak_mb": memory.peak_mb()}


def steady_state(options: argparse.Namespace) -> tuple[clock.Timing, dict[str, object]]:
    workload = WORKLOADS[options.workload]
    prepared = prepare(workload, options)
    prepared.run()
    # Runtimes that ran the same network agree on this sum.
    total = sum(float(np.abs(y.astype(np.float64)).sum()) for y in prepared.outputs())
    timing = clock.steady(prepared.run, options.threads, workload.group in ("layers", "frames"), workload.is_brief)
    _kept.append(prepared)
    return timing, {"total": round(total, 2), "multiply_adds": prepared.multiply_adds()}


def whole_call(options: argparse.Namespace) -> tuple[clock.Timing, dict[str, object]]:
    workload = WORKLOADS[options.workload]
    call = calls.CALLS[options.runtime](options.file, options.threads, options.precision, workload)
    return calls.timed(workload, call)


_kept: list[object] = []  # ncnn's pools crash when the collector frees them before the network


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("workload", "runtime", "precision", "file"):
        parser.add_argument(name)
    parser.add_argument("threads", type=int)
    parser.add_argument("--profile", action="store_true")
    parser.add_argument("--untimed", action="store_true", help="only start, to leave what a first start leaves")
    options = parser.parse_args()
    if options.untimed:
        starter(options)()
        os._exit(0)
    method = {"startup": first_result, "voice": whole_call}.get(WORKLOADS[options.workload].group, steady_state)
    timing, figures = method(options)
    if options.profile:
        print(timing.profile())
    print(json.dumps({"ms": round(timing.ms, 4), "dram_mb": timing.dram_mb, **figures}), flush=True)
    os._exit(0)


if __name__ == "__main__":
    main()

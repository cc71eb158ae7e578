"""Times whole calls on the voice and text workloads, as a user makes them: arrays in, new arrays out."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmarks import clock
from benchmarks.feeds import FEEDS, Feed
from benchmarks.workloads import Workload

Call = Callable[[Feed], list[NDArray[Any]]]


def pineon(path: str, threads: int, precision: str, workload: Workload) -> Call:
    import pineon

    model = pineon.load(path, threads=threads, precision=precision)
    if not workload.earlier_calls:
        model.layers({name: x.shape for name, x in FEEDS[workload.name](0).items()})  # as the peers compile at load
    run = model.session(overlap=True).run if workload.slides else model.run
    return lambda feed: list(run(feed).values())


def onnxruntime(path: str, threads: int, precision: str, workload: Workload) -> Call:
    import onnxruntime as ort

    options = ort.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    session = ort.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return lambda feed: session.run(None, feed)


def litert(path: str, threads: int, precision: str, workload: Workload) -> Call:
    from ai_edge_litert.interpreter import Interpreter

    model = Interpreter(path, num_threads=threads)
    model.allocate_tensors()
    inputs, outputs = model.get_input_details(), model.get_output_details()

    def call(feed: Feed) -> list[NDArray[Any]]:
        for x in inputs:
            model.set_tensor(x["index"], feed[x["name"]])
        model.invoke()
        return [model.get_tensor(y["index"]) for y in outputs]

    return call


CALLS = {runtime.__name__: runtime for runtime in (pineon, onnxruntime, litert)}


def timed(workload: Workload, call: Call) -> tuple[clock.Timing, dict[str, object]]:
    """The call after the workload's earlier ones."""
    feeds = iter([*map(FEEDS[workload.name], range(workload.earlier_calls + 1))])
    results: list[list[NDArray[Any]]] = []

    def next_call() -> None:
        results.append(call(next(feeds)))

    warm = min(4, workload.earlier_calls // 2)
    for _ in range(workload.earlier_calls - warm):
        next_call()
    timing = clock.once(next_call, warm)
    return timing, {"total": round(sum(float(np.abs(y.astype(np.float64)).sum()) for y in results[-1]), 2)}

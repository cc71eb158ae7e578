"""The growth of peak memory over 12 sizes: `python -m benchmarks.sizes {pineon,onnxruntime} WORKLOAD FILE`."""

from __future__ import annotations

import argparse
import importlib
import json
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from benchmarks import memory
from benchmarks.feeds import FEEDS, Feed

# pineon imports these only when it needs them, where ONNX Runtime's import brings all its code.
_MODULES = {
    "pineon": ("pineon.model", "pineon.formats.onnx", "pineon.compiler.compiler"),
    "onnxruntime": ("onnxruntime",),
}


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
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runtime", choices=_MODULES)
    parser.add_argument("workload", choices=FEEDS)
    parser.add_argument("file")
    parser.add_argument("--threads", type=int, default=4)
    options = parser.parse_args()
    for module in _MODULES[options.runtime]:
        importlib.import_module(module)
    figures = growth(lambda: _load(options.runtime, options.file, options.threads), FEEDS[options.workload])
    print(json.dumps({"runtime": options.runtime, "file": Path(options.file).name, **figures}), flush=True)
    os._exit(0)


if __name__ == "__main__":
    main()

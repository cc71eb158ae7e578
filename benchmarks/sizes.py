"""What changing sizes cost: `python -m benchmarks.sizes {start,time,memory} {pineon,onnxruntime} WORKLOAD FILE`.

`start` times from the import to the first result, and `time` the first and the second call at another size; both are
for a board or for pisim. `memory` gives the growth of the peak over 12 sizes.
"""

from __future__ import annotations

import argparse
import json
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from benchmarks import clock, memory

Feed = dict[str, NDArray[Any]]


def _noise(*shape: int) -> NDArray[np.float32]:
    return np.resize(np.random.default_rng(0).standard_normal(4099, np.float32), shape)


def _sentence(n: int) -> Feed:
    tokens = np.arange(2000, 2008 + 2 * n)[None]
    return {"input_ids": tokens, "attention_mask": np.ones_like(tokens), "token_type_ids": np.zeros_like(tokens)}


def _token(n: int) -> Feed:
    feed: Feed = {"input_ids": np.array([[400]]), "encoder_hidden_states": _noise(1, 1500, 384)}
    for layer in range(4):
        for side, length in (("decoder", 6 + n), ("encoder", 1500)):
            feed |= {f"past_key_values.{layer}.{side}.{part}": _noise(1, 6, length, 64) for part in ("key", "value")}
    return feed | {"use_cache_branch": np.array([True])}


def _clip(n: int) -> Feed:
    return {"input": _noise(250 + 7 * n, 576) / 10, "h": _noise(1, 1, 128) * 0, "c": _noise(1, 1, 128) * 0}


def _phonemes(n: int) -> Feed:
    sentence = np.resize([32, 0, 120, 0, 62, 0, 122, 0, 26, 0, 17, 0, 3, 0], (1, 25 + 6 * n))
    return {"input": sentence, "input_lengths": np.array([sentence.size]), "scales": np.array([0, 1, 0], np.float32)}


def _page(n: int) -> Feed:
    return {"x": _noise(1, 3, 192 + 32 * (n // 2), 320 + 32 * ((n + 1) // 2))}


FEEDS = {"minilm": _sentence, "whisper_token": _token, "silero_clip": _clip, "piper": _phonemes, "ocr_det": _page}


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


def times(load: Callable[[], Loaded], feed: Callable[[int], Feed]) -> dict[str, object]:
    loaded, other = load(), feed(1)
    loaded.run(feed(0))
    return {name: round(clock.once(lambda: loaded.run(other)).ms, 2) for name in ("new_size_ms", "again_ms")}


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
    measures = {"start": start, "time": times, "memory": growth}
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

"""Times a language model's prompt and its next token, in pineon or in llama.cpp, and prints a line of JSON for each.

usage: python -m benchmarks.language FILE.gguf [--past TOKENS] [--llama-cpp FOLDER] [--only {prompt,token}] [--profile]
"""

from __future__ import annotations

import argparse
import ctypes
import functools
import json
import os
from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks import clock

PROMPT = 64
_VOCABULARY = 256  # that every file has

Feed = Callable[[int, int], object]  # keeps so many tokens, and reads so many more


def _tokens(past: int, count: int) -> list[int]:
    return [37 * n % _VOCABULARY for n in range(past, past + count)]


def _pineon(file: Path, threads: int) -> Feed:
    import pineon
    from pineon.graph.text import counters

    session, held = pineon.load(file, threads=threads).session(), 0
    inputs = functools.cache(lambda past, count: np.array([_tokens(past, count)], np.int64))

    def feed(past: int, count: int) -> None:
        nonlocal held
        if past != held:
            session.set_variables(counters(past))
        session(inputs(past, count))
        held = past + count

    return feed


def _llama_cpp(folder: Path, file: Path, context: int) -> Callable[[int], Feed]:
    # The board's own kernels come ahead of the others.
    ctypes.CDLL(str(folder / os.environ["PISIM_BOARD"] / "bin/libggml-cpu.so"), ctypes.RTLD_GLOBAL)
    calls = ctypes.CDLL(str(folder / "calls.so"))
    calls.open_model.restype = calls.feed.restype = ctypes.c_void_p
    model = ctypes.c_void_p(calls.open_model(bytes(file), context))

    def feed(threads: int, past: int, count: int) -> None:
        if not (model and calls.feed(model, threads, past, (ctypes.c_int32 * count)(*_tokens(past, count)), count)):
            raise SystemExit(f"llama.cpp cannot run {file}")

    return lambda threads: functools.partial(feed, threads)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--past", type=int, default=0, help="tokens that are put in the cache first, untimed")
    parser.add_argument("--llama-cpp", type=Path, help="the folder that benchmarks/llama_cpp/build has filled")
    parser.add_argument("--only", choices=("prompt", "token"))
    parser.add_argument("--profile", action="store_true")
    options = parser.parse_args()
    past = options.past
    if options.llama_cpp:
        with_threads = _llama_cpp(options.llama_cpp, options.file, past + 256)
        feeds = {threads: with_threads(threads) for threads in (4, 2, 1)}
    else:
        feeds = {4: _pineon(options.file, 4)}

    def report(what: str, threads: int, past: int, count: int) -> None:
        timing = clock.once(lambda: feeds[threads](past, count))
        figures = {"ms": round(timing.ms, 3), "tokens_per_s": round(1000 * count / timing.ms, 1)}
        figures["file_gb_per_s"] = round(options.file.stat().st_size / timing.ms / 1e6, 2)
        print(json.dumps({what: count, "threads": threads, **figures, "dram_mb": timing.dram_mb}), flush=True)
        print(*[timing.profile(22)] * options.profile, end="\n" * options.profile, flush=True)

    feeds[4](0, past or 1)
    if options.only != "token":
        feeds[4](past, 4)  # which has all that a prompt needs compiled
        report("prompt", 4, past, PROMPT)
    if options.only != "prompt":
        # A token follows a short prompt, unless there is a longer past.
        past = past or PROMPT
        if options.only and not options.past:
            feeds[4](1, PROMPT - 1)
        for threads in feeds:
            feeds[threads](past, 1), feeds[threads](past + 1, 1)
            report("token", threads, past + 2, 1)
    os._exit(0)


if __name__ == "__main__":
    main()

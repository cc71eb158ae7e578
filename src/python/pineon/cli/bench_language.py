"""`pineon bench` of a language model: a prompt, and then tokens one at a time."""

from __future__ import annotations

import time
from typing import Any

import numpy as np

from pineon.cli.console import CommandError
from pineon.graph.text import trained_context
from pineon.model import Model
from pineon.native.base import Array

_PROMPT, _ANSWER, _RUNS = 64, 16, 3


def _seconds(model: Model, prompt: Array, answer: int) -> tuple[float, float]:
    session, start = model.session(), time.perf_counter()
    logits = session(prompt)
    middle = time.perf_counter()
    for _ in range(answer):
        logits = session(logits.argmax(keepdims=True).astype(np.int64))
    return middle - start, time.perf_counter() - middle


def usual_shape(model: Model) -> tuple[int, int]:
    return 1, max(1, min(_PROMPT, trained_context(model.metadata) - _ANSWER))


def speeds(model: Model, prompt: Array, warmup: int, runs: int | None) -> dict[str, Any]:
    """The medians, in tokens a second."""
    context = trained_context(model.metadata)
    if (answer := min(_ANSWER, context - prompt.size)) < 1:
        raise CommandError(f"a prompt of {prompt.size} tokens leaves no room in a context of {context}")
    times = [_seconds(model, prompt, answer) for _ in range(warmup + (runs or _RUNS))][warmup:]
    reading, writing = np.median(times, axis=0).tolist()
    return {
        "runs": len(times),
        "prompt_tokens": prompt.size,
        "tokens_a_second": {"prompt": prompt.size / reading, "answer": answer / writing},
    }

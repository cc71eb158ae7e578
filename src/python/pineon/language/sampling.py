"""Chooses the next token as llama.cpp does: the penalty, top-k, top-p, min-p, and the temperature last."""

from __future__ import annotations

import bisect
import itertools
import math
import numbers
import random
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pineon.errors import ArgumentError, ModelError
from pineon.native.types import Array
from pineon.records import NamedTuple
from pineon.shapes.arguments import items_of, shown

_COLUMNS = 1024


class Sampling(NamedTuple):
    """The defaults are llama.cpp's."""

    max_tokens: int | None = None
    temperature: float = 0.8
    top_k: int = 40  # 0 for all
    top_p: float = 0.95
    min_p: float = 0.05
    repeat_penalty: float = 1.0
    repeat_window: int = 64  # -1 for all the tokens so far
    stop: tuple[str, ...] = ()
    seed: int | None = None

    def given(self, caller: str, options: Mapping[str, Any]) -> Sampling:
        """None leaves an option as it is."""
        if unknown := [name for name in options if name not in self._fields]:
            raise ArgumentError(f"{caller}: there is no option {unknown[0]!r}; it has {', '.join(self._fields)}")
        return self._replace(**{name: _checked(caller, name, x) for name, x in options.items() if x is not None})


_INTEGERS = {"max_tokens": 0, "top_k": 0, "repeat_window": -1, "seed": -math.inf}  # the least of each
_REALS = {"temperature": (0, 1e6), "top_p": (0, 1), "min_p": (0, 1), "repeat_penalty": (1e-6, 1e6)}


def _checked(caller: str, name: str, value: Any) -> Any:
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if name in _INTEGERS:
        if is_number and isinstance(value, numbers.Integral) and int(value) >= _INTEGERS[name]:
            return int(value)
        wanted = "an integer" if name == "seed" else f"an integer of at least {_INTEGERS[name]}"
    elif name in _REALS:
        if is_number and _REALS[name][0] <= value <= _REALS[name][1]:
            return float(value)
        wanted = "a number from {:g} to {:g}".format(*_REALS[name])
    else:
        texts = (value,) if isinstance(value, str) else items_of(value)
        if texts is not None and all(isinstance(text, str) and text for text in texts):
            return texts
        wanted = "a text that is not empty, or a list of such"
    raise ArgumentError(f"{caller}: {name} must be {wanted}, not {shown(value)}")


def _candidates(logits: Array, count: int) -> Array:
    """Few tokens, among which are the best `count`. To partition a whole vocabulary would take much longer."""
    if not count <= _COLUMNS <= len(logits):
        return np.arange(len(logits))
    columns = logits[: len(logits) // _COLUMNS * _COLUMNS].reshape(-1, _COLUMNS).max(axis=0)
    return np.flatnonzero(logits >= np.partition(columns, -count)[-count])


class Sampler:
    def __init__(self, sampling: Sampling, banned: Sequence[int]) -> None:
        self._own, self._banned, self._random = sampling, [*banned], random.Random(sampling.seed)

    def choose(self, logits: Array, earlier: Sequence[int]) -> int:
        """It changes `logits`."""
        own = self._own
        if self._banned:
            logits[self._banned] = -np.inf
        if own.repeat_penalty != 1 and own.repeat_window:
            recent = [*{*(earlier[-own.repeat_window :] if own.repeat_window > 0 else earlier)}]
            with np.errstate(over="ignore"):
                logits[recent] *= np.where(logits[recent] > 0, 1 / own.repeat_penalty, own.repeat_penalty)
        best = int(logits.argmax())  # or the first NaN
        if not math.isfinite(logits[best]):
            raise ModelError(f"the model's best logit is {logits[best]}; its weights may be damaged")
        if not own.temperature:
            return best
        tokens, scores = self._likely(logits, best)
        return self._random.choices(tokens, [math.exp(score / own.temperature) for score in scores])[0]

    def _likely(self, logits: Array, best: int) -> tuple[list[int], list[float]]:
        """The tokens that top-k, top-p and min-p leave, the best first, and their logits less its own."""
        own, most = self._own, float(logits[best])
        if own.top_k:
            tokens, unlikely_weight = _candidates(logits, own.top_k), 0.0
        else:
            every_weight = np.exp(logits.astype(np.float64) - most)
            is_likely = every_weight >= own.min_p
            tokens, unlikely_weight = np.flatnonzero(is_likely), float(every_weight[~is_likely].sum())
        # The weights have just flushed the caches, so on a few numbers Python beats fetching more of NumPy's code.
        pairs = zip(logits[tokens].tolist(), tokens.tolist(), strict=True)
        ranked = sorted(pairs, key=lambda pair: -pair[0])[: own.top_k or None]
        scores = [logit - most for logit, _ in ranked]
        weights = [math.exp(score) for score in scores]
        count = sum(weight >= own.min_p for weight in weights)
        if own.top_p < 1:
            enough = own.top_p * (sum(weights) + unlikely_weight)
            count = min(count, bisect.bisect_left([*itertools.accumulate(weights)], enough) + 1)
        return [token for _, token in ranked[:count]], scores[:count]

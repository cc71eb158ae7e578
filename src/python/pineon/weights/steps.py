"""What can be done to a weight without reading it. Each step is plain data, and most can be undone."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pineon._native import Operator, Plan
from pineon.records import NamedTuple

Array = np.ndarray[Any, np.dtype[Any]]
_ROUNDED_AT_ONCE = 1 << 18


class Step(NamedTuple):
    """`shape` and `dtype` are the result's."""

    kind: str
    argument: Any
    shape: tuple[int, ...]
    dtype: str

    def factors(self) -> Array:
        shape, data = self.argument
        return np.frombuffer(data, np.float32).reshape(shape)


class _Rule(NamedTuple):
    apply: Callable[[Array, Step], Array]
    undo: Callable[[Array, Step, Step], Array]  # it is also given the step before
    is_exact: bool = True  # whether undoing gives the same bits back


def converted(x: Array, dtype: Any) -> Array:
    """NumPy converts float16 one value at a time. The result lies in the same order as `x`."""
    order = sorted(range(x.ndim), key=lambda axis: -x.strides[axis])
    source = np.require(x.transpose(order), requirements=("C", "A"))
    result = np.empty(source.shape, dtype)
    cast = Operator("map", [((x.size,), x.dtype)], [((x.size,), result.dtype)], {})
    Plan([(cast, [(0, 0, 0)], [(1, 0, 0)])], 2, [], [], 0, 1).run(source, result)
    return result.transpose(np.argsort(order))


def _turned_back(x: Array, step: Step, _before: Step) -> Array:
    return x.transpose(np.argsort(step.argument))


def _nibbles(pairs: Array, step: Step) -> Array:
    steps = np.empty((pairs.size, 2), pairs.dtype)
    np.right_shift(pairs << 4, 4, out=steps[:, 0])
    np.right_shift(pairs, 4, out=steps[:, 1])
    return steps.reshape(-1)


def _from_bfloat16(bits: Array, step: Step) -> Array:
    return np.left_shift(bits, 16, dtype=np.uint32).view(np.float32)


def _to_bfloat16(x: Array, step: Step, _before: Step) -> Array:
    return (x.view(np.uint32) >> 16).astype(np.uint16)


def _rounded(rows: Array, step: Step) -> Array:
    steps, scales = np.empty(rows.shape, np.int8), step.factors()
    count = max(1, _ROUNDED_AT_ONCE // rows.shape[1])
    for part in (slice(first, first + count) for first in range(0, len(rows), count)):
        steps[part] = np.rint(rows[part] / scales[part])
    return steps


_RULES = {
    "view": _Rule(lambda x, step: x.view(step.dtype), lambda x, _, before: np.ascontiguousarray(x).view(before.dtype)),
    "reshape": _Rule(lambda x, step: x.reshape(step.shape), lambda x, _, before: x.reshape(before.shape)),
    "transpose": _Rule(lambda x, step: x.transpose(step.argument), _turned_back),
    "nibbles": _Rule(_nibbles, lambda x, _, __: x[::2] & 15 | x[1::2] << 4),
    "convert": _Rule(lambda x, step: converted(x, step.dtype), lambda x, _, before: converted(x, before.dtype)),
    "bfloat16": _Rule(_from_bfloat16, _to_bfloat16),
    "narrow": _Rule(lambda x, step: converted(x, step.dtype), lambda x, _, before: converted(x, before.dtype), False),
    "times": _Rule(lambda x, step: x * step.factors(), lambda x, step, _: x / step.factors(), False),
    "round": _Rule(_rounded, lambda x, step, _: x * step.factors(), False),
}  # fmt: skip


def applied(x: Array, steps: Sequence[Step]) -> Array:
    with np.errstate(all="ignore"):
        for step in steps:
            x = _RULES[step.kind].apply(x, step)
    return x


def undone(x: Array, steps: Sequence[Step], start: Step) -> Array:
    """From the result of `steps` back to that of the one before them."""
    with np.errstate(all="ignore"):
        for step, before in zip(steps[::-1], [start, *steps][-2::-1], strict=True):
            x = _RULES[step.kind].undo(x, step, before)
    return x


def are_exact(steps: Sequence[Step]) -> bool:
    return all(_RULES[step.kind].is_exact for step in steps)


def can_be_undone(steps: Sequence[Step]) -> bool:
    """A factor may leave nothing of a weight."""
    sizes = (abs(step.factors()) for step in steps if step.kind == "times")
    return all(2.0**-60 < each.min() <= each.max() < 2.0**60 for each in sizes)

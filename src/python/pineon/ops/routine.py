"""A short chain of native operators, planned once and called on arrays."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pineon.errors import Error, ShapeError
from pineon.native.base import Array, Operand, Operator, Plan, Shortcut, Step, TensorType
from pineon.native.checks import check_out, check_size, dense
from pineon.native.movement import transpose
from pineon.native.schedule import fuse_chains
from pineon.shapes.arguments import Images

_CACHE_LINE = 64


def _chain(operators: Sequence[Operator], threads: int) -> Plan:
    arguments = 2 + sum(len(operator.inputs) - 1 for operator in operators)
    steps: list[Step] = []
    offsets: list[int] = []
    arena_bytes, source, unused = 0, 0, 1
    for operator in operators:
        others = range(unused, unused + len(operator.inputs) - 1)
        unused = others.stop
        target = arguments - 1
        if len(steps) + 1 < len(operators):
            target = arguments + len(offsets)
            offsets.append(arena_bytes)
            shape, dtype = operator.outputs[0]
            arena_bytes += -(-TensorType(shape, np.dtype(dtype)).nbytes // _CACHE_LINE) * _CACHE_LINE
        steps.append(Step(operator, tuple(map(Operand, (source, *others))), (Operand(target),)))
        source = target
    if len(steps) > 1:
        steps = [step for step, _ in fuse_chains(steps, range(arguments), threads)]
    return Plan(steps, arguments, [], offsets, arena_bytes, threads)


class Routine:
    """Operators in a row, each feeding the next one's first input. Several threads may call it at once.

    A call takes the first operator's inputs and then the later ones' other inputs. Only their bytes matter, so an
    operator may see an array or the result under another shape or dtype. `build` is not called for an empty result.
    """

    __slots__ = ("_op", "_plan", "_shortcut", "result")

    def __init__(self, op: str, result: TensorType, threads: int, build: Callable[[], Sequence[Operator]]) -> None:
        self._op = op
        self.result = check_size(op, "the result", result)
        try:
            self._plan = _chain(build(), threads) if result.size else None
        except Error:
            raise
        except ValueError as refusal:  # positions that pass the shape rules can still overflow a machine word
            raise ShapeError(f"{op}: cannot make a result of shape {result.shape} on this machine: {refusal}") from None
        self._shortcut = None if self._plan is None else Shortcut(self._plan, [], [("", *self.result)])

    def __call__(self, *inputs: Array, out: Array | None = None) -> Array:
        """Takes any strided, read-only or unaligned inputs, and checks `out`."""
        if out is None:
            target = np.empty(*self.result)
        else:
            target = check_out(self._op, out, self.result, inputs)
            if not target.flags.aligned:
                target[...] = self(*inputs, out=target.copy())  # an operator may leave part of it as it is
                return target
        if self._plan is not None:
            self._plan.run(*map(dense, inputs), target)
        return target

    def run_one(self, x: Array, out: Array | None) -> Array:
        """A call with one input. The usual cases skip all that they can, since small layers are bound by Python."""
        result = None if self._shortcut is None else self._shortcut.run_one(x, out)
        return self(x, out=out) if result is None else result


def image_routine(
    op: str,
    source: Images,
    result: Images,
    dtype: np.dtype[Any],
    threads: int,
    make: Callable[[TensorType, TensorType], list[Operator]],
) -> Routine:
    """Operators on NHWC images, between transposes if the caller's are NCHW."""

    def build() -> list[Operator]:
        y = TensorType(result.nhwc, dtype)
        operators = make(TensorType(source.nhwc, dtype), y)
        if source.layout == "NCHW" and source.channels > 1:
            operators.insert(0, transpose(TensorType(source.shape, dtype), (0, 2, 3, 1)))
        if result.layout == "NCHW" and result.channels > 1:
            operators.append(transpose(y, (0, 3, 1, 2)))
        return operators

    return Routine(op, TensorType(result.shape, dtype), threads, build)

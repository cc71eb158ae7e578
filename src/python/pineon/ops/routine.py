"""A short chain of native operators, planned once and called on arrays."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from pineon.native.base import Array, Operand, Operator, Plan, Step, TensorType
from pineon.ops.checks import check_out, check_size, dense

_CACHE_LINE = 64


def _chain(operators: Sequence[Operator], threads: int) -> Plan:
    arguments = 2 + sum(len(operator.inputs) - 1 for operator in operators)
    steps, offsets, arena_bytes = [], [], 0
    source, unused = 0, 1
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
    return Plan(steps, arguments, [], offsets, arena_bytes, threads)


class Routine:
    """Operators in a row, each feeding the next one's first input. Several threads may call it at once.

    A call takes the first operator's inputs and then the later ones' other inputs. Only their bytes matter, so an
    operator may see an array or the result under another shape or dtype. `build` is not called for an empty result.
    """

    __slots__ = ("_op", "_run", "result")

    def __init__(self, op: str, result: TensorType, threads: int, build: Callable[[], Sequence[Operator]]) -> None:
        self._op = op
        self.result = check_size(op, "the result", result)
        self._run = _chain(build(), threads).run if result.size else None

    def __call__(self, *inputs: Array, out: Array | None = None) -> Array:
        """Takes any strided, read-only or unaligned inputs, and checks `out`."""
        if out is None:
            target = np.empty(*self.result)
        else:
            target = check_out(self._op, out, self.result, inputs)
            if not target.flags.aligned:
                target[...] = self(*inputs)
                return target
        if self._run is not None:
            self._run(*map(dense, inputs), target)
        return target

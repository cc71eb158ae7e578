"""A short chain of native operators, lowered once, as a model is, and called on arrays."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pineon import _native
from pineon.errors import Error, ShapeError
from pineon.native.assembly import Assembly
from pineon.native.base import Array, Operator, TensorType
from pineon.native.checks import check_out, check_size, dense
from pineon.native.movement import transpose
from pineon.native.storage import Recording, Storage, Use
from pineon.shapes.arguments import Images
from pineon.shapes.dims import Tape

_WORKSPACES = _native.Workspaces()  # one arena serves every operator on arrays


def _use(described: tuple[tuple[int, ...], str]) -> Use:
    type = TensorType(described[0], np.dtype(described[1]))
    return Storage(type.nbytes), type


def _lowered(operators: Sequence[Operator], threads: int) -> _native.Fit:
    recording, fed = Recording(), list[Use]()
    for operator in operators:
        given = [*map(_use, operator.inputs[len(fed) :])]
        for use in given:
            recording.argument(*use)
        inputs, fed = [*fed, *given], [_use(operator.outputs[0])]
        recording.step(operator, inputs, fed)
    recording.argument(*fed[0])
    assembly = Assembly(recording.steps(), recording.arguments, Tape())
    # No size is free, so stand-ins serve to fit it.
    stand_in = np.zeros((), np.uint8)
    ports = [("", (), stand_in.dtype, False)] * (len(recording.arguments) - 1)
    outputs = [("", *assembly.slot_type(fed[0][1]))]
    program = _native.Program({"inputs": ports, "outputs": outputs, "threads": threads} | assembly.parts())
    fit = program.fit([stand_in] * len(ports))
    assert fit is not None
    return fit


class Routine:
    """Operators in a row, each feeding the next one's first input. Several threads may call it at once.

    A call takes the first operator's inputs and then the later ones' other inputs. Only their bytes matter, so an
    operator may see an array or the result under another shape or dtype. `build` is not called for an empty result.
    """

    __slots__ = ("_fit", "_like_result", "_op", "result")

    def __init__(self, op: str, result: TensorType, threads: int, build: Callable[[], Sequence[Operator]]) -> None:
        self._op = op
        self.result = check_size(op, "the result", result)
        try:
            self._fit = _lowered(build(), threads) if result.size else None
        except Error:
            raise
        except ValueError as refusal:  # positions that pass the shape rules can still overflow a machine word
            raise ShapeError(f"{op}: cannot make a result of shape {result.shape} on this machine: {refusal}") from None
        self._like_result = np.ndarray(*result, buffer=bytes(result.dtype.itemsize), strides=[0] * len(result.shape))

    def __call__(self, *inputs: Array, out: Array | None = None) -> Array:
        """Takes any strided, read-only or unaligned inputs, and checks `out`."""
        if out is None:
            target = np.empty(*self.result)
        else:
            target = check_out(self._op, out, self.result, inputs)
            if not target.flags.aligned:
                target[...] = self(*inputs, out=target.copy())  # an operator may leave part of it as it is
                return target
        if self._fit is not None:
            self._fit.run(_WORKSPACES, False, *map(dense, inputs), target)
        return target

    def run_one(self, x: Array, out: Array | None) -> Array:
        """A call with one input. The usual cases skip all that they can, since small layers are bound by Python."""
        result = None if self._fit is None else self._fit.run_one(_WORKSPACES, x, out, self._like_result)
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

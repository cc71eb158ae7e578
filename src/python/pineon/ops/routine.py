"""A short chain of native operators, lowered once, as a model is, and called on arrays."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pineon import _native
from pineon._native import Data, RunError
from pineon.errors import Error, ShapeError
from pineon.native.assembly import Input, Label, Variant, assemble
from pineon.native.base import Array, Operator, TensorType
from pineon.native.checks import check_out, check_size, dense
from pineon.native.movement import transpose
from pineon.native.storage import Recording, Storage, Use
from pineon.shapes.arguments import Images
from pineon.shapes.dims import Tape

_WORKSPACES = _native.Workspaces()  # one arena serves every operator on arrays
_BYTE = np.dtype(np.uint8)
_NO_LIMITS, _NO_NOTE = (math.inf,) * 4, Data(None)


def _use(described: tuple[tuple[int, ...], np.dtype[Any]]) -> Use:
    type = TensorType(*described)
    return Storage(type.nbytes), type


class _Supplier:
    """A compiler that has one variant to give."""

    def __init__(self, variant: Data) -> None:
        self._variant = variant

    def compile(self, *request: object) -> Data:
        return self._variant

    def finish(self) -> None:
        pass


def _session(operators: Sequence[Operator], threads: int) -> _native.Session:
    """Its inputs and its output are flat bytes."""
    recording, fed = Recording(), list[Use]()
    for operator in operators:
        given = [*map(_use, operator.inputs[len(fed) :])]
        for use in given:
            recording.argument(*use)
        inputs, fed = [*fed, *given], [_use(operator.outputs[0])]
        recording.step(operator, inputs, fed)
    shapes = {f"x{n}": (storage.size,) for n, storage in enumerate(recording.arguments)}
    recording.argument(*fed[0])
    result = TensorType((fed[0][1].nbytes,), _BYTE)
    program = assemble(recording.steps(), recording.arguments, [result], [Label("", "")], (0, 0, 0), Tape())
    ports = [Input(name, TensorType((-1,), _BYTE)) for name in shapes]
    variant = Data(Variant(_NO_NOTE, ports, [("y", "")], (), (), (), False, program))
    settings = Data(((), [(name, 0, _BYTE, None) for name in shapes], ["y"], (), False, False))
    session = _native.Session(_native.Model(threads, _NO_LIMITS, 0, None), settings, _WORKSPACES, _Supplier(variant))
    try:
        session.fit(shapes)
    except RunError as error:
        raise ValueError(error.args[-1]) from None
    return session


class Routine:
    """Operators in a row, each feeding the next one's first input. Several threads may call it at once.

    A call takes the first operator's inputs and then the later ones' other inputs. Only their bytes matter, so an
    operator may see an array or the result under another shape or dtype. `build` is not called for an empty result.
    """

    __slots__ = ("_like_result", "_op", "_session", "result")

    def __init__(self, op: str, result: TensorType, threads: int, build: Callable[[], Sequence[Operator]]) -> None:
        self._op = op
        self.result = check_size(op, "the result", result)
        try:
            self._session = _session(build(), threads) if result.size else None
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
        if self._session is not None:
            self._session.run_on_bytes(tuple(map(dense, inputs)), np.asarray(target), self._like_result)
        return target

    def run(self, inputs: tuple[Array, ...], out: Array | None) -> Array:
        """A call whose usual cases skip all that they can, since small layers are bound by Python."""
        result = None if self._session is None else self._session.run_on_bytes(inputs, out, self._like_result)
        return self(*inputs, out=out) if result is None else result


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

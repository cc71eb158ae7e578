"""Matrix products and the fully connected layer."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from pineon import shapes
from pineon.errors import ShapeError
from pineon.machine import thread_count
from pineon.native import layers as native
from pineon.native.base import Operator
from pineon.native.checks import as_array, dense
from pineon.native.elementwise import elementwise
from pineon.native.types import FLOAT32, Array, TensorType
from pineon.ops.activation import Activation, epilogue_of
from pineon.ops.layer import Layer
from pineon.ops.recent import recent
from pineon.ops.routine import Routine
from pineon.shapes.arguments import Shape
from pineon.shapes.products import as_matrices, as_pixels

if TYPE_CHECKING:
    from pineon.native.quantization import Quantization


def matmul(
    a: Array,
    b: Array,
    bias: Array | None = None,
    *,
    activation: Activation = None,
    out: Array | None = None,
    threads: int | None = None,
) -> Array:
    """`numpy.matmul` of float32 arrays, then a bias along the last axis. For a fixed `b`, `Linear` is faster."""
    op = "matmul"
    a, b = as_array(op, "a", a, (FLOAT32,)), as_array(op, "b", b, (FLOAT32,))
    offsets = [] if bias is None else [as_array(op, "bias", bias, (FLOAT32,))]
    count, given = thread_count(op, threads), (a.shape, b.shape, offsets[0].shape if offsets else None)
    routine = recent(lambda: _product(given, activation, count), op, given, activation, count)
    if not a.shape[-1]:  # an empty sum is 0, as is one product of zeros
        a, b = (np.broadcast_to(np.float32(0), shape) for shape in _matrices(a.shape, b.shape)[:2])
    return routine(a, b, *offsets, out=out)


def _matrices(a: Shape, b: Shape) -> tuple[Shape, Shape, Shape]:
    left, right, product = as_matrices("matmul", a, b)
    return (left, right, product) if left[-1] else ((*left[:-1], 1), (*right[:-2], 1, right[-1]), product)


def _product(given: tuple[Shape, Shape, Shape | None], activation: Activation, threads: int) -> Routine:
    epilogue, result = epilogue_of("matmul", activation), TensorType(shapes.matmul(*given), FLOAT32)
    left, right, product = _matrices(*given[:2])

    def build() -> list[Operator]:
        y = TensorType(product, FLOAT32)
        steps = [native.matmul(TensorType(left, FLOAT32), TensorType(right, FLOAT32), y)]
        clamp = (epilogue.low, epilogue.high) if activation is not None and epilogue.function == "none" else None
        if given[2] is not None:
            steps.append(elementwise("add", [result, TensorType(result.shape[-1:], FLOAT32)], result, clamp=clamp))
        elif clamp:
            steps.append(elementwise("clip", [result], result, parameters=clamp))
        if epilogue.function != "none":
            steps.append(elementwise(epilogue.function, [result], result))
        return steps

    return Routine("matmul", result, threads, build)


class Linear(Layer):
    """`x @ w.T + bias` for weights `(O, C)`, packed once, and `x` of shape `(..., C)`. It may be quantised."""

    _op = _kind = "Linear"

    def __init__(
        self,
        w: Array,
        bias: Array | None = None,
        *,
        activation: Activation = None,
        input_quantization: Quantization | None = None,
        weight_quantization: Quantization | None = None,
        output_quantization: Quantization | None = None,
        threads: int | None = None,
    ) -> None:
        super().__init__(activation, (input_quantization, weight_quantization, output_quantization), threads)
        w = as_array(self._op, "w", w, self._dtypes)
        if w.ndim != 2 or not w.size:
            raise ShapeError(f"{self._op}: w must have 2 non-empty axes (O, C), not shape {w.shape}")
        self._keep(dense(w[:, None, None]), w, bias, 0)

    def _plan(self, x: TensorType, threads: int) -> Routine:
        outputs, _, _, inputs = self._weights.shape
        if x.shape[-1:] != (inputs,):
            raise ShapeError(f"{self._op}: x must have shape (..., {inputs}) for w {(outputs, inputs)}, not {x.shape}")
        result = TensorType((*x.shape[:-1], outputs), x.dtype)
        source, target = (TensorType(as_pixels(each.shape), x.dtype) for each in (x, result))
        return Routine(self._op, result, threads, lambda: self._convolve(source, target))

    def _arguments(self) -> tuple[dict[str, Any], int]:
        return {"w": self._weights[:, 0, 0]}, 0

    def __repr__(self) -> str:
        return f"<Linear {self._weights.shape[3]} inputs, {len(self._weights)} outputs>"

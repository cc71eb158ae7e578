"""Convolutions and matrix products from 8 bits to 32, as ONNX Runtime's dynamic quantiser writes them.

Their input's zero point is usually known only at run time. The kernels then take it as 0, and it is made up for
afterwards: sum((x - zero) * w) = sum(x * w) - zero * sum(w).
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from pineon import shapes
from pineon.definitions._arguments import replaced
from pineon.definitions._windows import CHOICES, converted
from pineon.definitions.builder import Builder, Tensor, TensorType, define
from pineon.definitions.layers.convolution import Attributes, Geometry, geometry, lacks_rank
from pineon.definitions.quantized.conversions import dynamic_quantize_linear, emit_map
from pineon.definitions.quantized.fused import check_bytes, convolve
from pineon.errors import DTypeError, ShapeError
from pineon.native import quantized as native
from pineon.native.layers import Requantization
from pineon.native.types import FLOAT32, INT32, Array
from pineon.shapes.arguments import Shape
from pineon.shapes.products import as_matrices, as_pixels, broadcast
from pineon.weights.weight import fact


def _zero_of(b: Builder, x: Tensor, zero: Tensor | None) -> Tensor:
    check_bytes(x)
    if zero is not None and zero.dtype != x.dtype:
        raise DTypeError(f"the zero point of a tensor of {x.dtype} must have that dtype, not {zero.dtype}")
    zero = zero or b.constant(np.zeros((), x.dtype))
    return b.reshape(zero, ()) if zero.size == 1 else zero


def _padded(b: Builder, x: Tensor, value: Tensor, sizes: Geometry) -> tuple[Tensor, Geometry]:
    """Writes a convolution's padding out, with a value that is found at run time."""
    for axis, before, after in zip((1, 2), sizes.window.before, sizes.window.after, strict=True):
        # An empty border would be a constant, and would pin the free sizes.
        first, last = (
            [b.apply("Expand", value, b.sizes(replaced(x.shape, axis, n)))] if n else [] for n in (before, after)
        )
        x = b.concat([*first, x, *last], axis)
    window = sizes.window._replace(before=(0, 0), after=(0, 0))
    return x, sizes._replace(source=sizes.source.resized((x.shape[1], x.shape[2])), window=window)


def _totals(weights: Array) -> Array:
    totals: Array = weights.sum(tuple(range(1, weights.ndim)), np.int64)
    return totals


def _sums(b: Builder, x: Tensor, w: Tensor, x_zero: Tensor, w_zero: Tensor, sizes: Geometry) -> Tensor:
    """Of an NHWC image and weights whose first axis is the outputs."""
    outputs = int(sizes.filters.outputs)
    if w_zero.size not in (1, outputs):
        raise ShapeError(f"the weights need 1 or {outputs} zero points, not shape {w_zero.shape}")
    zeros = np.resize(b.value(w_zero), outputs).astype(INT32)
    if x_zero.known and x_zero.size == 1:
        return convolve(b, x, w, None, sizes, Requantization(None, b.value(x_zero).item(), zeros, 0, 0, 0))
    x, sizes = _padded(b, x, x_zero, sizes) if any(sizes.window.before + sizes.window.after) else (x, sizes)
    sums = convolve(b, x, w, None, sizes, Requantization(None, 0, zeros, 0, 0, 0))
    totals = fact(_totals, b.weight(w)) - zeros.astype(np.int64) * (w.size // outputs)
    return b.apply("Sub", sums, b.apply("Mul", converted(b, x_zero, INT32), b.constant(totals.astype(INT32))))


@define("ConvInteger", further=Attributes, choices=CHOICES, lacks=lacks_rank, filters="plain")
def conv_integer(
    b: Builder, x: Tensor, w: Tensor, x_zero: Tensor | None = None, w_zero: Tensor | None = None, **window: Any
) -> Tensor:
    sizes = geometry(b.op, x, w, **window)
    x_zero = _zero_of(b, x, x_zero)
    if x_zero.size != 1:
        raise ShapeError(f"the input needs one zero point, not shape {x_zero.shape}")
    return sizes.leave(b, _sums(b, sizes.enter(b, x), w, x_zero, _zero_of(b, w, w_zero), sizes), x.rank)


def _by_row(b: Builder, parameter: Tensor) -> Tensor:
    """A vector that belongs to the left operand has an entry for each row."""
    return b.reshape(parameter, (parameter.size, 1)) if parameter.rank == 1 and parameter.size > 1 else parameter


def _centered(b: Builder, x: Tensor, zero: Tensor, batch: Shape) -> Tensor:
    y = emit_map(b, native.center, [x, zero], TensorType(x.shape, np.dtype(np.int16)))
    if math.prod(x.shape[:-2]) != math.prod(batch):
        y = b.apply("Expand", y, b.sizes((*batch, *x.shape[-2:])))
    return b.reshape(y, (math.prod(batch), *x.shape[-2:]))


@define("MatMulInteger")
def matmul_integer(
    b: Builder, x: Tensor, w: Tensor, x_zero: Tensor | None = None, w_zero: Tensor | None = None
) -> Tensor:
    result = shapes.matmul(x.shape, w.shape)
    left, right, product = as_matrices(b.op, x.shape, w.shape)
    x_zero, w_zero = _by_row(b, _zero_of(b, x, x_zero)), _zero_of(b, w, w_zero)
    for zero, lines in ((x_zero, (*left[:-1], 1)), (w_zero, (*right[:-2], 1, right[-1]))):
        if broadcast(b.op, lines, zero.shape) != lines:
            raise ShapeError(f"a zero point of shape {zero.shape} does not broadcast to {lines}")
    if not (x.size and w.size):
        return b.filled(TensorType(result, INT32), 0)
    one_matrix = math.prod(right[:-2]) == 1
    if one_matrix and w.known and w_zero.known and x_zero.size == 1:
        image = b.reshape(x, as_pixels(left))
        filters = b.constant(b.weight(w).reshape(right[-2:]).T[:, None, None])
        sizes = geometry(b.op, image, filters, layout="NHWC")
        return b.reshape(_sums(b, image, filters, x_zero, w_zero, sizes), result)
    rows = _centered(b, b.reshape(x, left), x_zero, product[:-2])
    columns = _centered(b, b.reshape(w, right), w_zero, () if one_matrix else product[:-2])
    y = TensorType((rows.shape[0], *product[-2:]), INT32)
    return b.reshape(b.emit(lambda: native.integer_matmul(rows.type, columns.type), [rows, columns], y), result)


@define("MatMulIntegerToFloat")
def matmul_integer_to_float(
    b: Builder,
    x: Tensor,
    w: Tensor,
    x_scale: Tensor,
    w_scale: Tensor,
    x_zero: Tensor | None = None,
    w_zero: Tensor | None = None,
    bias: Tensor | None = None,
) -> Tensor:
    x_zero, w_zero = _zero_of(b, x, x_zero), _zero_of(b, w, w_zero)
    sums = converted(b, matmul_integer(b, x, w, x_zero, w_zero), FLOAT32)
    scale = b.apply("Mul", _by_row(b, converted(b, x_scale, FLOAT32)), converted(b, w_scale, FLOAT32))
    y = converted(b, b.apply("Mul", sums, b.reshape(scale, ()) if scale.size == 1 else scale), x_scale.dtype)
    return y if bias is None else b.apply("Add", y, bias)


@define("DynamicQuantizeMatMul")
def dynamic_quantize_matmul(
    b: Builder, x: Tensor, w: Tensor, w_scale: Tensor, w_zero: Tensor | None = None, bias: Tensor | None = None
) -> Tensor:
    steps, scale, zero = dynamic_quantize_linear(b, x)
    return matmul_integer_to_float(b, steps, w, scale, w_scale, zero, w_zero, bias)

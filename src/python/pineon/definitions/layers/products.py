"""Gemm and MatMul. Constant weights on the right make a 1x1 convolution, which packs them once."""

from __future__ import annotations

import math

import numpy as np

from pineon import shapes
from pineon.definitions._epilogue import check_operands, finish_apart, float32_weight
from pineon.definitions._windows import converted, in_native_floats
from pineon.definitions.builder import Builder, Tensor, TensorType, define
from pineon.errors import DTypeError, ShapeError
from pineon.native import layers as native
from pineon.native import products
from pineon.native.base import Operator
from pineon.native.types import FLOAT16, FLOAT32, FLOAT64
from pineon.shapes.arguments import Shape
from pineon.shapes.dims import any_free
from pineon.shapes.products import as_matrices, as_pixels, broadcast
from pineon.weights.weight import as_halves

_LEAST_HALVED, _MOST_STREAMED_ROWS = 1 << 16, 8


def _fully_connected(
    b: Builder,
    x: Tensor,
    w: Tensor,
    bias: Tensor | None,
    residual: Tensor | None,
    epilogue: native.Epilogue | None,
    result: Shape,
    transpose_b: bool,
    alpha: float,
) -> Tensor:
    image, y = b.reshape(x, as_pixels(x.shape)), TensorType(as_pixels((*x.shape[:-1], result[-1])), x.dtype)
    few_rows = any_free(image.shape[1:2]) or image.shape[1] <= _MOST_STREAMED_ROWS
    may_wait_for_weights = x.dtype == FLOAT32 and x.rank != 4 and w.size >= _LEAST_HALVED and few_rows

    def make() -> Operator:
        matrix = float32_weight(b, w).reshape(w.shape[-2:])
        matrix = matrix if transpose_b else matrix.T
        offsets = None if bias is None else float32_weight(b, bias).reshape(-1)
        offsets = offsets if offsets is None or offsets.size == result[-1] else np.resize(offsets, result[-1])
        matrix = matrix if alpha == 1 else matrix * np.array(alpha, np.float32)
        if may_wait_for_weights and (halves := as_halves(matrix)) is not None:
            return products.narrow_linear(image.type, y, halves, bias=offsets, finish=epilogue, maker=b.store.layer)
        return native.conv2d(image.type, y, matrix, offsets, finish=epilogue, maker=b.store.layer)

    added = [] if residual is None else [b.reshape(converted(b, residual, x.dtype), y.shape)]
    return b.reshape(b.emit(make, [image, *added], y), result)


def _unpacked(b: Builder, x: Tensor, w: Tensor, transpose_b: bool) -> Tensor:
    """The product of operands that have at least two axes each and the same dtype."""
    left, right, product = as_matrices(b.op, x.shape, w.shape[::-1] if transpose_b else w.shape)
    y = TensorType(product, x.dtype)
    if not left[-1]:
        return b.filled(y, 0)
    if x.dtype in (FLOAT32, FLOAT16):
        x, w = b.reshape(x, left), b.reshape(w, (*right[:-2], *w.shape[-2:]))
        return b.emit(lambda: native.matmul(x.type, w.type, y, transpose_b=transpose_b), [x, w], y)
    # Integers and doubles are rare and small, and must not be rounded to float32.
    w = b.apply("Transpose", w, perm=(1, 0)) if transpose_b else w
    terms = b.apply("Mul", b.reshape(x, (*left, 1)), b.reshape(w, (*right[:-2], 1, *right[-2:])))
    return b.apply("ReduceSum", terms, b.constant(np.array([-2], np.int64)), keepdims=0)


def _product(
    b: Builder,
    x: Tensor,
    w: Tensor,
    bias: Tensor | None,
    residual: Tensor | None,
    epilogue: native.Epilogue | None,
    *,
    transpose_b: bool = False,
    alpha: float = 1.0,
) -> Tensor:
    """`alpha * x @ w + bias` and the epilogue, where `x` and `w` have at least two axes."""
    check_operands(epilogue, residual)
    floats = x.dtype in (FLOAT32, FLOAT16)
    if x.dtype.kind == "b" or (w.dtype not in (FLOAT32, FLOAT16) if floats else w.dtype != x.dtype):
        raise DTypeError(f"cannot multiply matrices of {x.dtype} and {w.dtype}")
    result = as_matrices(b.op, x.shape, w.shape[::-1] if transpose_b else w.shape)[2]
    if bias is not None and broadcast(b.op, result, bias.shape) != result:
        raise ShapeError(f"the bias {bias.shape} does not broadcast to the product {result}")
    packed = floats and w.known and w.size > 0 and w.size == math.prod(w.shape[-2:])

    def lower(x: Tensor) -> Tensor:
        if packed and (bias is None or (bias.known and math.prod(bias.shape[:-1]) == 1)):
            return _fully_connected(b, x, w, bias, residual, epilogue, result, transpose_b, alpha)
        if packed:
            y = _fully_connected(b, x, w, None, None, None, result, transpose_b, alpha)
        else:
            y = _scaled(b, _unpacked(b, x, converted(b, w, x.dtype), transpose_b), alpha)
        return finish_apart(b, y, bias, epilogue, residual)

    return in_native_floats(b, x, lower) if floats else lower(x)


def _scaled(b: Builder, x: Tensor, factor: float) -> Tensor:
    if factor == 1:
        return x
    exact = x if x.dtype.kind == "f" else converted(b, x, FLOAT64)
    return converted(b, b.apply("Mul", exact, b.constant(np.array(factor, exact.dtype))), x.dtype)


@define("MatMul", half=(0, 3), reads="row", layer="float")
def matmul(
    b: Builder,
    x: Tensor,
    w: Tensor,
    bias: Tensor | None = None,
    residual: Tensor | None = None,
    *,
    epilogue: native.Epilogue | None = None,
) -> Tensor:
    result = shapes.matmul(x.shape, w.shape)
    left = b.reshape(x, (1, x.size)) if x.rank == 1 else x
    if w.rank > 1:
        return b.reshape(_product(b, left, w, bias, residual, epilogue), result)
    y = b.reshape(_product(b, left, b.reshape(w, (w.size, 1)), None, None, None), result)
    return finish_apart(b, y, bias, epilogue, residual)


@define("Gemm", half=(0, 3), reads="row", layer="float")
def gemm(
    b: Builder,
    x: Tensor,
    w: Tensor,
    c: Tensor | None = None,
    residual: Tensor | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
    epilogue: native.Epilogue | None = None,
) -> Tensor:
    if x.rank < 1 or w.rank != 2:
        raise ShapeError(f"A needs at least one axis and B exactly two, not {x.shape} and {w.shape}")
    left = b.reshape(x, (1, x.size)) if x.rank == 1 else x
    if transA and x.rank > 1:
        left = b.apply("Transpose", x, perm=(*range(x.rank - 2), x.rank - 1, x.rank - 2))
    bias = None if c is None or beta == 0 else _scaled(b, c, beta)
    y = _product(b, left, w, bias, residual, epilogue, transpose_b=bool(transB), alpha=alpha)
    return b.reshape(y, y.shape[1:]) if x.rank == 1 else y

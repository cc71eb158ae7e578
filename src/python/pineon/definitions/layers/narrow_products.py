"""Matrix products of float32 by constant (outputs, depth) weights of fewer bits. Only the compiler writes these.

Their scales and zero points broadcast to (outputs, blocks).
"""

from __future__ import annotations

import math

from pineon import shapes
from pineon.definitions._epilogue import check_operands
from pineon.definitions.builder import Builder, Tensor, TensorType, define
from pineon.errors import DTypeError
from pineon.native import products as native
from pineon.native.base import Operator
from pineon.native.indexing import gather_packed
from pineon.native.layers import Epilogue
from pineon.native.types import FLOAT32


@define("NarrowMatMul", "DynamicMatMul", reads="row", growth="reset", layer="narrow")
def narrow_matmul(
    b: Builder,
    x: Tensor,
    w: Tensor,
    bias: Tensor | None = None,
    residual: Tensor | None = None,
    scales: Tensor | None = None,
    zeros: Tensor | None = None,
    *,
    block: int = 0,
    paired: bool = False,
    epilogue: Epilogue | None = None,
) -> Tensor:
    """DynamicMatMul's `x` is what QuantizeRows gives."""
    check_operands(epilogue, residual)
    rows = b.reshape(x, (math.prod(x.shape[:-1]), 1, x.shape[-1]))
    y, is_dynamic = TensorType((*rows.shape[:2], w.shape[0]), FLOAT32), b.op == "DynamicMatMul"

    def make() -> Operator:
        weights, maker = b.weight(w), b.store.layer
        factors, offsets, added = (None if each is None else b.weight(each) for each in (scales, zeros, bias))
        added = None if added is None else added.reshape(-1)
        if is_dynamic and factors is not None:
            return native.dynamic_linear(rows.type, y, weights, factors, offsets, added, finish=epilogue, maker=maker)
        return native.narrow_linear(
            rows.type, y, weights, factors, offsets, added, block=block, paired=paired, finish=epilogue, maker=maker
        )

    inputs = [rows] if residual is None else [rows, b.reshape(residual, y.shape)]
    return b.reshape(b.emit(make, inputs, y), (*x.shape[:-1], w.shape[0]))


@define("QuantizeRows")
def quantize_rows(b: Builder, x: Tensor, *, by_row: bool) -> Tensor:
    return b.emit(lambda: native.quantize_rows(x.type, by_row=by_row), [x], native.quantized_rows(x.type))


def _check_factors(x: Tensor, depth: int, outputs: int) -> None:
    if x.dtype != FLOAT32:
        raise DTypeError(f"the input must be float32, not {x.dtype}")
    shapes.matmul(x.shape, (depth, outputs))


@define("DynamicProduct", inline=True, layer="spelled")
def dynamic_product(
    b: Builder,
    x: Tensor,
    w: Tensor,
    scale: Tensor,
    zero: Tensor | None = None,
    bias: Tensor | None = None,
    *,
    by_row: bool,
) -> Tensor:
    """`x`, rounded to 8 bits, by 8-bit (depth, outputs) weights with a grid for each output or one for all."""
    _check_factors(x, *w.shape)
    scale, zero = b.reshape(scale, (scale.size, 1)), zero and b.reshape(zero, (zero.size, 1))
    steps = b.apply("QuantizeRows", x, by_row=by_row)
    return b.apply("DynamicMatMul", steps, b.constant(b.weight(w).T), bias, None, scale, zero)


@define("BlockProduct", inline=True, layer="spelled")
def block_product(
    b: Builder, x: Tensor, w: Tensor, scales: Tensor, zeros: Tensor, *, depth: int, block: int, paired: bool
) -> Tensor:
    _check_factors(x, depth, w.shape[0])
    return b.apply("NarrowMatMul", x, w, None, None, scales, zeros, block=block, paired=paired)


@define("NarrowGather", changes_dtype=True)
def narrow_gather(b: Builder, w: Tensor, indices: Tensor) -> Tensor:
    """Rows of a NarrowMatMul's 16-bit floats, in float32. They come from its packing, so a tied table is held once."""
    (rows, depth), picked = w.shape, TensorType((*indices.shape, w.shape[1]), FLOAT32)

    def make() -> Operator:
        x, y = TensorType((1, 1, depth), FLOAT32), TensorType((1, 1, rows), FLOAT32)
        layer = native.narrow_linear(x, y, b.weight(w), maker=b.store.layer)
        return gather_packed(layer, indices.type, picked, "values")

    return b.emit(make, [indices], picked)

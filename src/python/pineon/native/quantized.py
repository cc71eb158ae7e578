"""Operators on 8-bit tensors, other than convolution. An integer `q` stands for `(q - zero) * scale`."""

from __future__ import annotations

import numpy as np

from pineon.native.base import Operator, make
from pineon.native.types import FLOAT32, INT32, Array, TensorType
from pineon.records import NamedTuple
from pineon.shapes.arguments import Pair
from pineon.shapes.windows import Window

# The largest ratio of an addend's scale to the sum's that the integer kernels resolve to a small part of a step.
MAX_ADD_RATIO = 1024.0
# So many 8-bit values always sum within 32 bits.
MAX_AVERAGED = 2**23


class Grid(NamedTuple):
    """The quantisation of a whole tensor."""

    scale: float
    zero: int


def _map(variant: str, inputs: list[TensorType], y: TensorType, **attributes: object) -> Operator:
    """All inputs broadcast to `y`."""
    return make("quantized_map", inputs, [y], variant=variant, **attributes)


def quantize(x: TensorType, scale: TensorType, zero: TensorType) -> Operator:
    """`round(x / scale) + zero`, ties to even, saturated to the dtype of `zero`. NaN gives `zero`."""
    return _map("quantize", [x, scale, zero], TensorType(x.shape, zero.dtype))


def dequantize(x: TensorType, scale: TensorType, zero: TensorType) -> Operator:
    """`(x - zero) * scale` in float32."""
    return _map("dequantize", [x, scale, zero], TensorType(x.shape, scale.dtype))


def center(x: TensorType, zero: TensorType) -> Operator:
    """`x - zero` in int16."""
    return _map("center", [x, zero], TensorType(x.shape, np.dtype(np.int16)))


def lookup(x: TensorType, table: Array) -> Operator:
    """`table[byte]` for each byte of `x`, so a negative int8 counts from the table's end."""
    return _map("lookup", [x], TensorType(x.shape, table.dtype), table=table)


def binary(
    op: str, a: TensorType, b: TensorType, y: TensorType, grids: tuple[Grid, Grid, Grid], clamp: Pair
) -> Operator:
    """`op` is "add", "sub", "mul" or "prelu". All three tensors have one dtype, and `clamp` is in output values."""
    first, second, result = grids
    scale = first.scale / result.scale
    if op in ("add", "sub"):
        op, other = "add", second.scale / result.scale * (1 if op == "add" else -1)
    else:
        other = scale * second.scale
    zeros = [grid.zero for grid in grids]
    return _map(op, [a, b], y, multipliers=[scale, other], zeros=zeros, clamp=clamp)


def average(
    x: TensorType, y: TensorType, window: Window, grids: tuple[Grid, Grid], clamp: Pair, *, count_padding: bool
) -> Operator:
    """Average pooling of NHWC images."""
    scaling = {"multiplier": grids[0].scale / grids[1].scale, "zeros": [grid.zero for grid in grids], "clamp": clamp}
    return make("quantized_average", [x], [y], **scaling, **window.attributes(), count_padding=int(count_padding))


def softmax(x: TensorType, input_scale: float, output: Grid) -> Operator:
    """Over the last axis."""
    return make("quantized_softmax", [x], [x], input_scale=input_scale, output_scale=output.scale, zero=output.zero)


def integer_matmul(a: TensorType, b: TensorType) -> Operator:
    """int16 (batch, M, K) by int16 (batch or 1, K, N), giving int32."""
    return make("integer_matmul", [a, b], [TensorType((*a.shape[:2], b.shape[2]), INT32)])


GRID_TYPES = TensorType((), FLOAT32), TensorType((), np.dtype(np.uint8))


def dynamic_grid(x: TensorType) -> Operator:
    """The scale and the uint8 zero point that span float32 `x` and 0. Zeros alone get a scale of 1."""
    return make("dynamic_grid", [x], GRID_TYPES)

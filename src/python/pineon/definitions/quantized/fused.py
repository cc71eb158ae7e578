"""The 8-bit nodes that the quantisation pass makes. Scales and zero points are in their attributes."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from pineon.definitions._windows import Ints
from pineon.definitions.builder import Builder, Tensor, TensorType, define
from pineon.definitions.layers.convolution import Attributes, Geometry, geometry
from pineon.definitions.layers.pooling import Sliding, pool
from pineon.definitions.quantized.conversions import emit_map
from pineon.errors import DTypeError
from pineon.graph.nodes import Node
from pineon.native import quantized as native
from pineon.native.base import Operator
from pineon.native.layers import Requantization
from pineon.native.quantized import Grid
from pineon.native.types import EIGHT_BIT, INT32, Array
from pineon.shapes.arguments import Pair
from pineon.shapes.products import broadcast
from pineon.shapes.windows import Window


def check_bytes(*tensors: Tensor) -> None:
    for x in tensors:
        if x.dtype not in EIGHT_BIT:
            raise DTypeError(f"a quantised tensor must be int8 or uint8, not {x.dtype}")


def convolve(b: Builder, x: Tensor, w: Tensor, bias: Tensor | None, sizes: Geometry, finish: Requantization) -> Tensor:
    """From an NHWC image to another, of int32 if there are no multipliers."""

    check_bytes(x, w)
    x, sizes = sizes.spread(b, x)

    def make() -> Operator:
        return sizes.operator(x.type, b.weight(w), None if bias is None else b.weight(bias), finish, b.store)

    return b.emit(make, [x], TensorType(sizes.result.nhwc, INT32 if finish.multipliers is None else x.dtype))


def _input_zero(node: Node) -> int:
    return int(node.attributes["requantization"].input_zero)


@define("QuantizedConv", further=Attributes, reads="window", filters="plain", pads_with=_input_zero)
@define("QuantizedConvTranspose", further=Attributes, filters="transposed")
def quantized_conv(
    b: Builder,
    x: Tensor,
    w: Tensor,
    bias: Tensor | None = None,
    *,
    requantization: Requantization,
    output_padding: Ints = None,
    output_shape: Ints = None,
    **window: Any,
) -> Tensor:
    window |= {"output_padding": output_padding, "output_shape": output_shape}
    sizes = geometry(b.op, x, w, transposed=b.op != "QuantizedConv", **window)
    return sizes.leave(b, convolve(b, sizes.enter(b, x), w, bias, sizes, requantization), x.rank)


@define("QuantizedAdd", "QuantizedSub", "QuantizedMul", "QuantizedPRelu", reads="element")
def quantized_binary(b: Builder, x: Tensor, other: Tensor, *, grids: tuple[Grid, Grid, Grid], steps: Pair) -> Tensor:
    check_bytes(x, other)
    op, function = b.op, b.op.removeprefix("Quantized").lower()

    def make(first: TensorType, second: TensorType) -> Operator:
        y = TensorType(broadcast(op, first.shape, second.shape), x.dtype)
        return native.binary(function, first, second, y, grids, steps)

    return emit_map(b, make, [x, other], TensorType(broadcast(op, x.shape, other.shape), x.dtype))


@define("QuantizedLookup", reads="element")
def quantized_lookup(b: Builder, x: Tensor, *, table: Array) -> Tensor:
    check_bytes(x)
    return emit_map(b, functools.partial(native.lookup, table=table), [x], TensorType(x.shape, table.dtype))


@define("QuantizedAveragePool", further=Sliding, reads="window")
def quantized_average_pool(
    b: Builder,
    x: Tensor,
    *,
    grids: tuple[Grid, Grid],
    steps: Pair,
    kernel_shape: Sequence[int],
    count_include_pad: int = 0,
    count_overhang: int = 0,
    **window: Any,
) -> Tensor:
    def make(image: TensorType, y: TensorType, placed: Window) -> Operator:
        return native.average(image, y, placed, grids, steps, count_padding=bool(count_include_pad))

    check_bytes(x)
    return pool(b, make, x, kernel_shape, Sliding(**window), count_overhang)


@define("QuantizedSoftmax")
def quantized_softmax(b: Builder, x: Tensor, *, grids: tuple[Grid, Grid]) -> Tensor:
    """Over the last axis."""
    check_bytes(x)
    return emit_map(b, lambda rows: native.softmax(rows, grids[0].scale, grids[1]), [x], x.type)

"""QuantizeLinear, DequantizeLinear and DynamicQuantizeLinear."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pineon.definitions._maths import compute
from pineon.definitions._windows import converted
from pineon.definitions.builder import Builder, Tensor, TensorType, define
from pineon.errors import DTypeError, ShapeError, UnsupportedError
from pineon.native import quantized as native
from pineon.native.base import Operator
from pineon.native.types import FLOAT16, FLOAT32, INT64, QUANTIZED
from pineon.records import NamedTuple
from pineon.shapes.arguments import Shape, ceil_div


class _Attributes(NamedTuple):
    axis: int = 1
    block_size: int = 0
    output_dtype: np.dtype[Any] | None = None


def emit_map(b: Builder, make: Callable[..., Operator], inputs: Sequence[Tensor], y: TensorType) -> Tensor:
    """`make(*input types)`. Threads share rows, so the pixels of a tensor with one row are shown as rows."""
    if len(y.shape) < 2 or len(y.shape) > 3 or y.shape[:-2] not in ((), (1,)):
        return b.emit(lambda: make(*(x.type for x in inputs)), inputs, y)

    def upright(shape: Shape) -> Shape:
        return shape if len(shape) < 2 else (shape[-2], 1, shape[-1])

    rows = [b.reshape(x, upright(x.shape)) for x in inputs]
    return b.reshape(
        b.emit(lambda: make(*(x.type for x in rows)), rows, TensorType(upright(y.shape), y.dtype)), y.shape
    )


def _spread(b: Builder, name: str, parameter: Tensor, x: Tensor, axis: int, block_size: int) -> Tensor:
    """A scale or a zero point in a shape that broadcasts over `x`."""
    if parameter.size == 1:
        return b.reshape(parameter, ())
    axis = x.axis(axis)
    size = x.shape[axis]
    if block_size < 0:
        raise ShapeError(f"block_size must not be negative, but is {block_size}")
    expected = (*x.shape[:axis], ceil_div(size, block_size), *x.shape[axis + 1 :]) if block_size else (size,)
    if parameter.shape != expected:
        raise ShapeError(f"the {name} must have shape {expected} for axis {axis} of {x.shape}, not {parameter.shape}")
    if not block_size:
        return b.reshape(parameter, (size,) + (1,) * (x.rank - 1 - axis))
    b.reserve(TensorType((size,), INT64))
    return b.apply("Gather", parameter, b.constant(np.arange(size, dtype=np.int64) // block_size), axis=axis)


def _operands(
    b: Builder, x: Tensor, scale: Tensor, zero: Tensor | None, dtype: np.dtype[Any], axis: int, block_size: int
) -> list[Tensor]:
    if dtype not in QUANTIZED:
        raise UnsupportedError(f"dtype {dtype} is not supported, only {', '.join(map(str, QUANTIZED))}")
    if scale.dtype not in (FLOAT32, FLOAT16):
        raise UnsupportedError(f"a scale of dtype {scale.dtype} is not supported, only float32 and float16")
    if zero is not None and zero.dtype != dtype:
        raise DTypeError(f"the zero point must be {dtype}, not {zero.dtype}")
    zero = zero or b.constant(np.zeros((), dtype))
    scale = _spread(b, "scale", converted(b, scale, FLOAT32), x, axis, block_size)
    return [x, scale, _spread(b, "zero point", zero, x, axis, block_size)]


@define("QuantizeLinear", further=_Attributes, reads="quantized element", changes_dtype=True)
def quantize_linear(b: Builder, x: Tensor, scale: Tensor, zero: Tensor | None = None, **attributes: Any) -> Tensor:
    if x.dtype.kind != "f" and x.dtype != np.int32:
        raise DTypeError(f"the input must be floating-point or int32, not {x.dtype}")
    axis, block_size, output_dtype = _Attributes(**attributes)
    dtype = np.dtype(output_dtype if output_dtype is not None else zero.dtype if zero else np.uint8)
    operands = _operands(b, converted(b, x, FLOAT32), scale, zero, dtype, axis, block_size)
    return emit_map(b, native.quantize, operands, TensorType(x.shape, dtype))


@define("DequantizeLinear", further=_Attributes, reads="quantized element")
def dequantize_linear(b: Builder, x: Tensor, scale: Tensor, zero: Tensor | None = None, **attributes: Any) -> Tensor:
    axis, block_size, output_dtype = _Attributes(**attributes)
    operands = _operands(b, x, scale, zero, x.dtype, axis, block_size)
    y = emit_map(b, native.dequantize, operands, TensorType(x.shape, FLOAT32))
    return converted(b, y, scale.dtype if output_dtype is None else np.dtype(output_dtype))


@define("DynamicGrid", changes_dtype=True)
def dynamic_grid(b: Builder, x: Tensor) -> list[Tensor]:
    """The scale and the zero point with which uint8 spans the input and 0. An input of zeros gets a scale of 1."""
    if x.dtype != FLOAT32:
        raise DTypeError(f"the input must be float32, not {x.dtype}")
    if not x.size:
        return [b.constant(np.ones((), FLOAT32)), b.constant(np.zeros((), np.uint8))]
    return b.emit_many(lambda: native.dynamic_grid(x.type), [x], native.GRID_TYPES)


@define("RoundToGrid", reads="element")
def round_to_grid(b: Builder, x: Tensor, scale: Tensor, zero_point: Tensor) -> Tensor:
    """Quantises to uint8 and back. All three are float32."""
    return compute(b, "round_to_grid", x, scale, zero_point)


@define("DynamicQuantizeLinear")
def dynamic_quantize_linear(b: Builder, x: Tensor) -> list[Tensor]:
    scale, zero_point = dynamic_grid(b, x)
    return [quantize_linear(b, x, scale, zero_point), scale, zero_point]

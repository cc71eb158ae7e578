"""`quantize` and `dequantize`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from pineon.errors import DTypeError
from pineon.machine import thread_count
from pineon.native import quantized as native
from pineon.native.checks import as_array
from pineon.native.quantization import Quantization, parameters
from pineon.native.types import FLOAT32, QUANTIZED, Array, TensorType
from pineon.ops.recent import recent
from pineon.ops.routine import Routine
from pineon.shapes.arguments import shown

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, DTypeLike


def _convert(op: str, x: Array, q: Quantization, dtype: np.dtype[Any], out: Array | None, threads: int | None) -> Array:
    quantizing = x.dtype == FLOAT32
    scale, zero = parameters(op, "q", q, TensorType(x.shape, dtype if quantizing else x.dtype))
    view = TensorType((x.size,) if scale.ndim == 0 else x.shape, x.dtype)  # threads share one long axis evenly
    make = native.quantize if quantizing else native.dequantize
    types = view, TensorType.of(scale), TensorType.of(zero)
    result, count = TensorType(x.shape, dtype), thread_count(op, threads)
    routine = recent(
        lambda: Routine(op, result, count, lambda: [make(*types)]), op, x.shape, x.dtype, dtype, scale.shape, count
    )
    return routine(x, scale, zero, out=out)


def quantize(
    x: ArrayLike, q: Quantization, dtype: DTypeLike = "int8", *, out: Array | None = None, threads: int | None = None
) -> Array:
    """`round(x / scale) + zero_point` of a float32 array, ties to even, saturated. NaN gives the zero point.

    `dtype` is int8, uint8, int16, uint16 or, for a bias, int32.
    """
    try:
        wanted = np.dtype(dtype.lower() if isinstance(dtype, str) else dtype)
    except (TypeError, ValueError):
        wanted = FLOAT32
    if wanted not in QUANTIZED:
        raise DTypeError(f"quantize: dtype must be one of {', '.join(map(str, QUANTIZED))}, not {shown(dtype)}")
    return _convert("quantize", as_array("quantize", "x", x, [FLOAT32]), q, wanted, out, threads)


def dequantize(x: ArrayLike, q: Quantization, *, out: Array | None = None, threads: int | None = None) -> Array:
    """`(x - zero_point) * scale` in float32."""
    return _convert("dequantize", as_array("dequantize", "x", x, QUANTIZED), q, FLOAT32, out, threads)

"""From a layer's scales and zero points to what its kernels need."""

from __future__ import annotations

from typing import Any

import numpy as np

from pineon.errors import ArgumentError, ShapeError
from pineon.native import quantized as native
from pineon.native.base import Operator
from pineon.native.elementwise import cast
from pineon.native.layers import Epilogue, Requantization, conv2d
from pineon.native.quantization import Quantization, parameters
from pineon.native.types import FLOAT32, Array, TensorType
from pineon.records import NamedTuple

_LARGEST_SUM = 2**31 - 2  # a rounded bias may add one


def clamp_steps(grid: native.Grid, dtype: np.dtype[Any], low: float, high: float) -> tuple[int, int]:
    """What `quantize` makes of the bounds of a real clamp."""
    least = -128 if dtype.kind == "i" else 0

    def steps(bound: float) -> int:
        ratio = float(np.float32(min(max(bound / grid.scale, -512.0), 512.0)))
        return min(max(round(ratio) + grid.zero, least), least + 255)

    return steps(low), steps(high)


def requantization(
    x: native.Grid, weight_scales: Array, weight_zeros: Array, y: native.Grid | None, clamp: tuple[int, int]
) -> Requantization:
    """The weights' parameters have an entry for each output channel. Without `y` the layer gives its int32 sums."""
    # From 512 on, every sum but 0 saturates.
    factors = y and np.minimum(weight_scales.astype(np.float64) * (x.scale / y.scale), 512).astype(np.float32)
    return Requantization(factors, x.zero, weight_zeros.astype(np.int32), y.zero if y else 0, *clamp)


class Shrunk(NamedTuple):
    weights: Array
    bias: Array
    divisors: Array  # by which each output channel's steps have grown


def shrunk_to_fit(weights: Array, zeros: Array, bias: Array | None, farthest_input: int) -> Shrunk | None:
    """Coarser weights and bias for the channels whose sums could pass 32 bits, or None if there is no such channel.

    Quantisers give a nearly dead channel so fine a scale that its bias fills an int32. `weights` has its outputs first,
    and `farthest_input` is the most steps that an input can lie from its zero point.
    """
    offsets = np.zeros(len(weights), np.int64) if bias is None else bias.astype(np.int64)
    room = (_LARGEST_SUM - abs(offsets)) // farthest_input
    divisors, shrunk = np.ones(len(weights), np.int64), None
    for channel in np.flatnonzero(room < 255 * (weights.size // len(weights))):
        weights = np.asarray(weights)
        steps = exact = weights[channel].astype(np.int64).ravel() - int(zeros[channel])
        while abs(offsets[channel]) // divisors[channel] + farthest_input * abs(steps).sum() > _LARGEST_SUM:
            divisors[channel] *= 2
            # Rounding the running total, and not each weight, keeps equal weights from all erring one way.
            steps = np.diff(np.floor(exact.cumsum() / divisors[channel] + 0.5).astype(np.int64), prepend=0)
        if steps is not exact:
            shrunk = weights.copy() if shrunk is None else shrunk
            shrunk[channel] = (steps + int(zeros[channel])).reshape(weights.shape[1:])
    return None if shrunk is None else Shrunk(shrunk, np.rint(offsets / divisors).astype(np.int32), divisors)


def farthest_from(zero: int, dtype: np.dtype[Any]) -> int:
    limits = np.iinfo(dtype)
    return max(int(limits.max) - zero, zero - int(limits.min))


def layer_requantization(
    op: str,
    input_q: object,
    weight_q: object,
    output_q: object,
    *,
    dtype: np.dtype[Any],
    weights: Array,
    weight_axis: int,
    low: float,
    high: float,
    bias: Array | None,
    sums: bool = False,
) -> tuple[Array, Array | None, Array, Requantization]:
    """Checks a layer's quantisations, and gives the weights, bias and weights' scales to use, and their ending.

    `weights` is (O, kh, kw, C/G); the caller's had its outputs on `weight_axis`.
    """

    def grid(name: str, q: object) -> native.Grid:
        if isinstance(q, Quantization) and np.size(q.scale) > 1:
            raise ArgumentError(f"{op}: {name} must have one scale and one zero point, not {np.size(q.scale)}")
        scale, zero = parameters(op, name, q, TensorType((1, 1, 1, 1), dtype))
        return native.Grid(scale.item(), zero.item())

    x, y, outputs = grid("input_quantization", input_q), grid("output_quantization", output_q), len(weights)
    if isinstance(weight_q, Quantization) and np.size(weight_q.scale) > 1:
        rank = 2 if op == "Linear" else 4
        if weight_q.axis not in (weight_axis, weight_axis - rank):
            raise ArgumentError(
                f"{op}: weight_quantization must run along the output channels, axis {weight_axis} of w, "
                f"not axis {weight_q.axis}"
            )
        count = weight_q.scale.size
        # Grouped NCHW transposed weights list one group's outputs on their axis.
        if outputs % count if weight_axis == 1 else count != outputs:
            raise ShapeError(f"{op}: weight_quantization has {count} scales for {outputs} output channels")
    size = np.size(getattr(weight_q, "scale", 1))
    scales, zeros = parameters(op, "weight_quantization", weight_q, TensorType((size,) * 4, weights.dtype))
    scales, zeros = np.resize(scales, outputs), np.resize(zeros, outputs)
    if shrunk := shrunk_to_fit(weights, zeros, bias, farthest_from(x.zero, dtype)):
        weights, bias, scales = shrunk.weights, shrunk.bias, scales * shrunk.divisors
    ending = requantization(x, scales, zeros, None if sums else y, clamp_steps(y, dtype, low, high))
    return weights, bias, scales, ending


def activate_sums(
    sums: TensorType, dtype: np.dtype[Any], function: str, input_q: Any, weight_scales: Array, output_q: Any
) -> list[Operator]:
    """From a layer's int32 sums to its output, through a curved activation that would magnify an earlier rounding."""
    real, steps = TensorType(sums.shape, FLOAT32), TensorType(sums.shape, np.dtype(np.uint8))
    outputs, flip = sums.shape[-1], 128 if dtype.kind == "i" else 0
    scales = (weight_scales.astype(FLOAT32) * np.float32(input_q.scale)).reshape(outputs, 1, 1, 1)
    # The cast to uint8 truncates and saturates, so half a step is added before it.
    shift = np.ravel(output_q.zero_point).item() + flip + 0.5
    epilogue = Epilogue(function, scale=1 / np.ravel(output_q.scale).item(), shift=shift)
    operators = [cast(sums, real), conv2d(real, real, scales, None, groups=outputs, finish=epilogue), cast(real, steps)]
    return [*operators, native.lookup(steps, np.arange(-128, 128, dtype=np.int8))] if flip else operators

"""Convolution, transposed convolution and matrix products. Images are NHWC."""

from __future__ import annotations

import math

import numpy as np

from pineon.native.base import Array, LayerMaker, Operator, Recipe, TensorType, make, with_packings
from pineon.records import NamedTuple
from pineon.shapes.arguments import Pair
from pineon.shapes.dims import always_equal, any_free
from pineon.weights.weight import fact

_TYPICAL = 1, 48, 48  # the batch, height and width for which a layer of free sizes chooses its algorithm


class Epilogue(NamedTuple):
    """What a float layer does to `v = sum + bias` while the tile is hot, in this order.

    1. `residual == "before"`: add the operator's second input, which has the output's type.
    2. `function`: "none", "relu", "sigmoid", "silu", "hard_swish", "gelu", "gelu_tanh", "swoosh", or "prelu"
       with `slopes`, float32, one for each channel.
    3. `v * scale + shift`.
    4. `residual == "after"`: add the second input.
    5. Clamp to `[low, high]`.
    """

    function: str = "none"
    low: float = -math.inf
    high: float = math.inf
    residual: str = "none"
    slopes: Array | None = None
    scale: float = 1.0
    shift: float = 0.0


SWOOSH_SLOPE = 0.08  # the function is softplus(v) less so much of v
FUNCTIONS_IN_REGISTERS = "none", "relu", "prelu", "hard_swish"  # of a GEMM tile


class Requantization(NamedTuple):
    """What makes a layer 8-bit. The input and the output share one dtype, and `low` and `high` are output values."""

    multipliers: Array | None  # float32, by output channel: input scale * weight scale / output scale; None gives int32
    input_zero: int
    weight_zeros: Array  # int32, for each output channel
    output_zero: int
    low: int
    high: int


def channels_last_weights(w: Array, layout: str, transposed_groups: int | None = None) -> Array:
    """`(O, kh, kw, C/G)`. Pass the groups of a transposed convolution, whose NCHW weights are `(C, O/G, ...)`."""
    if layout == "NHWC":
        return w
    if transposed_groups is None:
        return w.transpose(0, 2, 3, 1)
    grouped = w.reshape(transposed_groups, -1, *w.shape[1:]).transpose(0, 2, 3, 4, 1)
    return grouped.reshape(-1, *grouped.shape[2:])


def are_finite(weights: Array) -> bool:
    return bool(np.isfinite(weights.sum(dtype=np.float32)))


def suits_signal_winograd(weights: Array, stride: int, dilation: int, groups: int, length: int | None) -> bool:
    """For the (O, k, C) weights of a layer whose images are one row, `length` long unless that is free."""
    outputs, kernel, inputs = weights.shape
    if (stride, groups) != (1, 1) or kernel < 3 or dilation > 64 or inputs % 8 or outputs % 8:
        return False
    if min(inputs, outputs) < 16 or (length is not None and length < max(32, 8 * dilation)):
        return False
    # Its weights are up to twice as large, so where they overflow the cache they must save enough.
    pays = weights.size <= 1 << 17 or kernel == 5 or (length or 0) >= 256 or (length is None and kernel > 5)
    return pays and fact(are_finite, weights)


def _is_long_signal(
    x: TensorType, y: TensorType, weights: Array, stride: Pair, dilation: Pair, before: Pair, groups: int
) -> bool:
    if x.dtype.kind != "f" or not weights.ndim == len(x.shape) == len(y.shape) == 4:
        return False
    if not always_equal((x.shape[1], y.shape[1], weights.shape[1], before[0]), (1, 1, 1, 0)):
        return False
    row, length = weights.reshape(len(weights), *weights.shape[2:]), None if any_free(y.shape[2:3]) else int(y.shape[2])
    return suits_signal_winograd(row, stride[1], dilation[1], groups, length) and bool(x.shape[2])


def conv2d(
    x: TensorType,
    y: TensorType,
    weights: Array,
    bias: Array | None,
    *,
    stride: Pair = (1, 1),
    dilation: Pair = (1, 1),
    before: Pair = (0, 0),
    groups: int = 1,
    finish: Epilogue | Requantization | None = None,
    transposed: bool = False,
    maker: LayerMaker | None = None,
    algorithm: str | None = None,
    input_slope: float | None = None,
    residual_channels: int | None = None,
) -> Operator:
    """Any convolution: dense, grouped, depthwise, transposed, or a fully connected layer as a 1x1.

    `weights` is (O, kh, kw, C/G), and `before` the padding at the top and the left; the rest follows from `y`.
    Weights and bias are float32 for float32 and float16 images, and 8-bit and int32 for 8-bit ones.
    `algorithm` overrides the cost estimate, for tests and tuning: "direct", or Winograd's "4x4" or "4x4 in passes".
    A float 1x1's weights may be (O, C). They are then packed from where they lie, by rows or by columns.
    `input_slope`, in (0, 1], puts a leaky ReLU first. It takes the algorithm "signal", as long 1-D layers do anyway.
    A dense 1x1 with one of the `FUNCTIONS_IN_REGISTERS` may have fewer `residual_channels`, as if padded with zeros.
    """
    finish = finish or Epilogue()
    has_residual = isinstance(finish, Epilogue) and finish.residual != "none"
    typical = None
    if any_free(y.shape):
        typical = [usual if any_free([size]) else int(size) for size, usual in zip(y.shape, _TYPICAL, strict=False)]
    is_free_to_choose = not (algorithm or transposed)
    if input_slope or (is_free_to_choose and _is_long_signal(x, y, weights, stride, dilation, before, groups)):
        algorithm = "signal"
    ending = finish._asdict()
    arrays = {"weights": weights, "bias": bias}
    arrays |= {name: ending.pop(name, None) for name in ("multipliers", "weight_zeros")}
    attributes = {
        "stride": stride, "dilation": dilation, "before": before, "groups": groups, "typical_sizes": typical,
        "algorithm": algorithm, "input_slope": input_slope, **ending,
    }  # fmt: skip
    name = "conv_transpose2d" if transposed else "signal_winograd" if algorithm == "signal" else "conv2d"
    residual = TensorType((*y.shape[:-1], residual_channels), y.dtype) if residual_channels else y
    recipe = Recipe(name, [x, residual] if has_residual else [x], [y], attributes)
    return (maker or with_packings())(recipe, arrays, (transposed, stride, dilation, groups, ending.get("input_zero")))


def matmul(a: TensorType, b: TensorType, y: TensorType, *, transpose_b: bool = False) -> Operator:
    """(..., M, K) by (..., K, N), both known only at run time. All three have one rank, and batch axes broadcast."""
    return make("matmul", [a, b], [y], transpose_b=transpose_b)

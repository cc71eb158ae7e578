"""Convolution, transposed convolution and matrix products. Images are NHWC."""

from __future__ import annotations

import math
from typing import NamedTuple

from pineon.native.base import Array, Operator, TensorType, WeightCache, make
from pineon.shapes.dims import any_free

_TYPICAL = 1, 48, 48  # the batch, height and width for which a layer of free sizes chooses its algorithm
Pair = tuple[int, int]


class Epilogue(NamedTuple):
    """What a float layer does to `v = sum + bias` while the tile is hot, in this order.

    1. `residual == "before"`: add the operator's second input, which has the output's type.
    2. `function`: "none", "relu", "sigmoid", "silu", "hard_swish", "hard_sigmoid" (`clip(v / 6 + 0.5, 0, 1)`), or
       "prelu" with `slopes`, float32, one for each channel.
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


class Requantization(NamedTuple):
    """What makes a layer 8-bit. The input and the output share one dtype, and `low` and `high` are output values."""

    multipliers: Array | None  # float32, by output channel: input scale * weight scale / output scale; None gives int32
    input_zero: int
    weight_zeros: Array  # int32, for each output channel
    output_zero: int
    low: int
    high: int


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
    cache: WeightCache | None = None,
    algorithm: str | None = None,
    weights_as: str | None = None,
) -> Operator:
    """Any convolution: dense, grouped, depthwise, transposed, or a fully connected layer as a 1x1.

    `weights` is (O, kh, kw, C/G), and `before` the padding at the top and the left; the rest follows from `y`.
    Weights and bias are float32 for float32 and float16 images, and 8-bit and int32 for 8-bit ones.
    `algorithm` overrides the cost estimate, for tests and tuning: "direct", or Winograd's "4x4" or "4x4 in passes".
    With `weights_as`, a 1x1's weights may be unaligned, and lie as (O, C) for "rows" or (C, O) for "columns".
    """
    finish = finish or Epilogue()
    has_residual = isinstance(finish, Epilogue) and finish.residual != "none"
    typical = None
    if any_free(y.shape):
        typical = [usual if any_free([size]) else int(size) for size, usual in zip(y.shape, _TYPICAL, strict=False)]
    return make(
        "conv_transpose2d" if transposed else "conv2d",
        [x, y] if has_residual else [x],
        [y],
        weights=weights,
        bias=bias,
        stride=stride,
        dilation=dilation,
        before=before,
        groups=groups,
        cache=cache or WeightCache(),
        weights_as=weights_as,
        typical_sizes=typical,
        algorithm=algorithm,
        **finish._asdict(),
    )


def matmul(a: TensorType, b: TensorType, y: TensorType, *, transpose_b: bool = False) -> Operator:
    """(..., M, K) by (..., K, N), both known only at run time. All three have one rank, and batch axes broadcast."""
    return make("matmul", [a, b], [y], transpose_b=transpose_b)

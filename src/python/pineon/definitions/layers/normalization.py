"""Normalisations. Statistics are never narrower than float32, and a variance is taken about the mean."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence

import numpy as np

from pineon.definitions._maths import axes_of, check_broadcasts_to, check_dtypes, compute, convert, scalar
from pineon.definitions._reducing import reduce_axes
from pineon.definitions.absorbing import Affine, Constants
from pineon.definitions.builder import Builder, Tensor, TensorType, attribute, define
from pineon.errors import ShapeError
from pineon.graph.nodes import Node
from pineon.native import reduction as native

_LAYOUTS = {"layout": ("NCHW", "NHWC")}
_STASH_TYPES = {"stash_type": (1, 10, 11, 16)}  # ONNX's float types
_LARGEST_OFFSET = 64  # a larger one is taken away before the product, whose rounding it would otherwise magnify


def _mean(b: Builder, x: Tensor, axes: Collection[int]) -> Tensor:
    return reduce_axes(b, "sum", x, axes, mean=True)


def _variance(b: Builder, x: Tensor, mean: Tensor, axes: Collection[int]) -> Tensor:
    return _mean(b, compute(b, "squared_difference", x, mean, dtype=mean.dtype), axes)


def _inverse_deviation(b: Builder, variance: Tensor, epsilon: float) -> Tensor:
    return compute(b, "rsqrt", compute(b, "add", variance, scalar(b, epsilon, variance.dtype)))


def _channel_axis(b: Builder, x: Tensor, layout: str) -> int:
    check_dtypes(b, "floats", x)
    return x.axis(1 if layout == "NCHW" else -1)


def _per_channel(b: Builder, x: Tensor, axis: int, **parameters: Tensor) -> list[Tensor]:
    """The parameters in the accumulator's dtype, shaped to broadcast along `axis`."""
    shape = (x.shape[axis], *(1 for _ in x.shape[axis + 1 :]))
    for name, each in parameters.items():
        check_dtypes(b, "floats", each)
        if each.shape != shape[:1]:
            raise ShapeError(f"{b.op}: {name} has shape {each.shape}, but the input has {shape[0]} channels")
    return [b.reshape(convert(b, each, native.accumulator(x.dtype)), shape) for each in parameters.values()]


def _batch_norm_as_affine(node: Node, constants: Constants, shape: tuple[int, ...]) -> Affine | None:
    source, *statistics = node.inputs
    channels_last = attribute(node, "layout") == "NHWC" or len(shape) == 2
    if not channels_last or attribute(node, "training_mode") or any(node.outputs[1:]):
        return None
    if any(name not in constants or constants[name].shape != shape[-1:] for name in statistics):
        return None
    gain, bias, mean, variance = (constants[name].astype(np.float64) for name in statistics)
    scale = gain / np.sqrt(variance + attribute(node, "epsilon"))
    return Affine(source, scale, bias - mean * scale)


@define(
    "BatchNormalization",
    choices=_LAYOUTS,
    half=(0,),
    reads="channel's element",
    either_layout=True,
    affine=_batch_norm_as_affine,
)
def batch_norm(
    b: Builder,
    x: Tensor,
    scale: Tensor,
    bias: Tensor,
    mean: Tensor,
    variance: Tensor,
    *,
    epsilon: float = 1e-5,
    momentum: float = 0.9,
    training_mode: int = 0,
    layout: str = "NCHW",
) -> list[Tensor]:
    images = b.reshape(x, (*x.shape, 1)) if x.rank == 1 else x
    axis = _channel_axis(b, images, layout)
    gain, shift, centre, spread = _per_channel(b, images, axis, scale=scale, bias=bias, mean=mean, variance=variance)
    running = []
    if training_mode:
        others = [other for other in range(images.rank) if other != axis]
        centre = _mean(b, images, others)
        spread = _variance(b, images, centre, others)
        for old, new in ((mean, centre), (variance, spread)):
            new = b.reshape(new, old.shape)
            running.append(compute(b, "normalize", old, new, scalar(b, momentum, new.dtype), new))
    gain = compute(b, "multiply", gain, _inverse_deviation(b, spread, epsilon))
    offset = compute(b, "multiply", centre, gain)
    if offset.known and np.abs(b.value(offset)).max(initial=0) <= _LARGEST_OFFSET:
        y = compute(b, "multiply_add", images, gain, compute(b, "subtract", shift, offset))
    else:
        y = compute(b, "normalize", images, centre, gain, shift)
    return [b.reshape(y, x.shape), *running]


@define("GroupNormalization", choices=_LAYOUTS | _STASH_TYPES, half=(0,), either_layout=True, growth="reset")
def group_norm(
    b: Builder,
    x: Tensor,
    scale: Tensor,
    bias: Tensor,
    *,
    num_groups: int,
    epsilon: float = 1e-5,
    stash_type: int = 1,
    layout: str = "NCHW",
) -> Tensor:
    axis = _channel_axis(b, x, layout)
    channels = x.shape[axis]
    if x.rank < 2 or num_groups < 1 or channels % num_groups:
        raise ShapeError(f"{b.op}: cannot divide the channels of shape {x.shape} into {num_groups} groups")
    grouped = (x.shape[0], num_groups, channels // num_groups)

    def over_group(per_channel: Tensor) -> Tensor:
        if num_groups == channels:
            return per_channel
        per_group = _mean(b, b.reshape(per_channel, grouped), [2])
        return b.reshape(convert(b, per_group, per_group.dtype, grouped), per_channel.shape)

    def for_each_channel(parameter: Tensor) -> Tensor:
        if parameter.shape != (num_groups,):  # before opset 21 there was one for each group
            return parameter
        return b.reshape(convert(b, b.reshape(parameter, (num_groups, 1)), parameter.dtype, grouped[1:]), (channels,))

    gain, shift = _per_channel(b, x, axis, scale=for_each_channel(scale), bias=for_each_channel(bias))
    spatial = [other for other in range(1, x.rank) if other != axis]
    mean = over_group(_mean(b, x, spatial))
    inverse = _inverse_deviation(b, over_group(_variance(b, x, mean, spatial)), epsilon)
    return compute(b, "normalize", x, mean, compute(b, "multiply", inverse, gain), shift)


@define("InstanceNormalization", choices=_LAYOUTS, half=(0,), either_layout=True, growth="reset")
def instance_norm(
    b: Builder, x: Tensor, scale: Tensor, bias: Tensor, *, epsilon: float = 1e-5, layout: str = "NCHW"
) -> Tensor:
    groups = max(1, x.shape[_channel_axis(b, x, layout)])
    return group_norm(b, x, scale, bias, num_groups=groups, epsilon=epsilon, layout=layout)


def _normalize_from(
    b: Builder, x: Tensor, scale: Tensor, bias: Tensor | None, axis: int, epsilon: float, *, centre: bool
) -> Tensor:
    """Layer or RMS normalisation over `axis` and all those after it."""
    wide = native.accumulator(x.dtype)
    zero, one = scalar(b, 0, wide), scalar(b, 1, wide)
    weights = [scale, zero if bias is None else bias]
    for name, each in zip(("scale", "bias"), weights, strict=True):
        check_dtypes(b, "floats", each)
        check_broadcasts_to(b, name, each, x.shape)
    line = x.shape[axis:]
    lines = b.reshape(x, (*x.shape[:axis], math.prod(line)))
    shared = all(math.prod(each.shape[: -len(line)]) == 1 for each in weights)
    along_line = [
        b.reshape(convert(b, b.reshape(each, each.shape[-len(line) :]), wide, line), lines.shape[-1:])
        for each in (weights if shared else (one, zero))
    ]
    y = b.emit(lambda: native.layer_norm(lines.type, epsilon, centre=centre), [lines, *along_line], lines.type)
    y = b.reshape(y, x.shape)
    return y if shared else compute(b, "multiply_add", y, *weights)


@define("LayerNormalization", choices=_STASH_TYPES, half=(0,), reads="trailing axes", growth="reset")
def layer_norm(
    b: Builder,
    x: Tensor,
    scale: Tensor,
    bias: Tensor | None = None,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: int = 1,
) -> list[Tensor]:
    check_dtypes(b, "floats", x)
    axis = x.axis(axis)
    y = _normalize_from(b, x, scale, bias, axis, epsilon, centre=True)
    if not any(b.outputs[1:]):
        return [y]
    axes = range(axis, x.rank)
    mean = _mean(b, x, axes)
    inverse = _inverse_deviation(b, _variance(b, x, mean, axes), epsilon)
    stash = np.dtype({10: np.float16, 11: np.float64}.get(stash_type, np.float32))
    return [y, convert(b, mean, stash), convert(b, inverse, stash)]


@define("SpelledNorm", inline=True)
def spelled_norm(
    b: Builder,
    x: Tensor,
    axes: Tensor,
    scale: Tensor | None = None,
    bias: Tensor | None = None,
    *,
    epsilon: float,
    centre: bool,
) -> Tensor:
    """What exporters write for a layer norm or an RMS norm. Other axes and shapes are spelled out again."""
    chosen = axes_of(x, b.ints(axes))
    fit = all(each is None or each.size == 1 or each.shape == x.shape[-1:] for each in (scale, bias))
    if x.dtype == np.float32 and fit and chosen == [*range(x.rank - len(chosen), x.rank)]:
        scale = scale or scalar(b, 1, x.dtype)
        if centre:
            return b.apply("LayerNormalization", x, scale, bias, axis=chosen[0], epsilon=epsilon)
        y, scale = b.apply("RMSNormalization", x, scale, axis=chosen[0], epsilon=epsilon), None
    else:
        y = b.apply("Sub", x, b.apply("ReduceMean", x, axes)) if centre else x
        variance = b.apply("ReduceMean", b.apply("Mul", y, y), axes)
        y = b.apply("Div", y, b.apply("Sqrt", b.apply("Add", variance, scalar(b, epsilon, x.dtype))))
    y = y if scale is None else b.apply("Mul", y, scale)
    return y if bias is None else b.apply("Add", y, bias)


@define("RMSNormalization", choices=_STASH_TYPES, half=(0,), reads="trailing axes", growth="reset")
def rms_norm(
    b: Builder, x: Tensor, scale: Tensor, *, axis: int = -1, epsilon: float = 1e-5, stash_type: int = 1
) -> Tensor:
    check_dtypes(b, "floats", x)
    return _normalize_from(b, x, scale, None, x.axis(axis), epsilon, centre=False)


@define("LpNormalization", choices={"p": (1, 2)}, half=(0,), growth="reset")
def lp_norm(b: Builder, x: Tensor, *, axis: int = -1, p: int = 2) -> Tensor:
    check_dtypes(b, "floats", x)
    norm = reduce_axes(b, "sum_abs" if p == 1 else "sum_square", x, [x.axis(axis)])
    norm = norm if p == 1 else compute(b, "sqrt", norm)
    return compute(b, "divide", x, compute(b, "select", norm, norm, scalar(b, 1, norm.dtype)))  # zeros stay zeros


@define("MeanVarianceNormalization", half=(0,), growth="reset")
def mean_variance_norm(b: Builder, x: Tensor, *, axes: Sequence[int] = (0, 2, 3), epsilon: float = 1e-9) -> Tensor:
    check_dtypes(b, "floats", x)
    chosen = axes_of(x, axes) or range(x.rank)
    mean = _mean(b, x, chosen)
    deviation = compute(b, "sqrt", _variance(b, x, mean, chosen))
    gain = compute(b, "reciprocal", compute(b, "add", deviation, scalar(b, epsilon, mean.dtype)))
    return compute(b, "normalize", x, mean, gain, scalar(b, 0, mean.dtype))


@define("LRN", choices=_LAYOUTS, half=(0,))
def local_response_norm(
    b: Builder,
    x: Tensor,
    *,
    size: int,
    alpha: float = 1e-4,
    beta: float = 0.75,
    bias: float = 1.0,
    layout: str = "NCHW",
) -> Tensor:
    axis = _channel_axis(b, x, layout)
    if size < 1:
        raise ShapeError(f"LRN: size must be at least 1, not {size}")
    before, after = min((size - 1) // 2, x.shape[axis]), min(size // 2, x.shape[axis])
    wide = TensorType(x.shape, native.accumulator(x.dtype))
    sums = b.emit(lambda: native.window_square_sum(x.type, axis, before, after), [x], wide)
    return compute(b, "local_response", x, sums, parameters=(alpha / size, bias, -beta))

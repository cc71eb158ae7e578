"""Conv and ConvTranspose, over one or two spatial axes."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pineon.definitions._epilogue import check_operands, finish_apart, float32_weight
from pineon.definitions._windows import (
    CHOICES,
    PADDING_RULES,
    Ints,
    as_2d,
    channels_last,
    converted,
    in_layout,
    in_native_floats,
    paddings,
    per_axis,
    spatial_rank,
)
from pineon.definitions.builder import Builder, Tensor, TensorType, define
from pineon.errors import ShapeError, UnsupportedError
from pineon.graph.nodes import Node
from pineon.native import blocks, movement
from pineon.native import layers as native
from pineon.native.base import Operator
from pineon.native.checks import check_window
from pineon.native.layers import channels_last_weights
from pineon.native.types import INT32, Array
from pineon.records import NamedTuple
from pineon.shapes.arguments import Images, Shape, images
from pineon.shapes.convolutions import Filters, check_bias, convolved, dense_filters, transposed_filters
from pineon.shapes.dims import any_free, settled
from pineon.shapes.windows import Window, onnx_transposed_pad, transposed_window, window
from pineon.store.store import Store

_MOST_REPEATS = 8  # past it, the outputs of one input channel fill a GEMM tile
_TENSORFLOW_RULES = {"TF_SAME": "same", "TF_VALID": "valid"}


class Attributes(NamedTuple):
    """Those that every convolution has."""

    auto_pad: str = "NOTSET"
    dilations: Ints = None
    group: int = 1
    kernel_shape: Ints = None
    pads: Ints = None
    strides: Ints = None
    layout: str = "NCHW"


class Geometry(NamedTuple):
    """A convolution node's sizes, in two dimensions whatever the node has."""

    source: Images
    result: Images
    filters: Filters
    window: Window
    transposed: bool
    input_slope: float | None = None
    residual_channels: int | None = None

    def operator(
        self,
        x: TensorType,
        weights: Array,
        bias: Array | None,
        finish: native.Epilogue | native.Requantization | None,
        store: Store,
    ) -> Operator:
        """`x` is NHWC, and `weights` are as the node has them."""
        layout, groups = self.source.layout, self.filters.groups
        weights = weights.reshape(_four_axes(weights.shape, layout))
        raw_sums = isinstance(finish, native.Requantization) and finish.multipliers is None
        return native.conv2d(
            x,
            TensorType(self.result.nhwc, INT32 if raw_sums else x.dtype),
            channels_last_weights(weights, layout, groups if self.transposed else None),
            bias,
            stride=self.window.stride,
            dilation=self.window.dilation,
            before=self.window.before,
            groups=groups,
            finish=finish,
            transposed=self.transposed,
            maker=store.layer,
            input_slope=self.input_slope,
            residual_channels=self.residual_channels,
        )

    def spread(self, b: Builder, x: Tensor) -> tuple[Tensor, Geometry]:
        """A depthwise layer with a small multiplier is a plain one over an image whose channels are repeated."""
        inputs, outputs, groups = self.filters.inputs, self.filters.outputs, self.filters.groups
        if self.transposed or not 1 < inputs == groups < outputs <= _MOST_REPEATS * groups:
            return x, self
        while (channels := x.shape[-1]) < outputs:
            repeats = 2 if outputs // channels % 2 == 0 else outputs // channels  # doubling has a vector kernel
            sources = np.arange(channels).repeat(repeats)
            y = TensorType((*x.shape[:-1], len(sources)), x.dtype)
            x = b.emit(functools.partial(movement.gather_channels, [x.type], sources), [x], y)
        return x, self._replace(filters=self.filters._replace(inputs=outputs, groups=outputs))

    def enter(self, b: Builder, x: Tensor) -> Tensor:
        """A tensor of the node as an NHWC image."""
        return channels_last(b, b.reshape(x, _four_axes(x.shape, self.source.layout)), self.source.layout)

    def leave(self, b: Builder, y: Tensor, rank: int) -> Tensor:
        """Undoes `enter`."""
        y, row = in_layout(b, y, self.source.layout), 1 if self.source.layout == "NHWC" else 2
        return y if rank == 4 else b.reshape(y, y.shape[:row] + y.shape[row + 1 :])


def _four_axes(shape: Shape, layout: str) -> Shape:
    row = 1 if layout == "NHWC" else 2
    return shape if len(shape) == 4 else (*shape[:row], 1, *shape[row:])


def _transposed_pads(
    size: Sequence[int], kernel: Sequence[int], steps: Sequence[tuple[int, int, int]], wanted: Ints, auto_pad: str
) -> list[tuple[int, int]]:
    return [
        onnx_transposed_pad(size[i], kernel[i], *steps[i], wanted[i] if wanted else None, auto_pad == "SAME_UPPER")
        for i in (0, 1)
    ]


def geometry(op: str, x: Tensor, w: Tensor, **attributes: Any) -> Geometry:
    """Checks a node's attributes against its shapes. Each node is lowered twice, and networks repeat their layers."""
    rank = spatial_rank(x)
    if w.rank != x.rank:
        raise ShapeError(f"the weights {w.shape} and the input {x.shape} must have the same rank")
    if rank > 2:
        raise UnsupportedError(f"rank {x.rank} is not supported, only 1-D and 2-D convolution")
    measure = _remembered if all(map(_is_plain, attributes.values())) and not any_free(x.shape + w.shape) else _measured
    return measure(op, tuple(map(settled, x.shape)), tuple(map(settled, w.shape)), **attributes)


def lacks_rank(node: Node, constants: Mapping[str, Array]) -> str:
    stated = (len(node.attributes.get(name) or ()) + 2 for name in ("kernel_shape", "strides", "dilations"))
    rank = constants[node.inputs[1]].ndim if node.inputs[1] in constants else max(stated)
    return f"rank {rank} is not supported, only 1-D and 2-D convolution" if rank > 4 else ""


def _is_plain(value: object) -> bool:
    """Whether it is safe as a key: a malformed model's (1.0, 1.0) must not pass for (1, 1)."""
    if type(value) is tuple:
        return len(value) <= 4 and {*map(type, value)} <= {int}
    return value is None or type(value) in (str, int, bool)


def _measured(
    op: str,
    x: Shape,
    w: Shape,
    *,
    transposed: bool = False,
    output_padding: Ints = None,
    output_shape: Ints = None,
    **attributes: Any,
) -> Geometry:
    auto_pad, dilations, group, kernel_shape, pads, strides, layout = Attributes(**attributes)
    rank = len(x) - 2
    source = images(op, _four_axes(x, layout), layout, may_be_empty=True)
    filters = (transposed_filters if transposed else dense_filters)(op, _four_axes(w, layout), group, layout)
    kernel = filters.kernel
    if kernel_shape and tuple(kernel_shape) != kernel[-rank:]:
        raise ShapeError(f"kernel_shape {tuple(kernel_shape)} is not the weights' {kernel[-rank:]}")
    stride, dilation = as_2d(per_axis("strides", strides, rank, 1)), as_2d(per_axis("dilations", dilations, rank, 1))
    rule = _TENSORFLOW_RULES.get(auto_pad) or PADDING_RULES[auto_pad]
    padding: object = rule or as_2d(paddings(pads, rank), 0)

    if transposed:
        extra = as_2d(per_axis("output_padding", output_padding, rank, 0), 0)
        if output_shape and len(output_shape) == len(x):  # some exporters include the batch and the channels
            output_shape = output_shape[1:-1] if layout == "NHWC" else output_shape[2:]
        wanted = as_2d(per_axis("output_shape", output_shape, rank, 1)) if output_shape else None
        if auto_pad not in _TENSORFLOW_RULES and (wanted or rule in ("same", "same_lower")):
            steps = list(zip(stride, dilation, extra, strict=True))
            padding = _transposed_pads(source.size, kernel, steps, wanted, auto_pad)
        placed = transposed_window(
            op,
            source.size,
            kernel,
            stride=stride,
            padding=padding,
            dilation=dilation,
            output_padding=0 if wanted else extra,
            output_size=wanted,
        )
    else:
        placed = window(op, source.size, kernel, stride=stride, padding=padding, dilation=dilation)
    return Geometry(source, convolved(op, source, filters, placed), filters, check_window(op, placed), transposed)


_remembered = functools.lru_cache(maxsize=256, typed=True)(_measured)


def _gathering(b: Builder, x: Tensor, w: Tensor, sizes: Geometry) -> Tensor:
    """A convolution with weights that change from run to run, as im2col and a matrix product."""
    placed, groups = sizes.window, sizes.filters.groups
    filters = b.reshape(sizes.enter(b, w), (1, groups, sizes.filters.outputs // groups, w.size // w.shape[0]))
    rows = (x.shape[0], groups, placed.output[0] * placed.output[1])
    patches, product = (TensorType((*rows, columns), x.dtype) for columns in (filters.shape[3], filters.shape[2]))
    y = TensorType(sizes.result.nhwc, x.dtype)
    options = {"stride": placed.stride, "dilation": placed.dilation, "before": placed.before}
    columns = b.emit(
        lambda: blocks.im2col(x.type, patches, placed.kernel, placed.output, groups=groups, layout="NHWC", **options),
        [x],
        patches,
    )
    sums = b.emit(lambda: native.matmul(patches, filters.type, product, transpose_b=True), [columns, filters], product)
    return b.reshape(b.apply("Transpose", sums, perm=(0, 2, 1, 3)), y.shape)


def _scattering(b: Builder, x: Tensor, w: Tensor, sizes: Geometry) -> Tensor:
    """A transposed convolution with weights that change from run to run, as a matrix product and a fold."""
    placed, groups = sizes.window, sizes.filters.groups
    inputs, outputs = sizes.filters.inputs // groups, sizes.filters.outputs // groups
    taps = placed.kernel[0] * placed.kernel[1]
    if sizes.source.layout == "NHWC":
        filters = b.apply("Transpose", b.reshape(w, (groups, outputs, taps, inputs)), perm=(0, 3, 2, 1))
    else:
        filters = b.apply("Transpose", b.reshape(w, (groups, inputs, outputs, taps)), perm=(0, 1, 3, 2))
    pixels = b.reshape(x, (x.shape[0], x.shape[1] * x.shape[2], groups, inputs))
    patches = b.apply(
        "MatMul",
        b.apply("Transpose", pixels, perm=(0, 2, 1, 3)),
        b.reshape(filters, (1, groups, inputs, taps * outputs)),
    )
    y = TensorType(sizes.result.nhwc, x.dtype)
    return b.emit(
        lambda: blocks.fold(
            patches.type,
            y,
            placed.kernel,
            sizes.source.size,
            stride=placed.stride,
            dilation=placed.dilation,
            before=placed.before,
            groups=groups,
        ),
        [patches],
        y,
    )


def _lower(
    b: Builder,
    x: Tensor,
    w: Tensor,
    bias: Tensor | None,
    residual: Tensor | None,
    epilogue: native.Epilogue | None,
    sizes: Geometry,
) -> Tensor:
    check_operands(epilogue, residual, w, bias)
    check_bias(b.op, None if bias is None else bias.shape, sizes.filters.outputs)

    def convolve(image: Tensor) -> Tensor:
        added = None if residual is None else converted(b, sizes.enter(b, residual), image.dtype)
        if not image.size:  # it is all padding
            return finish_apart(b, b.filled(TensorType(sizes.result.nhwc, image.dtype), 0), bias, epilogue, added)
        if not w.known:
            product = (_scattering if sizes.transposed else _gathering)(b, image, converted(b, w, image.dtype), sizes)
            return finish_apart(b, product, bias, epilogue, added)
        image, layer = sizes.spread(b, image)
        layer = layer._replace(residual_channels=None if added is None else added.shape[-1])
        y = TensorType(sizes.result.nhwc, image.dtype)

        def make(bias: Tensor | None, finish: native.Epilogue | None) -> Operator:
            offsets = None if bias is None else float32_weight(b, bias)
            return layer.operator(image.type, float32_weight(b, w), offsets, finish, b.store)

        if bias is None or bias.known:
            return b.emit(lambda: make(bias, epilogue), [image] if added is None else [image, added], y)
        return finish_apart(b, b.emit(lambda: make(None, None), [image], y), bias, epilogue, added)

    return sizes.leave(b, in_native_floats(b, sizes.enter(b, x), convolve), x.rank)


_LAYER: dict[str, Any] = {"layer": "float", "half": (0, 3), "lacks": lacks_rank, "takes_doubles": False}
_TRANSPOSED_CHOICES = {**CHOICES, "auto_pad": (*PADDING_RULES, *_TENSORFLOW_RULES)}


@define("Conv", further=Attributes, choices=CHOICES, reads="window", filters="plain", pads_with=lambda _: 0, **_LAYER)
def conv(
    b: Builder,
    x: Tensor,
    w: Tensor,
    bias: Tensor | None = None,
    residual: Tensor | None = None,
    *,
    epilogue: native.Epilogue | None = None,
    input_slope: float | None = None,
    **window: Any,
) -> Tensor:
    """`input_slope` is a leaky ReLU before the layer, which must suit `native.suits_signal_winograd`."""
    return _lower(b, x, w, bias, residual, epilogue, geometry(b.op, x, w, **window)._replace(input_slope=input_slope))


@define("ConvTranspose", further=Attributes, choices=_TRANSPOSED_CHOICES, filters="transposed", **_LAYER)
def conv_transpose(
    b: Builder,
    x: Tensor,
    w: Tensor,
    bias: Tensor | None = None,
    residual: Tensor | None = None,
    *,
    output_padding: Ints = None,
    output_shape: Ints = None,
    epilogue: native.Epilogue | None = None,
    **window: Any,
) -> Tensor:
    sizes = geometry(b.op, x, w, transposed=True, output_padding=output_padding, output_shape=output_shape, **window)
    return _lower(b, x, w, bias, residual, epilogue, sizes)

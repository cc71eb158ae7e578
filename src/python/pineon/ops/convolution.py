"""Dense, depthwise and transposed convolution, as reusable layers and as functions."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any, SupportsIndex

from pineon.native.base import Array, TensorType
from pineon.native.checks import as_array, check_window
from pineon.native.layers import channels_last_weights
from pineon.ops.activation import Activation
from pineon.ops.layer import Layer, call_once
from pineon.ops.routine import Routine, image_routine
from pineon.shapes import convolutions as rules
from pineon.shapes.arguments import Images, PairLike, images, layout_of, pair
from pineon.shapes.windows import PaddingLike, Window, padding_of, transposed_window, window

if TYPE_CHECKING:
    from pineon.native.quantization import Quantization


class _Convolution(Layer):
    __slots__ = ("_dilation", "_layout", "_padding", "_sizes", "_stride", "_weight_layout")
    _sizes: rules.Filters
    _transposed = False

    def _set_window(self, stride: object, padding: object, dilation: object, layout: object, of_w: object) -> None:
        self._stride, self._dilation = pair(self._op, "stride", stride), pair(self._op, "dilation", dilation)
        rows, columns = padding_of(self._op, padding)
        self._padding = rows if isinstance(rows, str) else (rows, columns)
        self._layout = layout_of(self._op, layout)
        self._weight_layout = rules.weight_layout_of(self._op, layout, of_w)

    def _filters(self, source: Images) -> rules.Filters:
        return self._sizes

    def _window(self, source: Images, filters: rules.Filters) -> Window:
        return window(
            self._op, source.size, filters.kernel, stride=self._stride, padding=self._padding, dilation=self._dilation
        )

    def _plan(self, x: TensorType, threads: int) -> Routine:
        source = images(self._op, x.shape, self._layout)
        filters = self._filters(source)
        rules.check_channels(self._op, source, filters)
        placed = check_window(self._op, self._window(source, filters))
        convolve = partial(
            self._convolve,
            stride=placed.stride,
            dilation=placed.dilation,
            before=placed.before,
            groups=filters.groups,
            transposed=self._transposed,
        )
        return image_routine(
            self._op, source, source.resized(placed.output, filters.outputs), x.dtype, threads, convolve
        )

    def _arguments(self) -> tuple[dict[str, Any], int]:
        window = {"stride": self._stride, "padding": self._padding, "dilation": self._dilation}
        return {"w": self._weights, "layout": self._layout, "weight_layout": "NHWC", **window}, 0

    def __repr__(self) -> str:
        outputs, height, width, _ = self._weights.shape
        return f"<{type(self).__name__} {height}x{width}, {outputs} outputs, stride {self._stride}, {self._layout}>"


class Conv2d(_Convolution):
    """`conv2d` with its weights packed once, called as `layer(x)`.

    With all three quantisations it takes int8 or uint8 images and weights and an int32 bias.
    """

    __slots__ = ()
    _op, _kind = "conv2d", "Conv2d"

    def __init__(
        self,
        w: Array,
        bias: Array | None = None,
        *,
        stride: PairLike = 1,
        padding: PaddingLike = 0,
        dilation: PairLike = 1,
        groups: SupportsIndex = 1,
        activation: Activation = None,
        layout: str = "NHWC",
        weight_layout: str | None = None,
        input_quantization: Quantization | None = None,
        weight_quantization: Quantization | None = None,
        output_quantization: Quantization | None = None,
        threads: int | None = None,
    ) -> None:
        super().__init__(activation, (input_quantization, weight_quantization, output_quantization), threads)
        self._set_window(stride, padding, dilation, layout, weight_layout)
        w = as_array(self._op, "w", w, self._dtypes)
        self._sizes = rules.dense_filters(self._op, w.shape, groups, self._weight_layout)
        self._keep(channels_last_weights(w, self._weight_layout), w, bias, 0)

    def _arguments(self) -> tuple[dict[str, Any], int]:
        return super()._arguments()[0] | {"groups": self._sizes.groups}, 0


class DepthwiseConv2d(_Convolution):
    """`depthwise_conv2d` with its weights packed once. It may be quantised as `Conv2d` is."""

    __slots__ = ("_given_shape",)
    _op, _kind = "depthwise_conv2d", "DepthwiseConv2d"

    def __init__(
        self,
        w: Array,
        bias: Array | None = None,
        *,
        stride: PairLike = 1,
        padding: PaddingLike = 0,
        dilation: PairLike = 1,
        activation: Activation = None,
        layout: str = "NHWC",
        weight_layout: str | None = None,
        input_quantization: Quantization | None = None,
        weight_quantization: Quantization | None = None,
        output_quantization: Quantization | None = None,
        threads: int | None = None,
    ) -> None:
        super().__init__(activation, (input_quantization, weight_quantization, output_quantization), threads)
        self._set_window(stride, padding, dilation, layout, weight_layout)
        w = as_array(self._op, "w", w, self._dtypes)
        rules.depthwise_filters(self._op, w.shape, 1, self._weight_layout)
        self._given_shape = w.shape
        output_axis = 3 if self._weight_layout == "NHWC" else 0
        self._keep(channels_last_weights(w.swapaxes(0, output_axis), self._weight_layout), w, bias, output_axis)

    def _filters(self, source: Images) -> rules.Filters:
        return rules.depthwise_filters(self._op, self._given_shape, source.channels, self._weight_layout)

    def _arguments(self) -> tuple[dict[str, Any], int]:
        return super()._arguments()[0] | {"w": self._weights.swapaxes(0, 3)}, 3


class ConvTranspose2d(_Convolution):
    """`conv_transpose2d` with its weights packed once. It may be quantised as `Conv2d` is."""

    __slots__ = ("_output_padding", "_output_size")
    _op, _kind = "conv_transpose2d", "ConvTranspose2d"
    _transposed = True

    def __init__(
        self,
        w: Array,
        bias: Array | None = None,
        *,
        stride: PairLike = 1,
        padding: PaddingLike = 0,
        output_padding: PairLike = 0,
        dilation: PairLike = 1,
        groups: SupportsIndex = 1,
        output_size: PairLike | None = None,
        activation: Activation = None,
        layout: str = "NHWC",
        weight_layout: str | None = None,
        input_quantization: Quantization | None = None,
        weight_quantization: Quantization | None = None,
        output_quantization: Quantization | None = None,
        threads: int | None = None,
    ) -> None:
        super().__init__(activation, (input_quantization, weight_quantization, output_quantization), threads)
        self._set_window(stride, padding, dilation, layout, weight_layout)
        self._output_padding = pair(self._op, "output_padding", output_padding, 0)
        self._output_size = None if output_size is None else pair(self._op, "output_size", output_size)
        w = as_array(self._op, "w", w, self._dtypes)
        self._sizes = rules.transposed_filters(self._op, w.shape, groups, self._weight_layout)
        weights = channels_last_weights(w, self._weight_layout, self._sizes.groups)
        self._keep(weights, w, bias, 0 if self._weight_layout == "NHWC" else 1)

    def _arguments(self) -> tuple[dict[str, Any], int]:
        sizes = {"groups": self._sizes.groups, "output_padding": self._output_padding, "output_size": self._output_size}
        return super()._arguments()[0] | sizes, 0

    def _window(self, source: Images, filters: rules.Filters) -> Window:
        return transposed_window(
            self._op,
            source.size,
            filters.kernel,
            stride=self._stride,
            padding=self._padding,
            dilation=self._dilation,
            output_padding=self._output_padding,
            output_size=self._output_size,
        )


def conv2d(
    x: Array,
    w: Array,
    bias: Array | None = None,
    *,
    stride: PairLike = 1,
    padding: PaddingLike = 0,
    dilation: PairLike = 1,
    groups: SupportsIndex = 1,
    activation: Activation = None,
    layout: str = "NHWC",
    weight_layout: str | None = None,
    out: Array | None = None,
    threads: int | None = None,
) -> Array:
    """Convolves float32 images with weights `(O, kh, kw, C/G)` for NHWC or `(O, C/G, kh, kw)` for NCHW.

    It packs large weights on every call; `Conv2d` does so once.
    """
    return call_once(
        Conv2d, x, w, bias, out,
        stride=stride, padding=padding, dilation=dilation, groups=groups, activation=activation,
        layout=layout, weight_layout=weight_layout, threads=threads,
    )  # fmt: skip


def depthwise_conv2d(
    x: Array,
    w: Array,
    bias: Array | None = None,
    *,
    stride: PairLike = 1,
    padding: PaddingLike = 0,
    dilation: PairLike = 1,
    activation: Activation = None,
    layout: str = "NHWC",
    weight_layout: str | None = None,
    out: Array | None = None,
    threads: int | None = None,
) -> Array:
    """Convolves each channel alone, with weights `(1, kh, kw, C*M)` for NHWC or `(C*M, 1, kh, kw)` for NCHW."""
    return call_once(
        DepthwiseConv2d, x, w, bias, out,
        stride=stride, padding=padding, dilation=dilation, activation=activation, layout=layout,
        weight_layout=weight_layout, threads=threads,
    )  # fmt: skip


def conv_transpose2d(
    x: Array,
    w: Array,
    bias: Array | None = None,
    *,
    stride: PairLike = 1,
    padding: PaddingLike = 0,
    output_padding: PairLike = 0,
    dilation: PairLike = 1,
    groups: SupportsIndex = 1,
    output_size: PairLike | None = None,
    activation: Activation = None,
    layout: str = "NHWC",
    weight_layout: str | None = None,
    out: Array | None = None,
    threads: int | None = None,
) -> Array:
    """Transposed convolution, with weights `(O, kh, kw, C/G)` for NHWC or `(C, O/G, kh, kw)` for NCHW, not flipped."""
    return call_once(
        ConvTranspose2d, x, w, bias, out,
        stride=stride, padding=padding, output_padding=output_padding, dilation=dilation, groups=groups,
        output_size=output_size, activation=activation, layout=layout, weight_layout=weight_layout, threads=threads,
    )  # fmt: skip

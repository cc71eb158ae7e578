"""The options of `prepare`, checked and in one spelling."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from pineon.errors import ArgumentError, DTypeError, ShapeError
from pineon.image import frames
from pineon.image.placement import FITS
from pineon.native.types import FLOAT32, TensorType
from pineon.records import NamedTuple
from pineon.shapes.arguments import Pair, flag, integer, layout_of, option, pair, shown

if TYPE_CHECKING:
    from pineon.graph.specs import TensorSpec

OP = "prepare"
_DTYPES = tuple(map(np.dtype, ("float32", "float16", "uint8", "int8")))
_CHANNELS = {"RGB": 3, "BGR": 3, "GRAY": 1}

PerChannel = tuple[float, ...]


class Encoding(NamedTuple):
    """A value is `(pixel - mean) / std / scale + zero_point`."""

    dtype: np.dtype[Any]
    fill: PerChannel  # empty leaves the border as it is
    mean: PerChannel
    std: PerChannel
    scale: PerChannel
    zero_point: PerChannel


class Settings(NamedTuple):
    tensor: TensorType
    layout: str
    format: str
    to: str
    matrix: str
    full_range: bool
    width: int | None
    fit: str
    rotate: int
    mirror: bool
    border: str
    encoding: Encoding

    @property
    def size(self) -> Pair:
        _, a, b, c = self.tensor.shape
        return (a, b) if self.layout == "NHWC" else (b, c)

    @property
    def planes(self) -> TensorType:
        """The tensor as (planes, height, width, channels of a plane)."""
        shape, dtype = self.tensor
        return self.tensor if self.layout == "NHWC" else TensorType((*shape[1:], 1), dtype)

    def arguments(self) -> dict[str, Any]:
        """The options that give these settings."""
        from pineon.native.quantization import Quantization

        options, (dtype, fill, mean, std, scale, zero_point) = self._asdict(), self.encoding
        del options["tensor"], options["encoding"]
        if dtype.kind != "f":
            options["quantization"] = Quantization(scale, [*map(int, zero_point)], self.layout.index("C"))
        return options | {"size": self.size, "dtype": dtype.name, "fill": fill or None, "mean": mean, "std": std}


def image_layout(shape: tuple[int | None, ...] | None) -> str | None:
    """The layout of a model's input if it looks like a batch of images."""
    if shape is None or len(shape) != 4:
        return None
    fitting = [layout for count in (3, 1) for layout, n in (("NHWC", 3), ("NCHW", 1)) if shape[n] == count]
    return fitting[0] if fitting else None


def _dtype_of(value: Any) -> np.dtype[Any]:
    try:
        dtype = np.dtype(value.lower() if isinstance(value, str) else value)
    except (TypeError, ValueError):
        dtype = np.dtype(object)
    if dtype not in _DTYPES:
        raise DTypeError(f"{OP}: dtype must be one of {', '.join(map(str, _DTYPES))}, not {shown(value)}")
    return dtype


def _per_channel(name: str, value: Any, count: int) -> PerChannel:
    try:
        numbers = np.asarray(value)
    except (TypeError, ValueError):
        numbers = np.asarray(None)
    if numbers.dtype.kind not in "fiu" or not np.isfinite(numbers).all():
        raise ArgumentError(f"{OP}: {name} must be a finite number, or one for each channel, not {shown(value)}")
    if numbers.size not in (1, count):
        raise ArgumentError(f"{OP}: {name} has {numbers.size} numbers, but the tensor has {count} channels")
    return tuple(map(float, numbers.ravel())) * (count // numbers.size)


def _encoding(
    tensor: TensorType, layout: str, fill: Any, mean: Any, std: Any, quantization: object, for_model: bool
) -> Encoding:
    axis = layout.index("C")
    count = tensor.shape[axis]
    scale: Any = 1
    zero_point: Any = 0
    if quantization is not None:
        from pineon.native.quantization import parameters

        if tensor.dtype.kind == "f":
            raise ArgumentError(f"{OP}: quantization needs dtype 'uint8' or 'int8', not {str(tensor.dtype)!r}")
        scale, zero_point = parameters(OP, "quantization", quantization, tensor)
        if scale.ndim not in (0, 4 - axis):
            raise ArgumentError(f"{OP}: quantization must be for the whole tensor, or along the channels, axis {axis}")
    if for_model and mean is None and std is None and tensor.dtype.kind != "f":
        # Whatever its steps stand for, a quantiser spread the range of pictures over them.
        mean, std = np.asarray(zero_point, float) - np.iinfo(tensor.dtype).min, 1 / np.asarray(scale, float)
    mean, std = 0 if mean is None else mean, 1 if std is None else std
    named = {"mean": mean, "std": std, "scale": scale, "zero_point": zero_point}
    levels = () if fill is None else _per_channel("fill", fill, count)
    encoding = Encoding(tensor.dtype, levels, *(_per_channel(name, value, count) for name, value in named.items()))
    if not all(0 <= level <= 255 for level in encoding.fill):
        raise ArgumentError(f"{OP}: fill is in pixel units, from 0 to 255, not {shown(fill)}")
    for centre, spread, step in zip(encoding.mean, encoding.std, encoding.scale, strict=True):
        if abs(centre) + 256 >= 1e38 * abs(spread * step):
            raise ArgumentError(f"{OP}: cannot divide by std {shown(std)} after taking away mean {shown(mean)}")
    return encoding


def _model_input(like: TensorSpec, size: object, layout: str) -> tuple[str, int, Pair]:
    """The layout, the channels and the size that a model's input asks for."""
    if not all(hasattr(like, name) for name in ("shape", "dtype")):
        raise ArgumentError(f"{OP}: like must be one of a model's `inputs`, not {shown(like)}")
    shape = (None,) * 4 if like.shape is None else tuple(like.shape)
    if len(shape) == 4 and shape[layout.index("C")] in ((None, 1, 3) if layout == "NCHW" else (3,)):
        found: str | None = layout
    else:
        found = image_layout(shape) or (layout if len(shape) == 4 and shape[3] is None else None)
    if found is None or shape[0] not in (None, 1):
        raise ShapeError(f"{OP}: like must take one image of 1 or 3 channels, in NHWC or NCHW, not shape {shape}")
    height, width, channels = (shape[found.index(axis)] for axis in "HWC")
    if size is None:
        if height is None or width is None:
            raise ShapeError(f"{OP}: the model's input of shape {shape} takes any size, so give `size` too")
        size = height, width
    wanted = pair(OP, "size", size)
    if height not in (None, wanted[0]) or width not in (None, wanted[1]):
        raise ShapeError(f"{OP}: size {wanted} does not fit the model's input of shape {shape}")
    return found, channels or 0, wanted


def settings_of(
    size: object,
    like: TensorSpec | None,
    format: object,
    to: object,
    width: object,
    matrix: object,
    full_range: object,
    rotate: object,
    mirror: object,
    fit: object,
    fill: object,
    mean: object,
    std: object,
    dtype: object,
    quantization: object,
    layout: object,
    border: object,
) -> Settings:
    source, colours = option(OP, "format", format, frames.NAMES), option(OP, "to", to, tuple(_CHANNELS))
    stream = {"width": width, "matrix": matrix, "full_range": full_range}
    if source in frames.PICAMERA2_YUV and (missing := [name for name, value in stream.items() if value is None]):
        raise ArgumentError(
            f"{OP}: picamera2's {source!r} has a stride, a matrix and a range that vary with the configuration; "
            f"use Preparer.for_camera(picam2), or also give {' and '.join(missing)}"
        )
    order, element = layout_of(OP, layout), _dtype_of(dtype)
    if like is not None:
        order, channels, size = _model_input(like, size, order)
        colours = "GRAY" if channels == 1 else colours
        if channels == 3 and colours == "GRAY":
            raise ShapeError(f"{OP}: to='GRAY' gives one channel, but the model's input has shape {like.shape}")
        if element not in (FLOAT32, like.dtype):
            raise DTypeError(f"{OP}: dtype is {element}, but the model's input is {like.dtype}; leave dtype out")
        element = _dtype_of(like.dtype)
        if quantization is None and element.kind != "f":
            quantization = getattr(like, "quantization", None)
    elif size is None:
        raise ArgumentError(f"{OP}: give a size, or like=model.inputs[0]")
    sides, count = pair(OP, "size", size), _CHANNELS[colours]
    tensor = TensorType((1, *sides, count) if order == "NHWC" else (1, count, *sides), element)
    if isinstance(rotate, bool) or not isinstance(rotate, int | float | np.integer) or rotate % 90:
        raise ArgumentError(f"{OP}: rotate must be 0, 90, 180 or 270 degrees clockwise, not {shown(rotate)}")
    return Settings(
        tensor,
        order,
        frames.format_of(source),
        colours,
        "bt601" if matrix is None else option(OP, "matrix", matrix, tuple(frames.MATRICES)),
        full_range is not None and flag(OP, "full_range", full_range),
        None if width is None else integer(OP, "width", width),
        option(OP, "fit", fit, FITS),
        int(rotate % 360),
        flag(OP, "mirror", mirror),
        option(OP, "border", border, ("constant", "replicate")),
        _encoding(tensor, order, fill, mean, std, quantization, like is not None),
    )

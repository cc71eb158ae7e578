"""`prepare` and `Preparer`."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from pineon import _native, pickling
from pineon.errors import ArgumentError, ShapeError
from pineon.image import frames
from pineon.image.camera import stream_options
from pineon.image.options import OP, Encoding, Settings, settings_of
from pineon.image.placement import Placement, frame_taps, place, warp_geometry
from pineon.image.quads import Quad, corners_of
from pineon.machine import thread_count
from pineon.native import image as native
from pineon.native.base import Operator
from pineon.native.checks import as_array, check_out
from pineon.native.types import UINT8, Array
from pineon.ops.resize import check_sides
from pineon.ops.routine import Routine
from pineon.shapes.arguments import PairLike, Shape, ShapeLike, pair
from pineon.shapes.resizing import Region, region_of

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

    from pineon.graph.specs import TensorSpec
    from pineon.native.quantization import Quantization

_ANY_FRAME = (2**62, 2**62)

Levels = float | Sequence[float] | Array
Roi = ShapeLike | Sequence[Sequence[float]] | Array  # (top, left, height, width), or four corners


@functools.lru_cache(maxsize=16)
def _values(encoding: Encoding) -> native.Values:
    dtype = encoding.dtype
    fill, mean, std, scale, zero = map(np.array, encoding[1:])

    def encoded(levels: Array) -> Array:
        exact = (levels - mean) / std / scale
        if dtype.kind != "f":
            exact = np.clip(np.rint(exact) + zero, np.iinfo(dtype).min, np.iinfo(dtype).max)
        with np.errstate(over="ignore"):
            return np.asarray(exact.astype(dtype))

    normalize = "affine"
    if dtype.kind != "f":
        levels = np.arange(256)[:, None]
        if (encoded(levels) == levels + np.iinfo(dtype).min).all():
            normalize = "none" if dtype.kind == "u" else "shift"
    # The kernel takes a pivot away exactly and for nothing, and skips the bias if none is left over.
    pivot = np.where((mean >= 0) & (mean < 256) & (mean * 256 % 1 == 0), mean, 0)
    gain = 1 / (std * scale)
    affine = np.stack([pivot, gain, (pivot - mean) * gain + zero], axis=1)
    return native.Values(normalize, affine.astype(np.float32), encoded(fill) if encoding.fill else None)


@functools.lru_cache(maxsize=32)
def _plan(
    settings: Settings, shape: Shape, stride: int | None, roi: Region | None, threads: int, _cpu: object
) -> tuple[Routine, Placement]:
    frame = frames.describe(OP, shape, stride, settings.format, settings.width)
    part = region_of(OP, "roi", roi, (frame.height, frame.width))
    if not (part.height and part.width):
        raise ShapeError(f"{OP}: roi {part} is empty")
    placement = place(part, settings.size, settings.fit, settings.rotate, settings.mirror)

    def build() -> list[Operator]:
        check_sides(OP, (frame.height, frame.width, *settings.size), settings.tensor)
        return [
            native.prepare(
                frame,
                settings.planes,
                *frame_taps(placement),
                _values(settings.encoding),
                corner=placement.region[:2],
                transposed=placement.transposed,
                channels=frames.channel_order(settings.format, settings.to),
                matrix=frames.yuv_matrix(settings.format, settings.matrix, settings.full_range),
            )
        ]

    return Routine(OP, settings.tensor, threads, build), placement


@functools.lru_cache(maxsize=16)
def _warp(settings: Settings, shape: Shape, stride: int | None, threads: int, _cpu: object) -> Routine:
    frame, fill = frames.describe(OP, shape, stride, settings.format, settings.width), settings.encoding.fill
    if not fill:
        raise ArgumentError(f"{OP}: a roi of corners may leave the frame, so it needs a fill, not None")

    def build() -> list[Operator]:
        check_sides(OP, settings.size, settings.tensor)
        channels = frames.channel_order(settings.format, settings.to)
        return [
            native.warp(
                frame,
                settings.planes,
                _values(settings.encoding),
                fill=[*map(round, fill * (3 // len(fill)))],
                repeats_edges=settings.border == "replicate",
                channels=channels * (3 // len(channels)),
                matrix=frames.yuv_matrix(settings.format, settings.matrix, settings.full_range),
            )
        ]

    return Routine(OP, settings.tensor, threads, build)


def checked_roi(op: str, roi: Roi | None) -> Region | Quad | None:
    """In plain numbers. A region is held against the frame's size later."""
    if roi is None:
        return None
    corners = corners_of(op, roi)
    return Quad.of(corners) if corners else region_of(op, "roi", roi, _ANY_FRAME)


def _run(routine: Routine, frame: Array, inputs: tuple[Array, ...], out: Array | None) -> Array:
    """The first input is the frame's memory. That may be a copy, and `out` must not overlap the frame either."""
    if inputs[0] is not frame and out is not None:
        check_out(OP, out, routine.result, [frame])
    return routine.run(inputs, out)


class Preparer:
    """`prepare` with its options checked once. Tables are kept for the frame sizes and regions seen lately.

    Several threads may call it at once.
    """

    __slots__ = ("_roi", "_settings", "_threads", "_usual", "_usual_warp")

    def __init__(
        self,
        size: PairLike | None = None,
        *,
        like: TensorSpec | None = None,
        format: str = "RGB",
        to: str = "RGB",
        width: int | None = None,
        matrix: str | None = None,
        full_range: bool | None = None,
        roi: Roi | None = None,
        rotate: int = 0,
        mirror: bool = False,
        fit: str = "stretch",
        fill: Levels | None = 0,
        border: str = "constant",
        mean: Levels | None = None,
        std: Levels | None = None,
        dtype: DTypeLike = "float32",
        quantization: Quantization | None = None,
        layout: str = "NHWC",
        threads: int | None = None,
    ) -> None:
        frame, tensor = (format, to, width, matrix, full_range), (fill, mean, std, dtype, quantization, layout)
        self._settings = settings_of(size, like, *frame, rotate, mirror, fit, *tensor, border)
        self._roi, self._threads = checked_roi(OP, roi), thread_count(OP, threads)
        self._usual: tuple[Shape, Routine, Placement] | None = None  # for dense frames of the last size
        self._usual_warp: tuple[object, Routine] | None = None

    @classmethod
    def for_camera(cls, picam2: Any, stream: str = "main", **options: Any) -> Self:
        """For the frames of a configured `Picamera2`, which tells the format, the width and the colour space."""
        return cls(**stream_options(picam2, stream, options))

    def __call__(self, frame: Array, roi: Roi | None = None, out: Array | None = None) -> tuple[Array, Placement]:
        """`roi` replaces the one given at the start, for this frame."""
        if out is None and not self._settings.encoding.fill:
            raise ArgumentError(f"{OP}: fill=None keeps the border that `out` has, so it needs `out`")
        usual = self._usual if roi is None and type(frame) is np.ndarray else None
        if usual and frame.shape == usual[0] and frame.dtype is UINT8 and frame.flags.c_contiguous:
            return usual[1].run((frame,), out), usual[2]
        frame = as_array(OP, "frame", frame, (UINT8,))
        part, settings = self._roi if roi is None else checked_roi(OP, roi), self._settings
        if isinstance(part, Quad):
            upright = Region(0, 0, *part.extent)
            placement = place(upright, settings.size, settings.fit, settings.rotate, settings.mirror, part)
            return self._warped(frame, warp_geometry(placement, part), out), placement
        memory, stride = frames.bytes_of(frame, settings.format)
        routine, placement = _plan(settings, frame.shape, stride, part, self._threads, _native.cpu())
        if memory is frame and roi is None:
            self._usual = frame.shape, routine, placement
        return _run(routine, frame, (memory,), out), placement

    def _warped(self, frame: Array, geometry: Array, out: Array | None) -> Array:
        (memory, stride), usual = frames.bytes_of(frame, self._settings.format), self._usual_warp
        if usual is None or usual[0] != (frame.shape, stride):
            routine = _warp(self._settings, frame.shape, stride, self._threads, _native.cpu())
            self._usual_warp = usual = (frame.shape, stride), routine
        return _run(usual[1], frame, (memory, geometry), out)

    def __reduce__(self) -> tuple[Any, ...]:
        roi = self._roi.corners if isinstance(self._roi, Quad) else self._roi
        arguments = self._settings.arguments() | {"roi": roi, "threads": self._threads}
        return pickling.reduced("Preparer", arguments, type(self))

    def __setstate__(self, state: tuple[None, dict[str, Any]]) -> None:
        from pineon.pickling.format1.layers import revive_preparer

        revive_preparer(self, state[1])


@functools.lru_cache(maxsize=16, typed=True)
def _preparer(_cpu: object, size: PairLike | None, **options: Any) -> Preparer:
    return Preparer(size, **options)


def prepare(
    frame: Array,
    size: PairLike | None = None,
    *,
    like: TensorSpec | None = None,
    format: str = "RGB",
    to: str = "RGB",
    width: int | None = None,
    matrix: str | None = None,
    full_range: bool | None = None,
    roi: Roi | None = None,
    rotate: int = 0,
    mirror: bool = False,
    fit: str = "stretch",
    fill: Levels | None = 0,
    border: str = "constant",
    mean: Levels | None = None,
    std: Levels | None = None,
    dtype: DTypeLike = "float32",
    quantization: Quantization | None = None,
    layout: str = "NHWC",
    out: Array | None = None,
    threads: int | None = None,
) -> tuple[Array, Placement]:
    """Turns a uint8 camera frame into a batch of one image, in one pass, and says where the picture went.

    It takes `roi` of the frame, turns it clockwise by `rotate`, mirrors it, and samples it bilinearly to `size`, which
    is (height, width), by `fit`: "stretch", "letterbox" (with `fill` around it) or "crop". The tensor holds
    `(pixel - mean) / std`, quantised if asked; `fill`, `mean` and `std` are in pixel units, 0 to 255.
    `fill=None` leaves the border of `out` as it is.

    `roi` is (top, left, height, width), or four x, y corners, clockwise from the tensor's top left. Those may be
    turned, and may leave the frame, where the tensor gets `fill`, or its edge if `border` is "replicate".

    `format` is "RGB", "BGR", "RGBX", "BGRX", "GRAY", a YUV format by OpenCV's name, or one of picamera2's names, and
    `to` is "RGB", "BGR" or "GRAY". Give `width` where rows are padded. `like=model.inputs[0]` supplies the size,
    dtype, layout and quantisation. Without `mean` and `std`, pixels then fill the range of an 8-bit input.
    """
    if size is not None and type(size) is not int:
        size = pair(OP, "size", size)  # as a key, (224.0, 224) would pass for (224, 224)
    options: dict[str, Any] = dict(
        like=like, format=format, to=to, width=width, matrix=matrix, full_range=full_range, rotate=rotate,
        mirror=mirror, fit=fit, fill=fill, mean=mean, std=std, dtype=dtype, quantization=quantization, layout=layout,
        border=border, threads=thread_count(OP, threads),
    )  # fmt: skip
    try:
        preparer = _preparer(_native.cpu(), size, **options)
    except TypeError:  # a list or an array cannot be a key; a DTypeError is simply raised again
        preparer = None
    return (preparer or Preparer(size, **options))(frame, roi, out)

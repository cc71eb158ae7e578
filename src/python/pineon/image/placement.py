"""Where a frame's picture lands in a tensor."""

from __future__ import annotations

import struct

import numpy as np
from numpy.typing import ArrayLike

from pineon.errors import DTypeError, ShapeError
from pineon.image.quads import Quad
from pineon.native import taps
from pineon.native.base import Array
from pineon.native.types import FLOAT32
from pineon.records import NamedTuple
from pineon.shapes.arguments import Pair, shown
from pineon.shapes.resizing import Region

FITS = ("stretch", "letterbox", "crop")
_GEOMETRY = struct.Struct("13f")


class Span(NamedTuple):
    """How one axis of the tensor covers the frame: `length` pixels from `start` become `scaled` from `origin`."""

    start: int
    length: int
    origin: int  # negative where the picture is cropped
    scaled: int
    flipped: bool

    def to_source(self, at: Array) -> Array:
        along: Array = (at - self.origin) * self.length / self.scaled
        return np.asarray(self.start + (self.length - along if self.flipped else along))

    def line(self) -> tuple[float, float]:
        """The slope and the offset of `to_source`."""
        start, length, origin, scaled, flipped = self
        slope = length / scaled
        return (-slope, start + length + origin * slope) if flipped else (slope, start - origin * slope)

    def taps(self, first: int, count: int) -> taps.Taps:
        """For `count` tensor pixels from `first`. They never reach outside the span's part of the frame."""
        centres = np.arange(2 * (first - self.origin) + 1, 2 * (first - self.origin + count), 2, dtype=np.float64)
        if self.flipped:
            centres = 2 * self.scaled - centres
        return taps.linear(self.length, (centres * self.length - self.scaled) / (2 * self.scaled)).shifted(self.start)


def _scaled_size(source: Pair, size: Pair, fit: str) -> Pair:
    if fit == "stretch":
        return size
    # The axis that is matched exactly; the other is rounded half up.
    exact = int((size[0] * source[1] > size[1] * source[0]) == (fit == "letterbox"))
    height, width = (max((2 * n * size[exact] + source[exact]) // (2 * source[exact]), 1) for n in source)
    return height, width


class Placement(NamedTuple):
    """Where `prepare` put the picture. `region` is the part of the tensor that holds it; the rest is fill."""

    region: Region
    down: Span
    across: Span
    transposed: bool  # the tensor's rows run down the frame
    quad: Quad | None = None  # if there is one, the spans are in its upright picture

    def to_source(self, points: ArrayLike) -> Array:
        """Maps points (..., 2) as x, y or boxes (..., 4) as x0, y0, x1, y1 from tensor pixels to the frame.

        Pixel (0, 0) covers 0 to 1. Nothing is clipped, and a box's corners stay in order through turns and mirroring.
        For a `roi` of corners, a box becomes the upright one around it.
        """
        try:
            given = np.asarray(points, np.float64)
        except (TypeError, ValueError):
            raise DTypeError(f"to_source: points must be an array of numbers, not {shown(points)}") from None
        if given.shape == (0,):
            return given
        if given.shape[-1:] not in ((2,), (4,)):
            raise ShapeError(f"to_source: takes points (..., 2) or boxes (..., 4), not shape {given.shape}")
        if self.quad and given.shape[-1] == 4:
            corners = self.to_source(given[..., [[0, 1], [2, 1], [2, 3], [0, 3]]])
            return np.concatenate([corners.min(axis=-2), corners.max(axis=-2)], axis=-1)
        result = np.empty(given.shape)
        for axis, span in enumerate((self.across, self.down)):
            mapped = span.to_source(given[..., axis::2])
            result[..., axis ^ self.transposed :: 2] = mapped[..., ::-1] if span.flipped else mapped
        return self.quad.to_frame(result) if self.quad else result


def _centred(size: int, scaled: int) -> int:
    """The odd pixel of a border comes after, and that of a crop is cut from the end."""
    return (size - scaled) // 2 if size >= scaled else -((scaled - size) // 2)


def place(roi: Region, size: Pair, fit: str, rotate: int, mirror: bool, quad: Quad | None = None) -> Placement:
    transposed = rotate in (90, 270)
    first_row, first_column, rows, columns = (roi.left, roi.top, roi.width, roi.height) if transposed else roi
    height, width = _scaled_size((rows, columns), size, fit)
    top, left = _centred(size[0], height), _centred(size[1], width)
    region = Region(0, 0, *size) if fit != "letterbox" else Region(top, left, height, width)
    down = Span(first_row, rows, top, height, rotate in (180, 270))
    across = Span(first_column, columns, left, width, (rotate in (90, 180)) != mirror)
    return Placement(region, down, across, transposed, quad)


def warp_geometry(placement: Placement, quad: Quad) -> Array:
    """As `native.warp` takes it."""
    (across, left), (down, top) = placement.across.line(), placement.down.line()
    (a, b, c), (d, e, f), (g, h, i) = quad.projection()
    if placement.transposed:
        a, b, d, e, g, h = b, a, e, d, h, g
    numbers = _GEOMETRY.pack(
        a * across, b * down, a * left + b * top + c,
        d * across, e * down, d * left + e * top + f,
        g * across, h * down, g * left + h * top + i,
        *placement.region,
    )  # fmt: skip
    return np.frombuffer(numbers, FLOAT32)


def frame_taps(placement: Placement) -> tuple[taps.Taps, taps.Taps]:
    """The taps that pick the frame's rows, and those that pick its columns."""
    top, left, height, width = placement.region
    down, across = placement.down.taps(top, height), placement.across.taps(left, width)
    return (across, down) if placement.transposed else (down, across)

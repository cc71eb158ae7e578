"""Where a frame's picture lands in a tensor."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from pineon.errors import DTypeError, ShapeError
from pineon.image.quads import Quad
from pineon.native import taps
from pineon.native.base import Array
from pineon.records import NamedTuple
from pineon.shapes.arguments import Pair, shown
from pineon.shapes.resizing import Region, resize_valid_region

FITS = ("stretch", "letterbox", "crop")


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
        slope = self.length / self.scaled * (-1 if self.flipped else 1)
        return slope, self.start + self.length * self.flipped - self.origin * slope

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


def place(roi: Region, size: Pair, fit: str, rotate: int, mirror: bool) -> Placement:
    transposed = rotate in (90, 270)
    sources = [(roi.top, roi.height), (roi.left, roi.width)][:: -1 if transposed else 1]
    turned = sources[0][1], sources[1][1]
    scaled = _scaled_size(turned, size, fit)
    flips = rotate in (180, 270), (rotate in (90, 180)) != mirror
    top, left = ((m - n) // 2 if m >= n else -((n - m) // 2) for m, n in zip(size, scaled, strict=True))
    picture = resize_valid_region(turned, scaled)
    region = Region(max(top, 0), max(left, 0), min(picture.height, size[0]), min(picture.width, size[1]))
    down, across = Span(*sources[0], top, scaled[0], flips[0]), Span(*sources[1], left, scaled[1], flips[1])
    return Placement(region, down, across, transposed)


def warp_geometry(placement: Placement, quad: Quad) -> Array:
    """As `native.warp` takes it."""
    (across, left), (down, top) = placement.across.line(), placement.down.line()
    numbers: list[float] = []
    for x, y, origin in quad.projection():
        if placement.transposed:
            x, y = y, x
        numbers += x * across, y * down, x * left + y * top + origin
    return np.array([*numbers, *placement.region], np.float32)


def frame_taps(placement: Placement) -> tuple[taps.Taps, taps.Taps]:
    """The taps that pick the frame's rows, and those that pick its columns."""
    top, left, height, width = placement.region
    down, across = placement.down.taps(top, height), placement.across.taps(left, width)
    return (across, down) if placement.transposed else (down, across)

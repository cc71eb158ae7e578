"""A part of a frame that is given by its four corners, and the projection that makes it upright."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from pineon.errors import ShapeError
from pineon.native.types import Array
from pineon.records import NamedTuple
from pineon.shapes.arguments import Pair, items_of, shown

Corners = tuple[tuple[float, float], ...]

_FURTHEST = 1 << 22  # pixels, past which float32 has no fractions left
_LONGEST_SIDE = 4096
_ROUNDING = 1e-3  # of a pixel


def corners_of(op: str, roi: Any) -> Corners | None:
    """None for a `roi` that is no list of points. It runs for each crop, so it is spelled out."""
    is_table = isinstance(roi, np.ndarray) and roi.ndim > 1
    items = roi.tolist() if is_table else items_of(roi)
    if not items or not (is_table or items_of(items[0])):
        return None
    try:
        (x0, y0), (x1, y1), (x2, y2), (x3, y3) = items
        is_near = math.hypot(x0, y0, x1, y1, x2, y2, x3, y3) < _FURTHEST  # which takes only numbers
    except (TypeError, ValueError, OverflowError):
        raise ShapeError(f"{op}: roi must be four corners, each an x and a y, not {shown(roi)}") from None
    if not is_near:
        raise ShapeError(f"{op}: roi's corners must be finite, and within a million pixels, not {shown(roi)}")
    if not is_table:  # NumPy's own numbers may overflow
        x0, y0, x1, y1, x2, y2, x3, y3 = map(float, (x0, y0, x1, y1, x2, y2, x3, y3))
    turns = (  # positive if clockwise, with y downwards
        (x1 - x0) * (y2 - y1) - (y1 - y0) * (x2 - x1),
        (x2 - x1) * (y3 - y2) - (y2 - y1) * (x3 - x2),
        (x3 - x2) * (y0 - y3) - (y3 - y2) * (x0 - x3),
        (x0 - x3) * (y1 - y0) - (y0 - y3) * (x1 - x0),
    )
    if min(turns) <= 0:
        fault = "go anticlockwise" if max(turns) < 0 else "cross, bend inwards or lie on one line"
        raise ShapeError(f"{op}: roi's corners must go clockwise from the top left, but {shown(roi)} {fault}")
    return (x0, y0), (x1, y1), (x2, y2), (x3, y3)


class Quad(NamedTuple):
    """Made upright, it is a picture of `extent`, at about the frame's scale."""

    corners: Corners
    extent: Pair

    @classmethod
    def of(cls, corners: Corners) -> Quad:
        a, b, c, d = corners
        height, width = (math.dist(a, d) + math.dist(b, c)) / 2, (math.dist(a, b) + math.dist(d, c)) / 2
        scale = _LONGEST_SIDE / max(height, width) if height > _LONGEST_SIDE or width > _LONGEST_SIDE else 1.0
        return cls(corners, (round(height * scale) or 1, round(width * scale) or 1))

    def projection(self) -> tuple[tuple[float, float, float], ...]:
        """From the upright picture's x, y and 1 to the frame's x and y, times a third value."""
        (x0, y0), (x1, y1), (x2, y2), (x3, y3) = self.corners
        height, width = self.extent
        excess_x, excess_y = x0 - x1 + x2 - x3, y0 - y1 + y2 - y3  # over a parallelogram
        if abs(excess_x) + abs(excess_y) < _ROUNDING:  # which spares the kernel its divisions
            excess_x = excess_y = 0
        area = (x1 - x2) * (y3 - y2) - (x3 - x2) * (y1 - y2)
        across = (excess_x * (y3 - y2) - excess_y * (x3 - x2)) / area
        down = (excess_y * (x1 - x2) - excess_x * (y1 - y2)) / area
        return (
            ((x1 - x0 + across * x1) / width, (x3 - x0 + down * x3) / height, x0),
            ((y1 - y0 + across * y1) / width, (y3 - y0 + down * y3) / height, y0),
            (across / width, down / height, 1.0),
        )

    def to_frame(self, points: Array) -> Array:
        return _projected(np.array(self.projection()), points)

    def from_frame(self, points: Array) -> Array:
        return _projected(np.linalg.inv(self.projection()), points)


def _projected(matrix: Array, points: Array) -> Array:
    """A point beyond the horizon stays far away on its own side."""
    mapped = points @ matrix[:, :2].T + matrix[:, 2]
    return np.asarray(mapped[..., :2] / np.maximum(mapped[..., 2:], 1e-9))

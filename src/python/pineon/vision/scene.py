"""From a model's input back to the frame, for boxes, points and maps."""

from __future__ import annotations

import numpy as np

from pineon.image.placement import Placement, Span
from pineon.image.quads import Quad
from pineon.native import resize, taps
from pineon.native.base import Array, TensorType, plan_one
from pineon.records import NamedTuple
from pineon.shapes.arguments import Pair
from pineon.shapes.resizing import Region


class Map(NamedTuple):
    """Values (height, width) that cover the whole input, at any resolution. Floats are blended, and others picked."""

    values: Array
    # Which points of its pixels lie on the input's: "centres", "starts", or the centres of the "outermost".
    aligned: str = "centres"


class Scene(NamedTuple):
    """A frame's height and width, the input's, and how the one went into the other."""

    extent: Pair
    size: Pair
    placement: Placement

    def boxes(self, boxes: Array) -> Array:
        return np.clip(self.points(boxes), 0, np.array(self.extent[::-1] * 2, np.float32))

    def points(self, points: Array) -> Array:
        return self.placement.to_source(points).astype(np.float32) if points.size else points.astype(np.float32)

    def seen(self) -> Region:
        """The part of the frame that the model saw, or the upright one around that."""
        top, left, height, width = self.placement.region
        x0, y0, x1, y1 = map(round, self.boxes(np.array([left, top, left + width, top + height])).tolist())
        x0, y0 = min(x0, self.extent[1] - 1), min(y0, self.extent[0] - 1)
        return Region(y0, x0, max(y1 - y0, 1), max(x1 - x0, 1))

    def picture_part(self, values: Array) -> Array:
        """Values over the whole input, without what lies over a letterbox's fill."""
        top, left, height, width = self.placement.region
        cuts = []
        for count, size, start, length in zip(values.shape, self.size, (top, left), (height, width), strict=False):
            first = min(round(start * count / size), count - 1)
            cuts.append(slice(first, max(round((start + length) * count / size), first + 1)))
        return values[tuple(cuts)]

    def sample(self, map: Map, part: Region) -> Array:
        """The map's value at each pixel of a part of the frame."""
        if self.placement.quad:
            return self._through_quad(map, part, self.placement.quad)
        axes = list(zip((self.placement.down, self.placement.across), self.size, map.values.shape, strict=True))
        values = map.values
        if self.placement.transposed:
            axes, values = axes[::-1], values.T
        pixels = np.arange(part.top, part.top + part.height), np.arange(part.left, part.left + part.width)
        rows, columns = (_taps(map, at, *axis) for at, axis in zip(pixels, axes, strict=True))
        x = np.ascontiguousarray(values)[None, :, :, None]
        y = np.empty((1, part.height, part.width, 1), x.dtype)
        plan_one(resize.resample(TensorType.of(x), rows, columns)).run(x, y)
        return y[0, :, :, 0]

    def _through_quad(self, map: Map, part: Region, quad: Quad) -> Array:
        """The upright picture is at the frame's scale, so its nearest pixel serves. Outside it are zeros."""
        upright = Scene(quad.extent, self.size, self.placement._replace(quad=None))
        middles = np.indices(part[2:]).transpose(1, 2, 0)[..., ::-1] + (part.left + 0.5, part.top + 0.5)
        x, y = np.floor(quad.from_frame(middles).clip(-1, max(quad.extent))).astype(np.intp).transpose(2, 0, 1)
        top, left, height, width = upright.seen()
        is_seen = (y >= top) & (y < top + height) & (x >= left) & (x < left + width)
        values, x, y = np.zeros(part[2:], map.values.dtype), x[is_seen], y[is_seen]
        if len(x):
            top, left = int(y.min()), int(x.min())
            needed = Region(top, left, int(y.max()) + 1 - top, int(x.max()) + 1 - left)
            values[is_seen] = upright.sample(map, needed)[y - top, x - left]
        return values

    def over_frame(self, map: Map) -> Array:
        """It is 0 where the model saw nothing of the frame."""
        top, left, height, width = seen = self.seen()
        if (height, width) == self.extent:
            return self.sample(map, seen)
        whole = np.zeros(self.extent, map.values.dtype)
        whole[top : top + height, left : left + width] = self.sample(map, seen)
        return whole


def _taps(map: Map, pixels: Array, span: Span, size: int, count: int) -> taps.Taps:
    steps = span.start + span.length - 1 - pixels if span.flipped else pixels - span.start
    if map.aligned == "outermost":
        along = 0.5 + steps * (span.scaled - 1) / max(span.length - 1, 1)
        return taps.linear(count, (span.origin + along - 0.5) * (count - 1) / max(size - 1, 1))
    along = (steps + 0.5 * (map.aligned == "centres")) * span.scaled / span.length
    if map.values.dtype.kind != "f":
        return taps.picked(count, np.floor((span.origin + along) * count / size))
    # Nothing is blended in from over a letterbox's fill.
    first, end = (round(edge * count / size) for edge in (span.origin, span.origin + span.scaled))
    return taps.linear(count, ((span.origin + along) * count / size - 0.5).clip(first, max(first, end - 1)))

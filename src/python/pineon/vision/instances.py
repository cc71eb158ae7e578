"""Objects' masks, each a sum of prototypes that is cut to its box."""

from __future__ import annotations

import math

import numpy as np

from pineon.native.base import Array
from pineon.ops.products import matmul
from pineon.ops.resize import resize
from pineon.records import NamedTuple
from pineon.shapes.resizing import Region
from pineon.vision.scene import Map, Scene


class Instances(NamedTuple):
    scene: Scene
    boxes: Array  # in the frame
    logits: Array  # (N, height, width), over the whole input

    @classmethod
    def of(cls, scene: Scene, boxes: Array, coefficients: Array, prototypes: Array) -> Instances:
        rows, matrix = coefficients.astype(np.float32), prototypes.reshape(len(prototypes), -1)
        sums = matmul(rows, matrix) if len(rows) else np.zeros((0, matrix.shape[1]), np.float32)
        return cls(scene, boxes, sums.reshape(len(rows), *prototypes.shape[1:]))

    def patch(self, number: int) -> tuple[Region, Array]:
        """The part of the frame that an object's box covers, and its mask there."""
        x0, y0, x1, y1 = np.ceil(self.boxes[number]).astype(int).tolist()
        part = Region(y0, x0, max(y1 - y0, 0), max(x1 - x0, 0))
        if not (part.height and part.width):
            return part, np.zeros(part[2:], bool)
        return part, self.scene.sample(Map(self._whole_pixels(self.logits[number])), part) > 0

    def _whole_pixels(self, logits: Array) -> Array:
        """Enlarged, as Ultralytics does, until a letterbox's edges fall between them."""
        top, left, height, width = self.scene.placement.region
        step = self.scene.size[0] // len(logits) or 1
        factor = step // math.gcd(step, top, left, height, width)
        return logits if factor == 1 else resize(logits, [n * factor for n in logits.shape])

    def masks(self) -> Array:
        masks = np.zeros((len(self.boxes), *self.scene.extent), bool)
        for number, mask in enumerate(masks):
            (top, left, height, width), patch = self.patch(number)
            mask[top : top + height, left : left + width] = patch
        return masks

    def with_pixels(self, input_boxes: Array) -> Array:
        """The objects whose masks are not empty. Most show that in a block of four logits well inside the box."""
        scale = np.divide(self.logits.shape[:0:-1], self.scene.size[::-1])
        top, left, height, width = self.scene.placement.region
        seen = input_boxes.clip([left, top] * 2, [left + width, top + height] * 2) * np.tile(scale, 2)
        found = []
        for number, (x0, y0, x1, y1) in enumerate(np.ceil(seen).astype(int).tolist()):
            inside = self.logits[number, y0 : max(y1 - 1, 0), x0 : max(x1 - 1, 0)] > 0
            has_block = (inside[1:, 1:] & inside[1:, :-1] & inside[:-1, 1:] & inside[:-1, :-1]).any()
            if has_block or self.patch(number)[1].any():
                found.append(number)
        return np.array(found, np.int64)

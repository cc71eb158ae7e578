"""The table in which most YOLOs give their candidates: a box, then scores, then whatever the task adds."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from pineon.native.base import Array
from pineon.records import NamedTuple
from pineon.shapes.arguments import Pair
from pineon.vision.decoder import Candidates, Decoder, Feeding
from pineon.vision.families.arithmetic import (
    around,
    best_classes,
    best_with_objectness,
    from_centres,
    in_pixels,
    with_scores,
)
from pineon.vision.names import NORMALIZATIONS
from pineon.vision.outline import Outline

GREY = 114
YOLO_FEEDING = Feeding(NORMALIZATIONS["unit"], "RGB", "letterbox", GREY)
KEPT_WIDTH = 6  # a box, a score and a class


class Prototypes(NamedTuple):
    """The output whose sums are the objects' masks."""

    number: int
    channels: int
    are_channels_last: bool

    @classmethod
    def of(cls, outline: Outline) -> Prototypes | None:
        """They are a quarter of the input's size."""
        numbers = [n for n, shape in enumerate(outline.shapes) if len(shape) == 4 and shape[0] == 1 and all(shape)]
        if len(numbers) != 1:
            return None
        shape, quarter = outline.shapes[numbers[0]], (outline.size[0] // 4, outline.size[1] // 4)
        is_last = shape[1:3] == quarter and (shape[2:] != quarter or outline.layout == "NHWC")
        return cls(numbers[0], shape[3 if is_last else 1], is_last)


class Table(NamedTuple):
    task: str
    number: int  # of the output
    by_column: bool  # a candidate is a column
    scores: str  # "classes", "objectness" and classes, or the "best" one and its class, where the model has picked
    extra: int  # values that follow the scores
    has_corners: bool = False  # and not a centre and a size
    has_fractions: bool = False  # and not pixels, for boxes
    has_point_fractions: bool = False
    point_values: int = 3  # x, y and perhaps a score
    prototypes: Prototypes | None = None

    def rows(self, outputs: Sequence[Array]) -> Array:
        table = outputs[self.number][0]
        return np.asarray(table.T if self.by_column else table)

    def points(self, rows: Array) -> Array:
        """(N, K, 2 or 3), as the table has them."""
        values = rows[:, rows.shape[1] - self.extra :]
        return values.reshape(len(rows), self.extra // self.point_values, self.point_values)

    def decoder(self, family: str, outline: Outline, feeding: Feeding) -> Decoder | None:
        """If the table is as wide as its task needs."""
        width = outline.shapes[self.number][1 if self.by_column else 2]
        class_count = width - self.extra - (5 if self.scores == "objectness" else 4)
        fewest = 1 if self.scores == "classes" else 0  # an objectness may stand for a lone class
        has_scores = class_count == 2 if self.scores == "best" else class_count >= fewest
        has_extra = {
            "boxes": True,
            "keypoints": self.extra > 0 and self.extra % self.point_values == 0,
            "rotated_boxes": self.extra == 1,
            "instances": self.prototypes is not None and self.extra == self.prototypes.channels,
        }[self.task]
        if not (has_scores and has_extra and self.extra >= 0) or outline.outputs[self.number].is_whole:
            return None
        if self.scores == "best":
            return Decoder(family, self.task, self.decode, feeding, merging="none")
        return Decoder(family, self.task, self.decode, feeding, max(class_count, 1))

    def decode(self, outputs: Sequence[Array], size: Pair, least: float) -> Candidates:
        table = self.rows(outputs)
        end = table.shape[1] - self.extra
        if self.scores == "best":
            rows = np.flatnonzero(table[:, 4] >= least)
            scores, classes = table[rows, 4], table[rows, 5]
        else:
            best = best_with_objectness if self.scores == "objectness" else best_classes
            rows, scores, classes = best(table[:, 4:end], least)
        table = table[rows]
        boxes = in_pixels(table[:, :4], size) if self.has_fractions else table[:, :4]
        if self.task == "rotated_boxes":
            corners = _turned_corners(boxes, table[:, end:])
            return Candidates(around(corners), scores, classes, corners=corners)
        found = Candidates(boxes if self.has_corners else from_centres(boxes), scores, classes)
        if self.task == "keypoints":
            points = self.points(table) if self.point_values == 3 else with_scores(self.points(table))
            return found._replace(keypoints=points * (*size[::-1], 1) if self.has_point_fractions else points)
        if self.task == "instances" and self.prototypes:
            maps = outputs[self.prototypes.number][0]
            maps = maps.transpose(2, 0, 1) if self.prototypes.are_channels_last else maps
            return found._replace(coefficients=table[:, end:], prototypes=maps)
        return found


def table_number(outline: Outline) -> int | None:
    """The one output of three axes, if any others are prototypes or the raw grids that older exporters add."""
    ranks = [len(shape) for shape in outline.shapes]
    if ranks.count(3) != 1 or min(ranks) < 3:
        return None
    shape = outline.shapes[ranks.index(3)]
    return ranks.index(3) if shape[0] == 1 and max(shape[1:]) >= 5 else None


def _turned_corners(centred: Array, angles: Array) -> Array:
    along = np.hstack([np.cos(angles), np.sin(angles)])
    sides = np.stack([along * centred[:, 2:3], along[:, ::-1] * (-1, 1) * centred[:, 3:]], axis=1) / 2
    return np.asarray(centred[:, None, :2] + np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) @ sides)

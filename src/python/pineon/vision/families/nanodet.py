"""NanoDet: for each cell, class scores and a distribution of the distance to each side of its box.

The first exporter gives two outputs for each grid, and the later one a single table.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from pineon.graph.ends import LAYER
from pineon.native.base import Array
from pineon.shapes.arguments import Pair
from pineon.vision.decoder import Candidates, Decoder, Feeding
from pineon.vision.families.arithmetic import are_fractions, best_classes, joined, softmax
from pineon.vision.families.grids import USUAL_STRIDES, Strides, by_width, cell_count, cells, strides_for
from pineon.vision.names import NORMALIZATIONS
from pineon.vision.outline import Outline

_BINS = (8, 11)  # in its makers' configurations; a table's width does not show them
_MEAN, _STD = NORMALIZATIONS["imagenet"]

_Split = Callable[[Sequence[Array]], tuple[Array, Array]]  # into scores and distances


def match(outline: Outline) -> Decoder | None:
    if not by_width(outline.shapes):
        return None
    return _one_table(outline) if len(outline.outputs) == 1 else _by_grid(outline)


def _one_table(outline: Outline) -> Decoder | None:
    (_, count, width), parts = outline.shapes[0], outline.outputs[0].ending.parts
    strides = strides_for(outline.size, count)
    if strides is None or width <= 4 * _BINS[0]:
        return None
    table = outline.probe()[0][0]
    bins = next((n for n in _BINS if width > 4 * n and are_fractions(table[:, : -4 * n])), None)
    if bins is None or (are_fractions(table[:, -4 * bins :]) and parts[:2] != ("Sigmoid", LAYER)):
        return None
    classes, is_plus = width - 4 * bins, (len(strides), bins) == (4, _BINS[0])
    # NanoDet-Plus measures from a cell's corner.
    return _decoder(lambda y: (y[0][0, :, :classes], y[0][0, :, classes:]), strides, 0 if is_plus else 0.5, classes)


def _by_grid(outline: Outline) -> Decoder | None:
    shapes = outline.shapes
    strides = next((each for each in USUAL_STRIDES if 2 * len(each) == len(shapes)), None)
    counts = [cell_count(outline.size, [stride]) for stride in strides or ()]
    if strides is None or sorted(shape[1] for shape in shapes) != sorted(counts * 2):
        return None
    ranked = sorted(range(len(shapes)), key=lambda n: -shapes[n][1])
    scores = [n for n in ranked if outline.outputs[n].holds_fractions]
    scores = scores or [n for n in ranked if are_fractions(outline.probe()[n])]
    distances = [n for n in ranked if n not in scores]
    for numbers in (scores, distances):
        if [shapes[n][1] for n in numbers] != counts or len({shapes[n][2] for n in numbers}) != 1:
            return None
    classes, width = shapes[scores[0]][2], shapes[distances[0]][2]
    if width % 4 or width < 4 * _BINS[0] or not classes:
        return None
    return _decoder(lambda y: (joined(y, scores), joined(y, distances)), strides, 0.5, classes)


def _decoder(split: _Split, strides: Strides, middle: float, class_count: int) -> Decoder:
    def decode(outputs: Sequence[Array], size: Pair, least: float) -> Candidates:
        scores, distances = split(outputs)
        rows, best, classes = best_classes(scores, least)
        (places, steps), bins = cells(size, strides, rows), distances.shape[1] // 4
        reach = softmax(distances[rows].reshape(len(rows), 4, bins)) @ np.arange(bins)
        boxes = np.hstack([places + middle - reach[:, :2], places + middle + reach[:, 2:]]) * steps
        return Candidates(boxes, best, classes)

    feeding = Feeding((_MEAN[::-1], _STD[::-1]), "BGR", "letterbox", step=strides[-1])
    return Decoder("NanoDet", "boxes", decode, feeding, class_count)

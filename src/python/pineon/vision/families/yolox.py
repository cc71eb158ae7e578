"""YOLOX: a row for each cell, with an offset from it, the logarithm of a size, an objectness and class scores."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from pineon.graph.ends import LAYER
from pineon.native.base import Array
from pineon.shapes.arguments import Pair
from pineon.vision.decoder import Candidates, Decoder, Feeding
from pineon.vision.families.arithmetic import are_fractions, best_with_objectness, from_centres
from pineon.vision.families.grids import Strides, cells, strides_for
from pineon.vision.families.yolo_tables import GREY
from pineon.vision.names import NORMALIZATIONS
from pineon.vision.outline import Outline

_FARTHEST = 8  # cells from which an object is seen
_STEM_CHANNELS = 12  # of a picture whose pixels are stacked two by two


def match(outline: Outline) -> Decoder | None:
    if (strides := strides_of_offsets(outline)) is None:
        return None

    def decode(outputs: Sequence[Array], size: Pair, least: float) -> Candidates:
        table = outputs[0][0]
        rows, scores, classes = best_with_objectness(table[:, 4:], least)
        places, steps = cells(size, strides, rows)
        centred = np.hstack([places + table[rows, :2], np.exp(table[rows, 2:4])]) * steps
        return Candidates(from_centres(centred), scores, classes)

    return Decoder("YOLOX", "boxes", decode, feeding(outline, strides), outline.shapes[0][2] - 5)


def feeding(outline: Outline, strides: Strides) -> Feeding:
    """Its earliest weights take RGB with ImageNet's levels, and their stem's filters show it."""
    is_older = outline.start.filter_channels == _STEM_CHANNELS and not outline.takes_pixels
    levels, colours = (NORMALIZATIONS["imagenet"], "RGB") if is_older else (NORMALIZATIONS["none"], "BGR")
    return Feeding(levels, colours, "top_left", GREY, step=strides[-1])


def strides_of_offsets(outline: Outline) -> Strides | None:
    """If the one output has a row for each cell, whose box is not yet placed in the picture."""
    shapes = outline.shapes
    if [*map(len, shapes)] != [3] or shapes[0][0] != 1 or shapes[0][2] < 6:
        return None
    if (strides := strides_for(outline.size, shapes[0][1])) is None:
        return None
    table, parts = outline.probe()[0][0], outline.outputs[0].ending.parts
    if not are_fractions(table[:, 4:]) or parts[:1] == ("Sigmoid",) or parts == ("Softmax",):
        return None
    reach = np.abs(table[:, :2])
    are_near = (np.median(reach) if parts[:1] == (LAYER,) else reach.max()) < _FARTHEST
    places, steps = cells(outline.size, strides, np.arange(len(table)))
    # Centres that are fractions of the picture are as small as offsets, but they follow the grid.
    follow_grid = np.corrcoef(table[:, 0], places[:, 0] * steps[:, 0])[0, 1] > 0.9
    return strides if are_near and not follow_grid else None

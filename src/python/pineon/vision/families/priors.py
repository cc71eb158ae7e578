"""The square boxes from which an SSD's candidates are offsets."""

from __future__ import annotations

import functools

import numpy as np

from pineon.native.base import Array
from pineon.shapes.arguments import Pair
from pineon.vision.families.arithmetic import from_centres
from pineon.vision.families.grids import cell_count, cells, spread_centres

Sides = tuple[tuple[int, tuple[int, ...]], ...]  # each grid's stride, and the sides of the priors in each of its cells
ULTRA_LIGHT: Sides = ((8, (10, 16, 24)), (16, (32, 48)), (32, (64, 96)), (64, (128, 192, 256)))
_CENTRE_VARIANCE, _SIDE_VARIANCE = 0.1, 0.2


def count(size: Pair, layout: Sides) -> int:
    return sum(len(sides) * cell_count(size, [stride]) for stride, sides in layout)


@functools.lru_cache(maxsize=4)
def listed(size: Pair, layout: Sides, is_spread: bool) -> Array:
    """x, y and side. Where a stride does not divide the input, a grid that `is_spread` shares it evenly."""
    grids = []
    for stride, sides in layout:
        numbers = np.arange(cell_count(size, [stride]))
        centres = spread_centres(size, stride) if is_spread else (cells(size, [stride], numbers)[0] + 0.5) * stride
        grids.append(np.column_stack([centres.repeat(len(sides), axis=0), np.tile(sides, len(centres))]))
    return np.concatenate(grids)


def points(offsets: Array, priors: Array) -> Array:
    """Of (N, K, 2)."""
    return np.asarray(priors[:, None, :2] + offsets * _CENTRE_VARIANCE * priors[:, None, 2:])


def boxes(offsets: Array, priors: Array) -> Array:
    centres = points(offsets[:, None, :2], priors)[:, 0]
    return from_centres(np.hstack([centres, np.exp(offsets[:, 2:] * _SIDE_VARIANCE) * priors[:, 2:]]))

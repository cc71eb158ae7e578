"""AffineGrid and CenterCropPad, in terms of simpler operators."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from pineon.definitions._arguments import distinct_axes, sizes
from pineon.definitions.builder import Builder, Tensor, TensorType, define
from pineon.errors import ShapeError


@define("AffineGrid", inline=True)
def affine_grid(b: Builder, theta: Tensor, size: Tensor, *, align_corners: int = 0) -> Tensor:
    shape = sizes(b, "size", size)
    spatial = shape[2:]
    rank, count = len(spatial), math.prod(spatial)
    if rank not in (2, 3) or theta.shape != (shape[0], rank, rank + 1) or not count:
        raise ShapeError(f"theta of shape {theta.shape} does not transform images of shape {shape}")
    b.reserve(TensorType((count, rank + 1), theta.dtype))
    points = np.ones((*spatial, rank + 1), theta.dtype)
    for axis, n in enumerate(spatial):
        line = np.linspace(-1, 1, n) if align_corners else (2 * np.arange(n) + 1) / n - 1
        points[..., rank - 1 - axis] = line.reshape(n, *[1] * (rank - 1 - axis))  # x comes first
    rows = b.constant(points.reshape(count, rank + 1))
    grid = b.apply("MatMul", rows, b.apply("Transpose", theta, perm=(0, 2, 1)))
    return b.reshape(grid, (shape[0], *spatial, rank))


@define("CenterCropPad", inline=True)
def center_crop_pad(b: Builder, x: Tensor, shape: Tensor, *, axes: Sequence[int] | None = None) -> Tensor:
    which = range(x.rank) if axes is None else distinct_axes(x.rank, axes)
    pads = np.zeros((2, x.rank), np.int64)
    for axis, wanted in zip(which, sizes(b, "shape", shape, len(which)), strict=True):
        growth = wanted - x.shape[axis]
        before = growth // 2 if growth > 0 else -(-growth // 2)  # the odd element goes or comes at the end
        pads[:, axis] = before, growth - before
    return b.apply("Pad", x, b.constant(pads.ravel()))

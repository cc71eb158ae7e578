"""Operators that give the same bytes another shape, and those that read only a shape."""

from __future__ import annotations

import math

from pineon.definitions._arguments import distinct_axes, numbers
from pineon.definitions.builder import ALL, Builder, Tensor, define
from pineon.errors import ShapeError
from pineon.shapes.arguments import shown


@define("Identity", reads="element", keeps="all", half=ALL)
def identity(b: Builder, x: Tensor) -> Tensor:
    return x


@define("Reshape", half=(0,), keeps="all")
def reshape(b: Builder, x: Tensor, shape: Tensor, *, allowzero: int = 0) -> Tensor:
    asked = numbers(b, "shape", shape)
    refusal = f"cannot reshape {x.shape} to {shown(tuple(asked))}"
    if any(size < -1 for size in asked) or asked.count(-1) > 1:
        raise ShapeError(f"{refusal}: only one size may be negative, and it must be -1")
    if not allowzero and 0 in asked[x.rank :]:
        raise ShapeError(f"{refusal}: a 0 copies a size that the input does not have")
    sizes = [x.shape[axis] if size == 0 and not allowzero else size for axis, size in enumerate(asked)]
    if -1 in sizes:
        rest = -math.prod(sizes)
        if rest == 0 or x.size % rest:
            raise ShapeError(f"{refusal}: no single size fits the -1")
        sizes[sizes.index(-1)] = x.size // rest
    return b.reshape(x, sizes)


@define("Flatten", half=(0,), keeps="all")
def flatten(b: Builder, x: Tensor, *, axis: int = 1) -> Tensor:
    if not -x.rank <= axis <= x.rank:
        raise ShapeError(f"axis {axis} is out of range for shape {x.shape}")
    return b.reshape(x, (math.prod(x.shape[:axis]), math.prod(x.shape[axis:])))


@define("Squeeze", half=(0,), keeps="all")
def squeeze(b: Builder, x: Tensor, axes: Tensor | None = None) -> Tensor:
    if axes is None or not axes.size:
        return b.reshape(x, [size for size in x.shape if size != 1])
    dropped = {x.axis(axis) for axis in numbers(b, "axes", axes)}
    for axis in dropped:
        if x.shape[axis] != 1:
            raise ShapeError(f"cannot squeeze axis {axis} of shape {x.shape}, which is not 1")
    return b.reshape(x, [size for axis, size in enumerate(x.shape) if axis not in dropped])


@define("Unsqueeze", half=(0,), keeps="all")
def unsqueeze(b: Builder, x: Tensor, axes: Tensor) -> Tensor:
    rank = x.rank + axes.size
    added, old = set(distinct_axes(rank, numbers(b, "axes", axes))), iter(x.shape)
    return b.reshape(x, [1 if axis in added else next(old) for axis in range(rank)])


@define("Shape", half=(0,), changes_dtype=True)
def shape_of(b: Builder, x: Tensor, *, start: int = 0, end: int | None = None) -> Tensor:
    return b.sizes(x.shape[start:end])


@define("Size", half=(0,), changes_dtype=True)
def size_of(b: Builder, x: Tensor) -> Tensor:
    return b.sizes([x.size], shape=())

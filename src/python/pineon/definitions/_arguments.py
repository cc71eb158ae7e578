"""Checks on the small inputs that give the data-movement operators their axes, sizes and values."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from pineon.definitions.builder import Builder, Tensor, TensorType
from pineon.errors import DTypeError, ShapeError
from pineon.native.generators import integers
from pineon.native.types import INT64
from pineon.shapes.arguments import shown

_MOST_AXES = 64  # NumPy's own limit; a longer list could take minutes just to multiply out


def axis_in(rank: int, axis: int) -> int:
    if not -rank <= axis < rank:
        raise ShapeError(f"axis {axis} is out of range for {rank} axes")
    return int(axis % rank)


def distinct_axes(rank: int, axes: Sequence[int]) -> list[int]:
    """In the order given."""
    found = [axis_in(rank, axis) for axis in axes]
    if len(set(found)) != len(found):
        raise ShapeError(f"an axis is repeated in {shown(tuple(axes))}")
    return found


def numbers(b: Builder, name: str, x: Tensor, count: int | None = None) -> list[int]:
    """`count` integers, or else up to one for each axis."""
    if count is not None and x.size != count:
        raise ShapeError(f"{name} must have {count} values, not {x.size}")
    if count is None and x.size > _MOST_AXES:
        raise ShapeError(f"{name} has {x.size} values, which is too many for a list of sizes or axes")
    if x.dtype.kind not in "iu" and x.size:
        raise DTypeError(f"{name} must be integers, not {x.dtype}")
    return b.ints(x)


def sizes(b: Builder, name: str, x: Tensor, count: int | None = None) -> tuple[int, ...]:
    found = tuple(numbers(b, name, x, count))
    if any(size < 0 for size in found):
        raise ShapeError(f"{name} {shown(found)} has a negative size")
    return found


def scalar(b: Builder, name: str, x: Tensor) -> Any:
    """The one element of `x`, as a Python number."""
    if x.size != 1:
        raise ShapeError(f"{name} must be one number, not shape {x.shape}")
    return b.value(x).item()


def positions(b: Builder, count: int) -> Tensor:
    """0, 1, 2 and so on, as int64."""
    y = TensorType((count,), INT64)
    return b.emit(lambda: integers(y), [], y)


def check_indices(name: str, x: Tensor) -> None:
    if x.dtype.kind != "i" or x.dtype.itemsize < 4:
        raise DTypeError(f"{name} must be int32 or int64, not {x.dtype}")


def replaced(shape: tuple[int, ...], axis: int, *new: int) -> tuple[int, ...]:
    """`shape` with some sizes in place of one."""
    return (*shape[:axis], *new, *shape[axis + 1 :])

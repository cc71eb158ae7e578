"""What ONNX's convolutions and poolings share: their attributes, and the way to channels-last and back."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pineon import _native
from pineon.definitions.builder import Builder, Tensor
from pineon.errors import DTypeError, ShapeError, UnsupportedError
from pineon.native.types import FLOAT16, FLOAT32
from pineon.shapes.arguments import LAYOUTS

Ints = Sequence[int] | None

PADDING_RULES = {"NOTSET": None, "": None, "VALID": "valid", "SAME_UPPER": "same", "SAME_LOWER": "same_lower"}
CHOICES = {"layout": LAYOUTS, "auto_pad": tuple(PADDING_RULES)}


def spatial_rank(x: Tensor) -> int:
    if x.rank < 3:
        raise ShapeError(f"the input needs a batch, a channel and a spatial axis, but its shape is {x.shape}")
    return x.rank - 2


def per_axis(name: str, values: Ints, count: int, default: int) -> tuple[int, ...]:
    if values is None or not len(values):
        return (default,) * count
    if len(values) != count:
        raise ShapeError(f"{name} must have {count} values, not {len(values)}")
    return tuple(values)


def paddings(pads: Ints, rank: int) -> list[tuple[int, int]]:
    """ONNX lists all the beginnings, then all the ends."""
    flat = per_axis("pads", pads, 2 * rank, 0)
    return list(zip(flat[:rank], flat[rank:], strict=True))


def as_2d(values: Sequence[Any], first: Any = 1) -> tuple[Any, Any]:
    """One spatial axis is the width of an image of one row."""
    return (first, values[0]) if len(values) == 1 else (values[0], values[1])


def channels_last(b: Builder, x: Tensor, layout: str) -> Tensor:
    return x if layout == "NHWC" else b.apply("Transpose", x, perm=(0, *range(2, x.rank), 1))


def in_layout(b: Builder, y: Tensor, layout: str) -> Tensor:
    """Undoes `channels_last`."""
    return y if layout == "NHWC" else b.apply("Transpose", y, perm=(0, y.rank - 1, *range(1, y.rank - 1)))


def converted(b: Builder, x: Tensor, dtype: np.dtype[Any]) -> Tensor:
    return x if x.dtype == dtype else b.apply("Cast", x, to=dtype)


def in_native_floats(b: Builder, x: Tensor, lower: Callable[[Tensor], Tensor]) -> Tensor:
    """`lower(x)`, by way of float32 where `x` is float16 and the CPU has no arithmetic for it."""
    if x.dtype == FLOAT32 or (x.dtype == FLOAT16 and _native.cpu()[0] == "neon-v8.2"):
        return lower(x)
    if x.dtype == FLOAT16:
        return converted(b, lower(converted(b, x, FLOAT32)), FLOAT16)
    if x.dtype.kind == "f":
        raise UnsupportedError(f"dtype {x.dtype} is not supported, only float32 and float16")
    raise DTypeError(f"the input must be floating-point, not {x.dtype}")

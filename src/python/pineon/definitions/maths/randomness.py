"""Random operators. Each reads the run's keys, so none is ever folded."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from pineon.definitions._arguments import sizes
from pineon.definitions._maths import check_dtypes, compute, convert, scalar
from pineon.definitions.builder import Builder, Tensor, TensorType, define
from pineon.errors import DTypeError, ShapeError
from pineon.native.generators import uniform
from pineon.native.types import FLOAT32


def _fractions(b: Builder, keys: Tensor, shape: tuple[int, ...], stream: int, own_seed: bool) -> Tensor:
    y = TensorType(shape, FLOAT32)
    return b.emit(lambda: uniform(y, stream, own_seed), [keys], y)


@define("Random", choices={"normal": (False, True)})
def random(
    b: Builder,
    keys: Tensor,
    shape: Tensor,
    like: Tensor | None = None,
    *,
    stream: int,
    own_seed: bool,
    normal: bool,
    scale: float,
    shift: float,
    dtype: np.dtype[Any] | None,
) -> Tensor:
    """Uniform between 0 and 1, or standard normal, then times `scale` plus `shift`. `like` may give the dtype."""
    dtype = dtype if dtype is not None else like.dtype if like else FLOAT32
    if dtype.kind != "f":
        raise DTypeError(f"random numbers are floats, not {dtype}")
    size = sizes(b, "shape", shape)
    y = _fractions(b, keys, size, 2 * stream, own_seed)
    if normal:  # by Box and Muller's transform
        radius = compute(b, "sqrt", compute(b, "multiply", compute(b, "log", y), scalar(b, -2, FLOAT32)))
        turn = _fractions(b, keys, size, 2 * stream + 1, own_seed)
        y = compute(
            b, "multiply", radius, compute(b, "cos", compute(b, "multiply", turn, scalar(b, math.tau, FLOAT32)))
        )
    if (scale, shift) != (1, 0):
        y = compute(b, "multiply_add", y, scalar(b, scale, FLOAT32), scalar(b, shift, FLOAT32))
    return convert(b, y, dtype)


@define("Multinomial")
def multinomial(
    b: Builder, keys: Tensor, logits: Tensor, count: Tensor, *, stream: int, own_seed: bool, dtype: np.dtype[Any]
) -> Tensor:
    check_dtypes(b, "floats", logits)
    if logits.rank != 2 or not logits.shape[1]:
        raise ShapeError(f"the input must be (batch, classes), not {logits.shape}")
    (batch, classes), (samples,) = logits.shape, sizes(b, "sample_size", count, 1)
    shares = b.apply("CumSum", b.apply("Softmax", convert(b, logits, FLOAT32)), b.sizes([1]))
    edges = b.reshape(shares, (batch, 1, classes))
    draws = b.apply(
        "Mul", _fractions(b, keys, (batch, samples, 1), 2 * stream, own_seed), b.slice(edges, 2, classes - 1, classes)
    )
    return convert(b, b.apply("ArgMax", b.apply("GreaterOrEqual", edges, draws), axis=2, keepdims=0), dtype)

"""Broadcasting and matrix products, by NumPy's rules."""

from __future__ import annotations

import math

from pineon.errors import ShapeError
from pineon.shapes.arguments import Shape, ShapeLike, shape
from pineon.shapes.convolutions import check_bias


def broadcast(op: str, *shapes: Shape) -> Shape:
    rank = max(map(len, shapes), default=0)
    result = [1] * rank
    for sizes in shapes:
        for axis, size in enumerate(sizes, rank - len(sizes)):
            if size is result[axis] or (type(size) is int and size == 1):  # so that a free size needs no guard
                continue
            if result[axis] == 1:
                result[axis] = size
            elif size not in (1, result[axis]):
                raise ShapeError(f"{op}: shapes {' and '.join(map(str, shapes))} do not broadcast")
    return tuple(result)


def as_matrices(op: str, a: Shape, b: Shape) -> tuple[Shape, Shape, Shape]:
    """The operands and their product as stacks of matrices of one rank; a vector becomes a row or a column."""
    if not a or not b:
        raise ShapeError(f"{op}: a and b need at least one axis each, but their shapes are {a} and {b}")
    left, right = (1, *a) if len(a) == 1 else a, (*b, 1) if len(b) == 1 else b
    if left[-1] != right[-2]:
        raise ShapeError(f"{op}: a {a} has {left[-1]} columns, but b {b} has {right[-2]} rows")
    product = (*broadcast(f"{op}, batch axes", left[:-2], right[:-2]), left[-2], right[-1])
    return (1,) * (len(product) - len(left)) + left, (1,) * (len(product) - len(right)) + right, product


def as_pixels(rows: Shape) -> Shape:
    """`(..., C)` as an NHWC image, on which a fully connected layer is a 1x1 convolution."""
    return rows if len(rows) == 4 else (1, math.prod(rows[:-1]), 1, rows[-1])


def matmul(a: ShapeLike, b: ShapeLike, bias: ShapeLike | None = None) -> Shape:
    """The shape of `numpy.matmul`'s result; a bias lies along its last axis."""
    op = "matmul"
    left, right = shape(op, "a", a), shape(op, "b", b)
    *batch, rows, columns = as_matrices(op, left, right)[2]
    result = (*batch, *[rows] * (len(left) > 1), *[columns] * (len(right) > 1))
    check_bias(op, bias, result[-1] if result else 1)
    return result

"""Arithmetic, comparisons and logic between tensors that broadcast."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from pineon.definitions import size_arithmetic
from pineon.definitions._maths import check_dtypes, compute, convert, scalar
from pineon.definitions.absorbing import ONE, UNBOUNDED, ZERO, Affine, Constants, per_channel
from pineon.definitions.builder import ALL, Builder, Tensor, define
from pineon.errors import ArgumentError
from pineon.graph.nodes import Node
from pineon.native.types import FLOAT64

_FUNCTIONS = {
    "Add": "add",
    "Sub": "subtract",
    "Mul": "multiply",
    "Div": "divide",
    "FloorDiv": "floor_divide",
    "SquaredDifference": "squared_difference",
    "Sum": "add",
    "Min": "min",
    "Max": "max",
    "Equal": "equal",
    "Less": "less",
    "LessOrEqual": "less_equal",
    "Greater": "less",
    "GreaterOrEqual": "less_equal",
}
_SIMPLE_POWERS = {2.0: "square", 3.0: "cube", 0.5: "sqrt"}
_OF_SIZES_TOO: dict[str, Any] = {"reads": "element", "on_sizes": size_arithmetic.computed}


def _arithmetic_as_affine(node: Node, constants: Constants, _shape: tuple[int, ...]) -> Affine | None:
    is_flipped = node.inputs[0] in constants
    source, other = node.inputs[::-1] if is_flipped else node.inputs
    operand, clamp = per_channel(constants, other), node.attributes.get("clamp") or UNBOUNDED
    if operand is None or (is_flipped and node.op == "Div"):
        return None
    if node.op in ("Mul", "Div"):
        scale, shift = operand if node.op == "Mul" else 1 / operand, ZERO
    elif node.op == "Sub":
        scale, shift = (-ONE, operand) if is_flipped else (ONE, -operand)
    else:
        scale, shift = ONE, operand
    return Affine(source, scale, shift, (clamp[0], clamp[1]))


@define("Add", "Mul", commutes=True, half=ALL, arithmetic=True, affine=_arithmetic_as_affine, **_OF_SIZES_TOO)
@define("Sub", "Div", half=ALL, arithmetic=True, affine=_arithmetic_as_affine, **_OF_SIZES_TOO)
def arithmetic(b: Builder, x: Tensor, y: Tensor, *, clamp: tuple[float, float] | None = None) -> Tensor:
    check_dtypes(b, "numbers", x, y)
    function = _FUNCTIONS[b.op]
    if clamp is not None and tuple(clamp) == UNBOUNDED:
        clamp = None
    if x.dtype.kind != "f" and clamp is not None:
        return compute(b, "clip", compute(b, function, x, y), parameters=clamp)
    return compute(b, function, x, y, clamp=clamp)


@define("FloorDiv", **_OF_SIZES_TOO)
@define("SquaredDifference", reads="element", growth=2.0)
def wide_arithmetic(b: Builder, x: Tensor, y: Tensor) -> Tensor:
    check_dtypes(b, "numbers", x, y)
    return compute(b, _FUNCTIONS[b.op], x, y)


@define("Mod", choices={"fmod": (0, 1)}, **_OF_SIZES_TOO)
def mod(b: Builder, x: Tensor, y: Tensor, *, fmod: int = 0) -> Tensor:
    check_dtypes(b, "numbers", x, y)
    return compute(b, "truncated_remainder" if fmod else "floored_remainder", x, y)


@define("Pow", reads="element", growth="exponential")
def power(b: Builder, x: Tensor, exponent: Tensor) -> Tensor:
    check_dtypes(b, "numbers", x)
    check_dtypes(b, "numbers", exponent)
    if x.dtype.kind == "f" and exponent.known and exponent.size == 1 and exponent.rank <= x.rank:
        function = _SIMPLE_POWERS.get(b.value(exponent).item())
        if function:
            return compute(b, function, x)
    if x.dtype.kind == "f" and x.known and exponent.known:  # may be a size, which must not come out just under
        return compute(b, "power", convert(b, x, FLOAT64), exponent, dtype=x.dtype)
    return compute(b, "power", x, exponent)


def _bound_as_affine(node: Node, constants: Constants, _shape: tuple[int, ...]) -> Affine | None:
    bounds = [name for name in node.inputs if name in constants and constants[name].size == 1]
    if len(node.inputs) != 2 or len(bounds) != 1:
        return None
    source, bound = node.inputs[1 - node.inputs.index(bounds[0])], constants[bounds[0]].item()
    return Affine(source, clamp=(bound, math.inf) if node.op == "Max" else (-math.inf, bound))


@define("Min", "Max", half=ALL, affine=_bound_as_affine, **_OF_SIZES_TOO)
@define("Sum", "Mean", reads="element", half=ALL)
def of_many(b: Builder, first: Tensor, *others: Tensor) -> Tensor:
    if any(other is None for other in others):
        raise ArgumentError(f"{b.op} has an absent input")
    check_dtypes(b, "floats" if b.op == "Mean" else "numbers", first, *others)
    if b.op == "Mean":
        wide = np.promote_types(first.dtype, np.float32)
        total = functools.reduce(lambda x, y: compute(b, "add", x, y, dtype=wide), others, first)
        return compute(b, "divide", total, scalar(b, 1 + len(others), wide), dtype=first.dtype)
    return functools.reduce(lambda x, y: compute(b, _FUNCTIONS[b.op], x, y), others, first)


@define(
    "Equal",
    "Less",
    "LessOrEqual",
    "Greater",
    "GreaterOrEqual",
    reads="element",
    changes_dtype=True,
    on_sizes=size_arithmetic.compared,
)
def compare(b: Builder, x: Tensor, y: Tensor) -> Tensor:
    check_dtypes(b, "numbers or booleans" if b.op == "Equal" else "numbers", x, y)
    operands = (y, x) if b.op.startswith("Greater") else (x, y)
    return compute(b, _FUNCTIONS[b.op], *operands, dtype=np.dtype(bool))


@define("And", "Or", "Xor", reads="element")
def logic(b: Builder, x: Tensor, y: Tensor) -> Tensor:
    check_dtypes(b, "booleans", x, y)
    return compute(b, b.op.lower(), x, y)


@define("BitwiseAnd", "BitwiseOr", "BitwiseXor", reads="element")
def bitwise(b: Builder, x: Tensor, y: Tensor) -> Tensor:
    check_dtypes(b, "integers", x, y)
    return compute(b, b.op.removeprefix("Bitwise").lower(), x, y)


@define("BitShift", choices={"direction": ("LEFT", "RIGHT")}, reads="element")
def bit_shift(b: Builder, x: Tensor, places: Tensor, *, direction: str) -> Tensor:
    check_dtypes(b, "integers", x, places)
    return compute(b, f"shift_{direction.lower()}", x, places)


@define("Where", reads="element", on_sizes=size_arithmetic.chosen)
def where(b: Builder, condition: Tensor, x: Tensor, y: Tensor) -> Tensor:
    check_dtypes(b, "booleans", condition)
    check_dtypes(b, "numbers or booleans", x, y)
    return compute(b, "select", condition, x, y, dtype=x.dtype)

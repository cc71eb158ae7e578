"""Functions of each element, with broadcasting, and conversions between dtypes."""

from __future__ import annotations

from collections.abc import Sequence

from pineon.native.base import Operator, TensorType, make


def elementwise(
    function: str,
    inputs: Sequence[TensorType],
    y: TensorType,
    *,
    parameters: Sequence[float] = (),
    clamp: tuple[float, float] | None = None,
) -> Operator:
    """`function` names a variant of the "map" kernels: "add", "sigmoid", "less", "select", "multiply_add" and so on.

    The inputs broadcast to `y`, and may differ from it and each other in dtype: the function is computed in the widest
    float among them all, or else in 64-bit integers, and converted as by `cast`. `parameters` are the function's own,
    such as the bounds of "clip". Only "add", "subtract", "multiply" and "divide" on floats take a `clamp`.
    """
    if clamp is not None:
        function, parameters = f"{function}_clamp", clamp
    return make("map", inputs, [y], function=function, parameters=[float(each) for each in parameters] or None)


def cast(x: TensorType, y: TensorType) -> Operator:
    """Floats become integers by truncating and saturating, NaN giving 0. Integers wrap. `x` broadcasts to `y`."""
    return make("map", [x], [y])

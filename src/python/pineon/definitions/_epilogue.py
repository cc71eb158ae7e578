"""The end of a convolution or a matrix product: bias, activation and residual."""

from __future__ import annotations

import math

import numpy as np

from pineon.definitions._windows import converted
from pineon.definitions.builder import Builder, Tensor
from pineon.errors import DTypeError, ShapeError
from pineon.native.base import Array
from pineon.native.layers import Epilogue
from pineon.weights.weight import derived

_FUNCTIONS = {
    "relu": "Relu",
    "sigmoid": "Sigmoid",
    "silu": "Silu",
    "hard_swish": "HardSwish",
    "gelu": "Gelu",
    "swoosh": "Swoosh",
}


def check_operands(epilogue: Epilogue | None, residual: Tensor | None, *weights: Tensor | None) -> None:
    if (residual is None) != (epilogue is None or epilogue.residual == "none"):
        raise ShapeError("there is one input too many or too few")
    for each in weights:
        if each is not None and each.dtype.kind != "f":
            raise DTypeError(f"weights and bias must be floating-point, not {each.dtype}")


def float32_weight(b: Builder, x: Tensor) -> Array:
    array = b.weight(x)
    return array if x.dtype == np.float32 else derived(array.astype(np.float32), array, "as float32")


def finish_apart(
    b: Builder, y: Tensor, bias: Tensor | None, epilogue: Epilogue | None, residual: Tensor | None
) -> Tensor:
    """The same ending as steps of its own, for the paths that do not end in a native convolution."""

    def combine(op: str, *others: Tensor | Array | float) -> Tensor:
        tensors = [each if isinstance(each, Tensor) else b.constant(np.asarray(each, y.dtype)) for each in others]
        return b.apply(op, y, *(converted(b, each, y.dtype) for each in tensors))

    if bias is not None:
        y = combine("Add", bias)
    if epilogue is None:
        return y
    if residual is not None and epilogue.residual == "before":
        y = combine("Add", residual)
    if epilogue.slopes is not None:
        y = combine("PRelu", epilogue.slopes)
    elif epilogue.function == "gelu_tanh":
        y = b.apply("Gelu", y, approximate="tanh")
    elif epilogue.function != "none":
        y = combine(_FUNCTIONS[epilogue.function])
    if epilogue.scale != 1:
        y = combine("Mul", epilogue.scale)
    if epilogue.shift:
        y = combine("Add", epilogue.shift)
    if residual is not None and epilogue.residual == "after":
        y = combine("Add", residual)
    if (epilogue.low, epilogue.high) != (-math.inf, math.inf):
        y = combine("Clip", epilogue.low, epilogue.high)
    return y

"""Functions of one tensor's elements: the activations and the elementary functions."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from pineon.definitions._maths import (
    ANY,
    BOOLEANS,
    FLOATS,
    INTEGERS,
    NUMBERS,
    check_broadcasts_to,
    check_dtypes,
    compute,
    convert,
)
from pineon.definitions.builder import Builder, Tensor
from pineon.definitions.registry import ALL, define
from pineon.errors import ShapeError, UnsupportedError

_GELU_FORMS = {"none": "gelu", "tanh": "gelu_tanh"}


def _on_floats(b: Builder, function: str, x: Tensor, *parameters: float) -> Tensor:
    check_dtypes(b, FLOATS, x)
    return compute(b, function, x, parameters=parameters)


@define("Sigmoid", "Silu", "Tanh", "Mish", "Softplus", "Softsign", elementwise=True, half=ALL)
def smooth_activation(b: Builder, x: Tensor) -> Tensor:
    return _on_floats(b, b.op.lower(), x)


# Never narrowed to float16: these overflow it, magnify its rounding, or work on coordinates.
@define("Exp", "Expm1", "Log", "Log1p", "Sqrt", "Rsqrt", "Reciprocal", "Floor", "Ceil", "Round", elementwise=True)
@define("Sin", "Cos", "Tan", "Asin", "Acos", "Atan", "Sinh", "Cosh", "Asinh", "Acosh", "Atanh", elementwise=True)
def elementary(b: Builder, x: Tensor) -> Tensor:
    return _on_floats(b, b.op.lower(), x)


@define("Abs", "Neg", "Sign", "Erf", elementwise=True, half=ALL)
def of_any_number(b: Builder, x: Tensor) -> Tensor:
    check_dtypes(b, NUMBERS, x)
    return compute(b, b.op.lower(), x)


@define("Relu", elementwise=True, half=ALL)
def relu(b: Builder, x: Tensor) -> Tensor:
    if x.dtype.kind == "f":
        return compute(b, "clip", x, parameters=(0, math.inf))
    return clip(b, x, b.constant(np.zeros((), x.dtype)))


@define("Clip", elementwise=True, half=(0,))
def clip(b: Builder, x: Tensor, low: Tensor | None = None, high: Tensor | None = None) -> Tensor:
    check_dtypes(b, NUMBERS, x)
    bounds = {function: bound for function, bound in (("max", low), ("min", high)) if bound is not None}
    for bound in bounds.values():
        if bound.size != 1:
            raise ShapeError(f"Clip: a bound must be one number, not of shape {bound.shape}")
    if bounds and x.dtype.kind == "f" and all(bound.known for bound in bounds.values()):
        values = {function: float(b.value(bound).item()) for function, bound in bounds.items()}
        return compute(b, "clip", x, parameters=(values.get("max", -math.inf), values.get("min", math.inf)))
    for function, bound in bounds.items():
        x = compute(b, function, x, b.reshape(bound, ()))
    return x


@define("LeakyRelu", elementwise=True, half=ALL)
def leaky_relu(b: Builder, x: Tensor, *, alpha: float = 0.01) -> Tensor:
    return _on_floats(b, "leaky_relu", x, alpha)


@define("PRelu", elementwise=True, half=ALL)
def prelu(b: Builder, x: Tensor, slope: Tensor) -> Tensor:
    check_dtypes(b, NUMBERS, x, slope)
    check_broadcasts_to(b, "slope", slope, x.shape)
    return compute(b, "prelu", x, slope)


@define("HardSigmoid", elementwise=True, half=ALL)
def hard_sigmoid(b: Builder, x: Tensor, *, alpha: float = 0.2, beta: float = 0.5) -> Tensor:
    return _on_floats(b, "hard_sigmoid", x, alpha, beta)


@define("HardSwish", elementwise=True, half=ALL)
def hard_swish(b: Builder, x: Tensor) -> Tensor:
    return _on_floats(b, "hard_swish", x)


@define("Swish", elementwise=True, half=ALL)
def swish(b: Builder, x: Tensor, *, alpha: float = 1.0) -> Tensor:
    return _on_floats(b, "silu" if alpha == 1 else "swish", x, alpha)


@define("Gelu", choices={"approximate": _GELU_FORMS}, elementwise=True, half=ALL)
def gelu(b: Builder, x: Tensor, *, approximate: str = "none") -> Tensor:
    return _on_floats(b, _GELU_FORMS[approximate], x)


def _gated(b: Builder, gate: Tensor, value: Tensor) -> Tensor:
    check_dtypes(b, FLOATS, gate, value)
    if gate.shape != value.shape:
        raise ShapeError(f"{b.op}: the gate's shape {gate.shape} is not the value's, {value.shape}")
    return compute(b, "multiply", gate, value)


@define("TanhGate", elementwise=True, half=ALL)
def tanh_gate(b: Builder, x: Tensor, gate: Tensor) -> Tensor:
    """WaveNet's `tanh(x) * sigmoid(gate)`."""
    check_dtypes(b, FLOATS, x, gate)
    return compute(b, "tanh_gate", x, gate)


@define("SwiGLU")
def swiglu(b: Builder, gate: Tensor, value: Tensor, *, alpha: float = 1.0) -> Tensor:
    return _gated(b, swish(b, gate, alpha=alpha), value)


@define("GeGLU", choices={"approximate": _GELU_FORMS})
def geglu(b: Builder, gate: Tensor, value: Tensor, *, approximate: str = "none") -> Tensor:
    return _gated(b, gelu(b, gate, approximate=approximate), value)


# The "elu" kernel gives `p0 * x` above zero and `p1 * expm1(p2 * x)` below.
@define("Elu", elementwise=True, half=ALL)
def elu(b: Builder, x: Tensor, *, alpha: float = 1.0) -> Tensor:
    return _on_floats(b, "elu", x, 1, alpha, 1)


@define("Selu", elementwise=True, half=ALL)
def selu(b: Builder, x: Tensor, *, alpha: float = 1.6732631921768188, gamma: float = 1.0507010221481323) -> Tensor:
    return _on_floats(b, "elu", x, gamma, gamma * alpha, 1)


@define("Celu", elementwise=True, half=ALL)
def celu(b: Builder, x: Tensor, *, alpha: float = 1.0) -> Tensor:
    return _on_floats(b, "elu", x, 1, alpha, 1 / alpha if alpha else math.inf)


@define("ThresholdedRelu", elementwise=True, half=ALL)
def thresholded_relu(b: Builder, x: Tensor, *, alpha: float = 1.0) -> Tensor:
    return _on_floats(b, "thresholded_relu", x, alpha)


@define("Shrink", elementwise=True, half=ALL)
def shrink(b: Builder, x: Tensor, *, bias: float = 0.0, lambd: float = 0.5) -> Tensor:
    check_dtypes(b, NUMBERS, x)
    return compute(b, "shrink", x, parameters=(lambd, bias))


@define("IsNaN", elementwise=True)
def is_nan(b: Builder, x: Tensor) -> Tensor:
    check_dtypes(b, FLOATS, x)
    return compute(b, "is_nan", x, dtype=np.dtype(bool))


@define("IsInf", elementwise=True)
def is_inf(b: Builder, x: Tensor, *, detect_negative: int = 1, detect_positive: int = 1) -> Tensor:
    check_dtypes(b, FLOATS, x)
    # The kernel looks for two values, and nothing equals NaN.
    sought = (-math.inf if detect_negative else math.nan, math.inf if detect_positive else math.nan)
    return compute(b, "is_either", x, dtype=np.dtype(bool), parameters=sought)


@define("Not", elementwise=True)
def logical_not(b: Builder, x: Tensor) -> Tensor:
    check_dtypes(b, BOOLEANS, x)
    return compute(b, "not", x)


@define("BitwiseNot", elementwise=True)
def bitwise_not(b: Builder, x: Tensor) -> Tensor:
    check_dtypes(b, INTEGERS, x)
    return compute(b, "not", x)


# `saturate` and `round_mode` bear only on 8-bit floats, which no tensor here can hold.
@define("Cast", elementwise=True)
def cast(b: Builder, x: Tensor, *, to: np.dtype[Any], saturate: int = 1, round_mode: str = "up") -> Tensor:
    check_dtypes(b, ANY, x)
    to = np.dtype(to)
    if to.kind not in ANY:
        raise UnsupportedError(f"{b.op} to {to}")
    if x.known and x.dtype == np.float16 and to == np.float32:
        return b.constant(b.weight(x).astype(to))
    return convert(b, x, to)


@define("CastLike")
def cast_like(b: Builder, x: Tensor, like: Tensor, *, saturate: int = 1, round_mode: str = "up") -> Tensor:
    return cast(b, x, to=like.dtype)

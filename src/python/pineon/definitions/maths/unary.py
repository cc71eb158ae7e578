"""Functions of one tensor's elements: the activations and the elementary functions."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from pineon.definitions import size_arithmetic
from pineon.definitions._maths import check_broadcasts_to, check_dtypes, compute, convert
from pineon.definitions.absorbing import ONE, UNBOUNDED, Activation, Affine, Constants, always, per_channel
from pineon.definitions.builder import ALL, Builder, Tensor, attribute, define
from pineon.errors import ShapeError, UnsupportedError
from pineon.graph.nodes import Node

_GELU_FORMS = {"none": "gelu", "tanh": "gelu_tanh"}


def _on_floats(b: Builder, function: str, x: Tensor, *parameters: float) -> Tensor:
    check_dtypes(b, "floats", x)
    return compute(b, function, x, parameters=parameters)


@define("Sigmoid", reads="element", bounds=(0.0, 1.0), half=ALL, activation=always("sigmoid"))
@define("Silu", reads="element", half=ALL, activation=always("silu"))
@define("Swoosh", reads="element", half=ALL, activation=always("swoosh"))
@define("Tanh", "Softsign", reads="element", bounds=(-1.0, 1.0), half=ALL)
@define("Mish", "Softplus", reads="element", half=ALL)
def smooth_activation(b: Builder, x: Tensor) -> Tensor:
    return _on_floats(b, b.op.lower(), x)


# Never narrowed to float16: these overflow it, magnify its rounding, or work on coordinates.
@define("Exp", reads="element", bounds=(0.0, math.inf), growth="exponential")
@define("Sinh", "Cosh", "Tan", reads="element", growth="exponential")
@define("Log", reads="element", growth="reset")
@define("Sqrt", reads="element", growth=0.5, on_sizes=size_arithmetic.computed)
@define("Rsqrt", reads="element", growth=-0.5)
@define("Reciprocal", reads="element", growth=-1.0, on_sizes=size_arithmetic.computed)
@define("Floor", "Ceil", "Round", reads="element", on_sizes=size_arithmetic.computed)
@define("Sin", "Cos", reads="element", bounds=(-1.0, 1.0))
@define("Atan", reads="element", bounds=(-math.pi / 2, math.pi / 2))
@define("Expm1", "Log1p", "Asin", "Acos", "Asinh", "Acosh", "Atanh", reads="element")
def elementary(b: Builder, x: Tensor) -> Tensor:
    return _on_floats(b, b.op.lower(), x)


@define("Abs", "Neg", reads="element", half=ALL, on_sizes=size_arithmetic.computed)
@define("Sign", "Erf", reads="element", bounds=(-1.0, 1.0), half=ALL)
def of_any_number(b: Builder, x: Tensor) -> Tensor:
    check_dtypes(b, "numbers", x)
    return compute(b, b.op.lower(), x)


def _relu_as_affine(node: Node, _constants: Constants, _shape: tuple[int, ...]) -> Affine:
    return Affine(node.inputs[0], clamp=(0.0, math.inf))


@define("Relu", reads="element", half=ALL, affine=_relu_as_affine, on_sizes=size_arithmetic.computed)
def relu(b: Builder, x: Tensor) -> Tensor:
    if x.dtype.kind == "f":
        return compute(b, "clip", x, parameters=(0, math.inf))
    return clip(b, x, b.constant(np.zeros((), x.dtype)))


def _clip_as_affine(node: Node, constants: Constants, _shape: tuple[int, ...]) -> Affine | None:
    if any(name and name not in constants for name in node.inputs[1:]):
        return None
    low, high = (constants[node.input(n + 1)].item() if node.input(n + 1) else UNBOUNDED[n] for n in (0, 1))
    return Affine(node.inputs[0], clamp=(low, high))


@define("Clip", reads="element", half=(0,), affine=_clip_as_affine)
def clip(b: Builder, x: Tensor, low: Tensor | None = None, high: Tensor | None = None) -> Tensor:
    check_dtypes(b, "numbers", x)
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


def _with_slopes(node: Node, constants: Constants) -> Activation | None:
    slopes = per_channel(constants, node.inputs[1]) if node.op == "PRelu" else np.array(attribute(node, "alpha"))
    return None if slopes is None else Activation("prelu", slopes)


@define("LeakyRelu", reads="element", half=ALL, activation=_with_slopes)
def leaky_relu(b: Builder, x: Tensor, *, alpha: float = 0.01) -> Tensor:
    return _on_floats(b, "leaky_relu", x, alpha)


@define("PRelu", reads="element", half=ALL, activation=_with_slopes)
def prelu(b: Builder, x: Tensor, slope: Tensor) -> Tensor:
    check_dtypes(b, "numbers", x, slope)
    check_broadcasts_to(b, "slope", slope, x.shape)
    return compute(b, "prelu", x, slope)


def _hard_sigmoid_as_affine(node: Node, _constants: Constants, _shape: tuple[int, ...]) -> Affine:
    return Affine(node.inputs[0], ONE * attribute(node, "alpha"), ONE * attribute(node, "beta"), (0.0, 1.0))


@define("HardSigmoid", reads="element", half=ALL, bounds=(0.0, 1.0), affine=_hard_sigmoid_as_affine)
def hard_sigmoid(b: Builder, x: Tensor, *, alpha: float = 0.2, beta: float = 0.5) -> Tensor:
    return _on_floats(b, "hard_sigmoid", x, alpha, beta)


@define("HardSwish", reads="element", half=ALL, activation=always("hard_swish"))
def hard_swish(b: Builder, x: Tensor) -> Tensor:
    return _on_floats(b, "hard_swish", x)


@define("Swish", reads="element", half=ALL)
def swish(b: Builder, x: Tensor, *, alpha: float = 1.0) -> Tensor:
    return _on_floats(b, "silu" if alpha == 1 else "swish", x, alpha)


def _gelu_form(node: Node, _constants: Constants) -> Activation:
    return Activation(_GELU_FORMS[attribute(node, "approximate")])


@define("Gelu", choices={"approximate": _GELU_FORMS}, reads="element", half=ALL, activation=_gelu_form)
def gelu(b: Builder, x: Tensor, *, approximate: str = "none") -> Tensor:
    return _on_floats(b, _GELU_FORMS[approximate], x)


def _gated(b: Builder, gate: Tensor, value: Tensor) -> Tensor:
    check_dtypes(b, "floats", gate, value)
    if gate.shape != value.shape:
        raise ShapeError(f"{b.op}: the gate's shape {gate.shape} is not the value's, {value.shape}")
    return compute(b, "multiply", gate, value)


@define("TanhGate", reads="element", half=ALL, bounds=(-1.0, 1.0))
def tanh_gate(b: Builder, x: Tensor, gate: Tensor) -> Tensor:
    """WaveNet's `tanh(x) * sigmoid(gate)`."""
    check_dtypes(b, "floats", x, gate)
    return compute(b, "tanh_gate", x, gate)


@define("SwiGLU")
def swiglu(b: Builder, gate: Tensor, value: Tensor, *, alpha: float = 1.0) -> Tensor:
    return _gated(b, swish(b, gate, alpha=alpha), value)


@define("GeGLU", choices={"approximate": _GELU_FORMS})
def geglu(b: Builder, gate: Tensor, value: Tensor, *, approximate: str = "none") -> Tensor:
    return _gated(b, gelu(b, gate, approximate=approximate), value)


# The "elu" kernel gives `p0 * x` above zero and `p1 * expm1(p2 * x)` below.
@define("Elu", reads="element", half=ALL)
def elu(b: Builder, x: Tensor, *, alpha: float = 1.0) -> Tensor:
    return _on_floats(b, "elu", x, 1, alpha, 1)


@define("Selu", reads="element", half=ALL)
def selu(b: Builder, x: Tensor, *, alpha: float = 1.6732631921768188, gamma: float = 1.0507010221481323) -> Tensor:
    return _on_floats(b, "elu", x, gamma, gamma * alpha, 1)


@define("Celu", reads="element", half=ALL)
def celu(b: Builder, x: Tensor, *, alpha: float = 1.0) -> Tensor:
    return _on_floats(b, "elu", x, 1, alpha, 1 / alpha if alpha else math.inf)


@define("ThresholdedRelu", reads="element", half=ALL)
def thresholded_relu(b: Builder, x: Tensor, *, alpha: float = 1.0) -> Tensor:
    return _on_floats(b, "thresholded_relu", x, alpha)


@define("Shrink", reads="element", half=ALL)
def shrink(b: Builder, x: Tensor, *, bias: float = 0.0, lambd: float = 0.5) -> Tensor:
    check_dtypes(b, "numbers", x)
    return compute(b, "shrink", x, parameters=(lambd, bias))


@define("IsNaN", reads="element", changes_dtype=True)
def is_nan(b: Builder, x: Tensor) -> Tensor:
    check_dtypes(b, "floats", x)
    return compute(b, "is_nan", x, dtype=np.dtype(bool))


@define("IsInf", reads="element", changes_dtype=True)
def is_inf(b: Builder, x: Tensor, *, detect_negative: int = 1, detect_positive: int = 1) -> Tensor:
    check_dtypes(b, "floats", x)
    # The kernel looks for two values, and nothing equals NaN.
    sought = (-math.inf if detect_negative else math.nan, math.inf if detect_positive else math.nan)
    return compute(b, "is_either", x, dtype=np.dtype(bool), parameters=sought)


@define("Not", reads="element")
def logical_not(b: Builder, x: Tensor) -> Tensor:
    check_dtypes(b, "booleans", x)
    return compute(b, "not", x)


@define("BitwiseNot", reads="element")
def bitwise_not(b: Builder, x: Tensor) -> Tensor:
    check_dtypes(b, "integers", x)
    return compute(b, "not", x)


# `saturate` and `round_mode` bear only on 8-bit floats, which no tensor here can hold.
@define("Cast", reads="element", changes_dtype=True, on_sizes=size_arithmetic.cast)
def cast(b: Builder, x: Tensor, *, to: np.dtype[Any], saturate: int = 1, round_mode: str = "up") -> Tensor:
    check_dtypes(b, "numbers or booleans", x)
    to = np.dtype(to)
    if to.kind not in "fiub":
        raise UnsupportedError(f"{b.op} to {to}")
    if x.known and x.dtype == np.float16 and to == np.float32:
        return b.constant(b.weight(x).astype(to))
    return convert(b, x, to)


@define("CastLike", changes_dtype=True, on_sizes=size_arithmetic.cast)
def cast_like(b: Builder, x: Tensor, like: Tensor, *, saturate: int = 1, round_mode: str = "up") -> Tensor:
    return cast(b, x, to=like.dtype)

"""Puts together what exporters spell as many nodes. It needs no shapes, so it comes first and spares tracing them."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from pineon.compiler.rewriting import ABSENT, Fusions, Node, Pattern, UntypedEditor, constant, op, tensor, traits
from pineon.compiler.rewriting.patterns import number
from pineon.native.base import Array
from pineon.native.layers import SWOOSH_SLOPE
from pineon.native.products import DEEPEST_DYNAMIC
from pineon.native.types import FLOAT32
from pineon.weights.weight import derived

idioms = Fusions(last_first=True)
x = tensor("x")

_MOST_AXES = 8
_MOST_FLOAT_TERMS = 64


def _floats(variable: str) -> Pattern:
    return constant(variable, lambda array: array.dtype == np.float32 and array.ndim <= 1)


def _square(of: Pattern, most_axes: int) -> Pattern:
    return op("Pow", of, number(2, most_axes=most_axes)) | of * of


def _mean(of: Pattern, axes: str) -> Pattern:
    return op("ReduceMean", of, constant(axes, lambda array: 0 < array.size <= _MOST_AXES), ..., keepdims=1)


def _inverse_root(variance: Pattern) -> Pattern:
    root, one, minus_half = op("Sqrt", variance), number(1, most_axes=1), number(-0.5, most_axes=1)
    return op("Rsqrt", variance) | op("Reciprocal", root) | one / root | op("Pow", variance, minus_half)


def _normalized(of: Pattern, variance: Pattern) -> Pattern:
    plain = of / op("Sqrt", variance) | of * _inverse_root(variance)
    scaled = plain * _floats("scale") | plain
    return scaled + _floats("bias") | scaled


def _layer_norm() -> Pattern:
    mean = _mean(x, "mean_axes")
    centred = x - mean
    variance = _mean(_square(centred, 1) | op("SquaredDifference", x, mean), "axes") + _floats("epsilon")
    gain = _inverse_root(variance) * _floats("scale") | _inverse_root(variance)
    as_in_keras = x * gain + (_floats("bias") - mean * gain)
    return _normalized(centred, variance) | as_in_keras


def _rms_norm() -> Pattern:
    return _normalized(x, _mean(_square(x, 1), "axes") + _floats("epsilon"))


@idioms.on(_layer_norm() | _rms_norm())
def _norm(
    g: UntypedEditor, last: Node, x: str, axes: str, epsilon: str, mean_axes: str = "", scale: str = "", bias: str = ""
) -> None:
    if g.constants[epsilon].size == 1 and np.array_equal(g.constants[axes], g.constants[mean_axes or axes]):
        attributes = {"epsilon": g.constants[epsilon].item(), "centre": bool(mean_axes)}
        g.replace(last, "SpelledNorm", [x, axes, scale, bias], attributes)


def _gelu_by_tanh() -> Pattern:
    curve, slope = number(0.044715, tolerance=1e-6), number(math.sqrt(2 / math.pi), tolerance=1e-6)
    cube = op("Pow", x, 3) | x * _square(x, 0)
    gate = op("Tanh", (x + cube * curve) * slope) + 1
    return x * 0.5 * gate | x * (gate * 0.5) | x * gate * 0.5


@idioms.on(_gelu_by_tanh())
def _gelu(g: UntypedEditor, last: Node, x: str) -> None:
    g.replace(last, "Gelu", [x], {"approximate": "tanh"})


@idioms.on(op("Tanh", x) * op("Sigmoid", tensor("gate")))
def _tanh_gate(g: UntypedEditor, product: Node, x: str, gate: str) -> None:
    g.replace(product, "TanhGate", [x, gate])


def _softplus() -> Pattern:
    """In two ways that keep it from overflowing."""
    logarithm = op("Log", op("Exp", x) + 1)
    plain = op("Cast", logarithm, ..., to=np.float32) | logarithm
    capped = op("Where", op("Equal", plain, math.inf), x, plain)
    return capped | op("Max", 0, x) + op("Log", op("Exp", op("Neg", op("Abs", number(0) - x | x))) + 1)


_UNSHIFTED = tensor("unshifted")


@idioms.on(_softplus() - _UNSHIFTED * number(SWOOSH_SLOPE, tolerance=1e-6))
def _swoosh(g: UntypedEditor, last: Node, x: str, unshifted: str) -> None:
    """Zipformer's activations, each of which shifts its input and its output in its own way."""
    shift = g.producer(x, "Sub")
    offset = g.constants.get(shift.inputs[1]) if shift and shift.inputs[0] == unshifted else None
    if offset is not None and offset.shape == ():
        lowering = g.constant(np.array(offset * SWOOSH_SLOPE, offset.dtype))
        g.replace(last, "Sub", [g.add("Swoosh", [x], None, last), lowering])


def _is_matrix_of_bytes(array: Array) -> bool:
    return array.ndim == 2 and array.dtype in (np.int8, np.uint8) and array.size > 0 and len(array) <= DEEPEST_DYNAMIC


_STEPS = op("DynamicQuantizeLinear", x).named("quantizer").shared()


def _product_of_bytes() -> Pattern:
    """As ONNX Runtime's dynamic quantiser writes it, and in the two forms that its optimiser makes of that."""
    steps, x_scale, x_zero = _STEPS, tensor("x_scale"), tensor("x_zero")
    w, w_scale, w_zero = constant("w", _is_matrix_of_bytes), _floats("w_scale"), constant("w_zero") | ABSENT
    product = op("Cast", op("MatMulInteger", steps, w, x_zero, w_zero), ..., to=np.float32) * (x_scale * w_scale)
    bias = _floats("bias")
    return (
        (product + bias | product)
        | op("MatMulIntegerToFloat", steps, w, x_scale, w_scale, x_zero, w_zero, bias | ABSENT)
        | op("DynamicQuantizeMatMul", x, w, w_scale, w_zero, bias | ABSENT)
    )


@idioms.on(_product_of_bytes())
def _dynamic_product(
    g: UntypedEditor,
    last: Node,
    x: str,
    w: str,
    w_scale: str,
    w_zero: str = "",
    bias: str = "",
    quantizer: Node | None = None,
    x_scale: str = "",
    x_zero: str = "",
) -> None:
    if quantizer and quantizer.outputs[1:] != [x_scale, x_zero]:
        return
    weights, by_output = g.constants[w], [g.constants[name] for name in (w_scale, w_zero, bias) if name]
    are_vectors = all(each.shape in ((), (1,), weights.shape[1:]) for each in by_output)
    if are_vectors and g.constants.get(w_zero, weights).dtype == weights.dtype:
        g.replace(last, "DynamicProduct", [x, w, w_scale, w_zero, bias], {"by_row": False})


def _convolution_of_bytes() -> Pattern:
    w = constant("w", lambda array: array.ndim in (3, 4) and array.dtype in (np.int8, np.uint8) and array.size > 0)
    sums = op("ConvInteger", _STEPS, w, tensor("x_zero"), constant("w_zero") | ABSENT, ...).named("layer")
    return op("Cast", sums, ..., to=np.float32) * (tensor("x_scale") * _floats("w_scale"))


@idioms.on(_convolution_of_bytes())
def _dynamic_convolution(
    g: UntypedEditor,
    last: Node,
    x: str,
    w: str,
    w_scale: str,
    layer: Node,
    quantizer: Node,
    x_scale: str,
    x_zero: str,
    w_zero: str = "",
) -> None:
    """A pointwise one is a product. One with few terms to a sum is quicker in floats, on the same rounded values."""
    weights, scale = g.constants[w], g.constants[w_scale]
    zero = g.constants.get(w_zero, np.zeros((), weights.dtype))
    if quantizer.outputs[1:] != [x_scale, x_zero] or (scale.size, zero.size, zero.dtype) != (1, 1, weights.dtype):
        return
    depth, rank = weights.size // len(weights), weights.ndim
    if depth == weights.shape[1] <= DEEPEST_DYNAMIC and _is_plain(layer.attributes, rank - 2):
        pixels = g.add("Transpose", [x], {"perm": (0, *range(2, rank), 1)}, layer)
        inputs = [pixels, g.constant(weights.reshape(-1, depth).T), w_scale, g.constant(zero.reshape(()))]
        product = g.add("DynamicProduct", inputs, {"by_row": False}, layer)
        g.replace(last, "Transpose", [product], {"perm": (0, rank - 1, *range(1, rank - 1))}, layer)
    elif depth <= _MOST_FLOAT_TERMS:
        reals = (np.asarray(weights, np.float32) - zero.item()) * np.float32(scale.item())
        g.insert(Node("DynamicGrid", [x], grid := [g.fresh(), g.fresh()], None, quantizer.name), layer)
        rounded = g.add("RoundToGrid", [x, grid[0], g.add("Cast", grid[1:], {"to": FLOAT32}, layer)], None, layer)
        filters = g.constant(derived(reals, "reals", weights, zero, scale))
        g.replace(last, "Conv", [rounded, filters], layer.attributes, layer)


def _is_plain(window: dict[str, Any], axes: int) -> bool:
    ones = (1,) * axes
    plain = {"kernel_shape": ones, "strides": ones, "dilations": ones, "pads": (0, 0) * axes, "group": 1}
    return all(value == plain.get(name, "NOTSET") for name, value in window.items())


def _turned_angle() -> Pattern:
    """How PyTorch exports atan2, for a negative `x`."""
    y = tensor("y")
    angle = op("Atan", (y / tensor()).shared()).shared()
    test = op("Greater", y, constant("", lambda zero: not zero.any())).named("test").shared()
    return op("Where", test, (angle + tensor()).shared(), (angle - tensor()).shared())


@idioms.on(_turned_angle())
def _true_phase(g: UntypedEditor, _where: Node, y: str, test: Node) -> None:
    """Gives a spectrum's negative real bins the phase pi, as the model had in training.

    The test `y > 0` gives them -pi. ONNX Runtime hides that, since its FFT leaves rounding errors in the imaginary
    parts of real bins. Ours leaves zeros.
    """
    source = g.producer(y)
    while source and traits(source).keeps in ("all", "some"):
        source = g.producer(source.inputs[0])
    if source and source.op in ("DFT", "STFT"):
        g.replace(test, "GreaterOrEqual", test.inputs)

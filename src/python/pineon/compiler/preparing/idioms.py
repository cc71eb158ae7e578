"""Puts together what exporters spell as many nodes. It needs no shapes, so it comes first and spares tracing them."""

from __future__ import annotations

import math

import numpy as np

from pineon.compiler.rewriting import Fusions, Node, Pattern, UntypedEditor, constant, op, tensor, traits
from pineon.compiler.rewriting.patterns import floats, number
from pineon.native.layers import SWOOSH_SLOPE

idioms = Fusions(last_first=True)
x = tensor("x")

_MOST_AXES = 8


def _square(of: Pattern, most_axes: int) -> Pattern:
    return op("Pow", of, number(2, most_axes=most_axes)) | of * of


def _mean(of: Pattern, axes: str) -> Pattern:
    return op("ReduceMean", of, constant(axes, lambda array: 0 < array.size <= _MOST_AXES), ..., keepdims=1)


def _inverse_root(variance: Pattern) -> Pattern:
    root, one, minus_half = op("Sqrt", variance), number(1, most_axes=1), number(-0.5, most_axes=1)
    return op("Rsqrt", variance) | op("Reciprocal", root) | one / root | op("Pow", variance, minus_half)


def _normalized(of: Pattern, variance: Pattern) -> Pattern:
    plain = of / op("Sqrt", variance) | of * _inverse_root(variance)
    scaled = plain * floats("scale") | plain
    return scaled + floats("bias") | scaled


def _layer_norm() -> Pattern:
    mean = _mean(x, "mean_axes")
    centred = x - mean
    variance = _mean(_square(centred, 1) | op("SquaredDifference", x, mean), "axes") + floats("epsilon")
    gain = _inverse_root(variance) * floats("scale") | _inverse_root(variance)
    as_in_keras = x * gain + (floats("bias") - mean * gain)
    return _normalized(centred, variance) | as_in_keras


def _rms_norm() -> Pattern:
    return _normalized(x, _mean(_square(x, 1), "axes") + floats("epsilon"))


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

"""Puts together the layers that ONNX Runtime's dynamic quantiser spells as many nodes."""

from __future__ import annotations

from typing import Any

import numpy as np

from pineon.compiler.rewriting import ABSENT, Fusions, Node, Pattern, UntypedEditor, constant, op, tensor
from pineon.compiler.rewriting.patterns import floats
from pineon.native.base import Array
from pineon.native.products import DEEPEST_DYNAMIC
from pineon.native.types import FLOAT32
from pineon.weights.weight import derived

dynamic_layers = Fusions(last_first=True)
x = tensor("x")

_MOST_FLOAT_TERMS = 64


def _is_matrix_of_bytes(array: Array) -> bool:
    return array.ndim == 2 and array.dtype in (np.int8, np.uint8) and array.size > 0 and len(array) <= DEEPEST_DYNAMIC


_STEPS = op("DynamicQuantizeLinear", x).named("quantizer").shared()


def _product_of_bytes() -> Pattern:
    """As ONNX Runtime's dynamic quantiser writes it, and in the two forms that its optimiser makes of that."""
    steps, x_scale, x_zero = _STEPS, tensor("x_scale"), tensor("x_zero")
    w, w_scale, w_zero = constant("w", _is_matrix_of_bytes), floats("w_scale"), constant("w_zero") | ABSENT
    product = op("Cast", op("MatMulInteger", steps, w, x_zero, w_zero), ..., to=np.float32) * (x_scale * w_scale)
    bias = floats("bias")
    return (
        (product + bias | product)
        | op("MatMulIntegerToFloat", steps, w, x_scale, w_scale, x_zero, w_zero, bias | ABSENT)
        | op("DynamicQuantizeMatMul", x, w, w_scale, w_zero, bias | ABSENT)
    )


@dynamic_layers.on(_product_of_bytes())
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
    return op("Cast", sums, ..., to=np.float32) * (tensor("x_scale") * floats("w_scale"))


@dynamic_layers.on(_convolution_of_bytes())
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

"""Convolutions and matrix products of 8-bit operands. If the result is not quantised, their int32 sums are scaled."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from pineon.compiler.passes.quantize.ends import Quantized, deliver, dequantized, retyped, source_of, target_of
from pineon.compiler.rewriting import BIAS, RESIDUAL, Editor, Fusions, Node, attribute, having, op, tensor, traits
from pineon.native.layers import channels_last_weights
from pineon.native.quantized import Grid
from pineon.native.requantization import farthest_from, requantization, shrunk_to_fit
from pineon.native.types import EIGHT_BIT, FLOAT32, INT32, Array, TensorType
from pineon.records import NamedTuple
from pineon.shapes.arguments import Shape
from pineon.shapes.products import as_pixels
from pineon.weights.weight import derived

fusions = Fusions()
x = tensor("x", seen_as=source_of)


class _Constant(NamedTuple):
    """Constant integers, with a scale and a zero point for each output channel."""

    name: str
    scales: Array
    zeros: Array


def _constant_source(g: Editor, name: str, output_axis: int, outputs: int) -> _Constant | None:
    node = g.producer(name, "DequantizeLinear")
    if node is None or node.attributes.get("block_size") or any(n and n not in g.constants for n in node.inputs):
        return None
    scales, zeros = g.constants[node.inputs[1]], g.constants[node.inputs[2]] if node.input(2) else np.zeros(1, INT32)
    rank = len(g.shape(name))
    if max(scales.size, zeros.size) > 1 and (node.attributes.get("axis", 1) - output_axis) % rank:
        return None
    if not g.types[name].size or not 0 <= scales.min() <= scales.max() < math.inf:
        return None

    def for_outputs(values: Array) -> Array:
        return values.reshape(1, -1).repeat(outputs // values.size, 0).ravel()

    return _Constant(node.inputs[0], for_outputs(scales).astype(np.float64), for_outputs(zeros))


def _integer_bias(g: Editor, name: str, scales: Array) -> str | None:
    """The bias in units of the products, or None if 32 bits cannot hold it so."""
    if not name:
        return ""
    if math.prod(g.shape(name)[:-1]) != 1:
        return None
    source = _constant_source(g, name, -1, scales.size)
    if source is not None:
        steps = g.constants[source.name]
        # Files hold the product of the two scales, rounded.
        same = steps.dtype == INT32 and not source.zeros.any() and (abs(source.scales - scales) <= 1e-6 * scales).all()
        if same and steps.shape == scales.shape:
            return source.name
        values = (steps.ravel().astype(np.float64) - source.zeros) * source.scales
    elif name in g.constants:
        values = g.constants[name].ravel().astype(np.float64)
    else:
        return None
    with np.errstate(all="ignore"):
        steps = np.rint(values / scales)
    return g.constant(steps.astype(INT32)) if (abs(steps) < 2**30).all() else None


def _fuse(
    g: Editor, node: Node, op: str, x: Quantized, w: _Constant, shape: Shape, attributes: Mapping[str, Any]
) -> None:
    """`shape` is the result's, as the new node gives it."""
    scales, y = w.scales * x.grid.scale, node.outputs[0]
    bias, target = _integer_bias(g, node.input(BIAS), scales), target_of(g, y)
    if bias is None or g.types[w.name].dtype not in EIGHT_BIT or node.input(RESIDUAL):
        return
    weights, farthest = g.constants[w.name], farthest_from(x.grid.zero, x.dtype)
    if op == "QuantizedConvTranspose" and attributes.get("layout") != "NHWC":  # its outputs are not on the first axis
        grouped = channels_last_weights(weights.reshape(*weights.shape[:2], 1, -1), "NCHW", attributes.get("group", 1))
        if shrunk_to_fit(grouped, w.zeros, g.constants.get(bias), farthest):
            return
    elif shrunk := shrunk_to_fit(weights, w.zeros, g.constants.get(bias), farthest):
        coarser = derived(shrunk.weights, weights, "shrunk", shrunk.divisors, w.zeros)
        w, bias = _Constant(g.constant(coarser), w.scales * shrunk.divisors, w.zeros), g.constant(shrunk.bias)
        scales = scales * shrunk.divisors
    if target and target.tensor.dtype != x.dtype and g.types[x.name].size < math.prod(shape):  # the smaller is moved
        dtype = target.tensor.dtype
        x = Quantized(retyped(g, x.name, dtype, node), dtype, x.grid_in(dtype))
    grid, steps = (target.tensor.grid_in(x.dtype), target.steps(x.dtype)) if target else (None, (0, 0))
    finish = {"requantization": requantization(x.grid, w.scales, w.zeros, grid, steps)}
    result = g.add(
        op, [x.name, w.name, bias], {**attributes, **finish}, node, TensorType(shape, x.dtype if target else INT32)
    )
    if target:
        deliver(g, result, target, node)
        return
    axis = len(shape) - 1 if attributes.get("layout") == "NHWC" else 1
    inputs = [result, g.constant(np.minimum(scales, np.finfo(FLOAT32).max).astype(FLOAT32))]
    real = g.add("DequantizeLinear", inputs, {"axis": axis}, node, TensorType(shape, FLOAT32))
    g.forward(y, g.reshaped(real, g.shape(y), node))


@fusions.on(op(having(layer="float", filters=True), x, tensor("filters"), ..., epilogue=None))
def _convolution(g: Editor, layer: Node, x: Quantized, filters: str) -> None:
    shape, is_last = g.shape(layer.outputs[0]), attribute(layer, "layout") == "NHWC"
    output_axis = 1 if traits(layer).filters == "transposed" and not is_last else 0
    if w := _constant_source(g, filters, output_axis, shape[-1 if is_last else 1]):
        _fuse(g, layer, "Quantized" + layer.op, x, w, shape, layer.attributes)


@fusions.on(op("MatMul", x, tensor("matrix"), ..., epilogue=None))
@fusions.on(op("Gemm", x, tensor("matrix"), ..., alpha=1, beta=1, transA=0, epilogue=None))
def _product(g: Editor, layer: Node, x: Quantized, matrix: str) -> None:
    shape, is_transposed = g.shape(layer.outputs[0]), layer.attributes.get("transB")
    if len(g.shape(matrix)) == 2 and (w := _constant_source(g, matrix, 0 if is_transposed else 1, shape[-1])):
        rows = g.constants[w.name] if is_transposed else g.constants[w.name].T
        w = w._replace(name=g.constant(rows[:, None, None]))
        x = x._replace(name=g.reshaped(x.name, as_pixels(g.shape(x.name)), layer))
        _fuse(g, layer, "QuantizedConv", x, w, as_pixels(shape), {"layout": "NHWC"})
    elif len(layer.inputs) == 2 and not is_transposed and (other := source_of(g, matrix)):
        _of_two_tensors(g, layer, x, other)


def _of_two_tensors(g: Editor, layer: Node, x: Quantized, other: Quantized) -> None:
    largest_term = math.prod(farthest_from(each.grid.zero, each.dtype) for each in (x, other))
    if g.shape(x.name)[-1] * largest_term >= 2**31:
        return
    y, zeros = layer.outputs[0], [g.constant(np.array(each.grid.zero, each.dtype)) for each in (x, other)]
    sums = g.add("MatMulInteger", [x.name, other.name, *zeros], None, layer, TensorType(g.shape(y), INT32))
    scale = min(x.grid.scale * other.grid.scale, float(np.finfo(FLOAT32).max))
    g.forward(y, dequantized(g, sums, Grid(scale, 0), layer))

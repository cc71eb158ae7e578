"""Keeps the 8-bit weights of a float product as they are, and rounds each tensor once for all the products of it."""

from __future__ import annotations

import numpy as np

from pineon.compiler.rewriting import ABSENT, BIAS, Editor, Fusions, Node, attribute, constant, op, tensor
from pineon.compiler.rewriting.ramps import is_float32
from pineon.definitions.absorbing import per_channel
from pineon.native.base import Array
from pineon.native.products import NARROW_STEP

_LEAST_NARROW = 1 << 14  # fewer weights stay in the cache as floats
_STEPS = constant("", lambda steps: steps.ndim == 2 and steps.dtype.itemsize == 1 and steps.size >= _LEAST_NARROW)
_WEIGHTS = op("DequantizeLinear", _STEPS, constant(), constant() | ABSENT, ...).named("source").shared()

keep_weights_narrow, share_quantized_rows = Fusions(), Fusions()


@keep_weights_narrow.on(op("MatMul", tensor("x"), _WEIGHTS, ..., epilogue=None))
@keep_weights_narrow.on(op("Gemm", tensor("x"), _WEIGHTS, ..., alpha=1, beta=1, transA=0, epilogue=None))
def _narrow(g: Editor, layer: Node, x: str, source: Node) -> None:
    bias = layer.input(BIAS)
    if not is_float32(g, layer) or (bias and per_channel(g.constants, bias) is None):
        return
    steps, scales = g.constants[source.inputs[0]], g.constants[source.inputs[1]]
    zeros = g.constants.get(source.input(2), np.zeros(1, steps.dtype))
    depth_axis, block = 1 if layer.attributes.get("transB") else 0, attribute(source, "block_size")
    along_depth = attribute(source, "axis") % 2 == depth_axis
    if scales.size > 1 and (along_depth != bool(block) or block % NARROW_STEP):
        return

    def by_output(array: Array) -> str:
        return g.constant(array.reshape(-1, 1) if array.ndim != 2 else array if depth_axis else array.T)

    inputs = [x, by_output(steps), bias, "", by_output(scales), by_output(zeros)]
    g.replace(layer, "NarrowMatMul", inputs, {"block": block if scales.size > 1 else 0})


def _are_alike(a: Node, b: Node) -> bool:
    return (a.op, a.inputs, a.attributes) == (b.op, b.inputs, b.attributes)


@share_quantized_rows.on(op("QuantizeRows", tensor("x"), ...))
@share_quantized_rows.on(op("RoundBlocks", tensor("x"), ABSENT, ...))
def _share(g: Editor, node: Node, x: str) -> None:
    first = next(other for other in g.readers(x) if _are_alike(other, node))
    g.forward(node.outputs[0], first.outputs[0])

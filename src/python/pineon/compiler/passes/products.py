"""Keeps the 8-bit weights of a float product as they are, and rounds each tensor once for all the products of it."""

from __future__ import annotations

import numpy as np

from pineon.compiler.rewriting.editor import Editor
from pineon.compiler.rewriting.ramps import is_float32, per_channel
from pineon.graph.nodes import Node
from pineon.native.products import NARROW_STEP

_LEAST_NARROW = 1 << 14  # fewer weights stay in the cache as floats


def keep_weights_narrow(g: Editor) -> None:
    for node in g.find("MatMul", "Gemm"):
        source = g.producer(node.inputs[1], "DequantizeLinear")
        if source and all(name in g.constants for name in source.inputs if name) and _is_plain(g, node):
            _narrow(g, node, source)


def share_quantized_rows(g: Editor) -> None:
    made: dict[tuple[str, bool], str] = {}
    for node in g.find("QuantizeRows"):
        g.forward(node.outputs[0], made.setdefault((node.inputs[0], node.attributes["by_row"]), node.outputs[0]))


def _is_plain(g: Editor, node: Node) -> bool:
    get = node.attributes.get
    has_plain_bias = not node.input(2) or per_channel(g, node.input(2)) is not None
    return (
        "epilogue" not in node.attributes
        and is_float32(g, node)
        and has_plain_bias
        and (get("alpha", 1), get("beta", 1), get("transA", 0)) == (1, 1, 0)
    )


def _narrow(g: Editor, node: Node, source: Node) -> None:
    steps, scales, zeros = (g.constants.get(source.input(n)) for n in range(3))
    if steps is None or scales is None or steps.ndim != 2 or steps.dtype.itemsize > 1 or steps.size < _LEAST_NARROW:
        return
    depth_axis, block = int(bool(node.attributes.get("transB"))), source.attributes.get("block_size", 0)
    along_depth = source.attributes.get("axis", 1) % 2 == depth_axis
    if scales.size > 1 and (along_depth != bool(block) or block % NARROW_STEP):
        return
    zeros = np.zeros(1, steps.dtype) if zeros is None else zeros
    weights, *grids = (
        (each if depth_axis else each.T) if each.ndim == 2 else each.reshape(-1, 1) for each in (steps, scales, zeros)
    )
    inputs = [node.inputs[0], g.constant(weights), node.input(2), "", *map(g.constant, grids)]
    g.replace(node, Node("NarrowMatMul", inputs, node.outputs, {"block": block * (scales.size > 1)}, node.name))

"""Sums and products of 8-bit tensors, averages and softmax."""

from __future__ import annotations

import math
from typing import Any

from pineon.compiler.passes.quantize.ends import Quantized, Target, add_like, deliver, retyped, source_of, target_of
from pineon.compiler.rewriting.editor import Editor
from pineon.graph.nodes import Node
from pineon.native.quantized import MAX_ADD_RATIO, MAX_AVERAGED


def _binary(g: Editor, node: Node) -> None:
    x, other = (source_of(g, name) for name in node.inputs)
    target = x and other and target_of(g, node.outputs[0])
    if not (x and other and target) or node.attributes:
        return
    y = target.tensor
    if node.op in ("Add", "Sub") and max(x.grid.scale, other.grid.scale) / y.grid.scale > MAX_ADD_RATIO:
        return
    attributes = {"grids": (x.grid_in(y.dtype), other.grid_in(y.dtype), y.grid), "steps": target.steps(y.dtype)}
    inputs = [retyped(g, each.name, y.dtype, node) for each in (x, other)]
    deliver(g, add_like(g, node, "Quantized" + node.op, inputs, attributes), target, node)


def _ends(g: Editor, node: Node) -> tuple[Quantized, Target] | None:
    x = source_of(g, node.inputs[0])
    target = x and target_of(g, node.outputs[0])
    return (x, target) if x and target else None


def _pool(g: Editor, node: Node, name: str, ends: tuple[Quantized, Target], window: dict[str, Any]) -> None:
    x, target = ends
    if len(window["kernel_shape"]) <= 2 and math.prod(window["kernel_shape"]) <= MAX_AVERAGED:
        scaling = {"grids": (x.grid, target.tensor.grid_in(x.dtype)), "steps": target.steps(x.dtype)}
        deliver(g, g.add("QuantizedAveragePool", [name], window | scaling, node), target, node)


def _average_pool(g: Editor, node: Node) -> None:
    if ends := _ends(g, node):
        _pool(g, node, ends[0].name, ends, node.attributes)


def _mean(g: Editor, node: Node) -> None:
    """A mean over neighbouring axes is a pool whose window is the whole image."""
    ends, shape = _ends(g, node), g.shape(node.inputs[0])
    if ends is None:
        return
    if node.op == "GlobalAveragePool":
        axes = [axis + (node.attributes.get("layout") != "NHWC") for axis in range(1, len(shape) - 1)]
    elif node.input(1) in g.constants:
        axes = sorted({axis % len(shape) for axis in g.ints(node.inputs[1])})
    else:
        return
    if not axes or axes[-1] - axes[0] + 1 != len(axes):
        return
    outer, window, inner = shape[: axes[0]], shape[axes[0] : axes[-1] + 1], shape[axes[-1] + 1 :]
    window = window if len(window) == 2 else (math.prod(window),)
    if inner:
        layout, image = "NHWC", (math.prod(outer), *window, math.prod(inner))
    else:
        layout, image = "NCHW", (math.prod(outer[:-1]), math.prod(outer[-1:]), *window)
    _pool(g, node, g.reshaped(ends[0].name, image, node), ends, {"kernel_shape": window, "layout": layout})


def _softmax(g: Editor, node: Node) -> None:
    ends, rank = _ends(g, node), len(g.shape(node.inputs[0]))
    if ends is None or ends[1] != Target(ends[1].tensor):
        return
    x, target = ends
    axis = node.attributes.get("axis", -1) % rank
    order = (*range(axis), *range(axis + 1, rank), axis)
    rows = x.name if axis == rank - 1 else g.add("Transpose", [x.name], {"perm": order}, node)
    y = g.add("QuantizedSoftmax", [rows], {"grids": (x.grid, target.tensor.grid_in(x.dtype))}, node, g.types[rows])
    if axis != rank - 1:
        y = g.add("Transpose", [y], {"perm": tuple(map(order.index, range(rank)))}, node)
    deliver(g, y, target, node)


RULES = {
    **dict.fromkeys(("Add", "Sub", "Mul", "PRelu"), _binary),
    **dict.fromkeys(("ReduceMean", "GlobalAveragePool"), _mean),
    "AveragePool": _average_pool,
    "Softmax": _softmax,
}

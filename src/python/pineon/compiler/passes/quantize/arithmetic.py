"""Sums and products of 8-bit tensors, averages and softmax."""

from __future__ import annotations

import math
from typing import Any

from pineon.compiler.passes.quantize.ends import Quantized, Target, add_like, deliver, retyped, source_of, target_of
from pineon.compiler.rewriting import Editor, Fusions, Node, attribute, constant, op, tensor
from pineon.compiler.rewriting.windows import spatial
from pineon.native.quantized import MAX_ADD_RATIO, MAX_AVERAGED

fusions = Fusions()
x, other = tensor("x", seen_as=source_of), tensor("other", seen_as=source_of)


@fusions.on(x + other | x - other | x * other | op("PRelu", x, other))
def _binary(g: Editor, node: Node, x: Quantized, other: Quantized) -> None:
    if (target := target_of(g, node.outputs[0])) is None:
        return
    y = target.tensor
    if node.op in ("Add", "Sub") and max(x.grid.scale, other.grid.scale) / y.grid.scale > MAX_ADD_RATIO:
        return
    attributes = {"grids": (x.grid_in(y.dtype), other.grid_in(y.dtype), y.grid), "steps": target.steps(y.dtype)}
    inputs = [retyped(g, each.name, y.dtype, node) for each in (x, other)]
    deliver(g, add_like(g, node, "Quantized" + node.op, inputs, attributes), target, node)


def _pool(g: Editor, node: Node, x: Quantized, target: Target, window: dict[str, Any]) -> None:
    if len(window["kernel_shape"]) <= 2 and math.prod(window["kernel_shape"]) <= MAX_AVERAGED:
        scaling = {"grids": (x.grid, target.tensor.grid_in(x.dtype)), "steps": target.steps(x.dtype)}
        deliver(g, g.add("QuantizedAveragePool", [x.name], window | scaling, node), target, node)


@fusions.on(op("AveragePool", x, ...))
def _average_pool(g: Editor, pool: Node, x: Quantized) -> None:
    if target := target_of(g, pool.outputs[0]):
        _pool(g, pool, x, target, pool.attributes)


@fusions.on(op("GlobalAveragePool", x, ...) | op("ReduceMean", x, constant("listed"), ...))
def _mean(g: Editor, node: Node, x: Quantized, listed: str = "") -> None:
    """A mean over neighbouring axes is a pool whose window is the whole image."""
    target, shape = target_of(g, node.outputs[0]), g.shape(x.name)
    if listed:
        axes = sorted({axis % len(shape) for axis in g.ints(listed)})
    else:
        axes = [*spatial(tuple(range(len(shape))), node)]
    if not (target and axes) or axes[-1] - axes[0] + 1 != len(axes):
        return
    outer, window, inner = shape[: axes[0]], shape[axes[0] : axes[-1] + 1], shape[axes[-1] + 1 :]
    window = window if len(window) == 2 else (math.prod(window),)
    if inner:
        layout, image = "NHWC", (math.prod(outer), *window, math.prod(inner))
    else:
        layout, image = "NCHW", (math.prod(outer[:-1]), math.prod(outer[-1:]), *window)
    pixels = x._replace(name=g.reshaped(x.name, image, node))
    _pool(g, node, pixels, target, {"kernel_shape": window, "layout": layout})


@fusions.on(op("Softmax", x, ...))
def _softmax(g: Editor, node: Node, x: Quantized) -> None:
    target, rank = target_of(g, node.outputs[0]), len(g.shape(x.name))
    if target is None or target != Target(target.tensor):
        return
    axis = attribute(node, "axis") % rank
    order = (*range(axis), *range(axis + 1, rank), axis)
    rows = x.name if axis == rank - 1 else g.add("Transpose", [x.name], {"perm": order}, node)
    y = g.add("QuantizedSoftmax", [rows], {"grids": (x.grid, target.tensor.grid_in(x.dtype))}, node, g.types[rows])
    if axis != rank - 1:
        y = g.add("Transpose", [y], {"perm": tuple(map(order.index, range(rank)))}, node)
    deliver(g, y, target, node)

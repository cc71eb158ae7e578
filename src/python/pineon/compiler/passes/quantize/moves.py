"""Operators that only move or pick values do so in 8 bits: DequantizeLinear sinks below them."""

from __future__ import annotations

import numpy as np

from pineon.compiler.passes.quantize import ends
from pineon.compiler.passes.quantize.ends import BYTES, Quantized, add_like, dequantized, number, result_of, source_of
from pineon.compiler.rewriting import Editor, Fusions, Node, attribute, having, op, tensor
from pineon.native.quantization import Quantization
from pineon.native.types import FLOAT32, Array, TensorType

fusions = Fusions()
x = tensor("x", seen_as=source_of)


def _sink(g: Editor, node: Node, x: Quantized, others: list[str], **changes: object) -> None:
    moved = add_like(g, node, node.op, [x.name, *others], node.attributes | changes)
    g.forward(node.outputs[0], dequantized(g, moved, x.grid, node))


@fusions.on(op(having(keeps=("all", "some", "extremes")), x, ...))
def _move(g: Editor, node: Node, x: Quantized) -> None:
    if not any(node.outputs[1:]):
        _sink(g, node, x, node.inputs[1:])


@fusions.on(op("ArgMax", x, ...) | op("ArgMin", x, ...))
def _position(g: Editor, node: Node, x: Quantized) -> None:
    g.set_input(node, 0, x.name)


# A real 0 is the zero point.
@fusions.on(op("SpaceToBatch", x, ..., value=0))
def _padded_blocks(g: Editor, node: Node, x: Quantized) -> None:
    _sink(g, node, x, [], value=x.grid.zero)


@fusions.on(op("Pad", x, ...))
def _pad(g: Editor, pad: Node, x: Quantized) -> None:
    if number(g, pad.input(2), 0) == 0:
        _sink(g, pad, x, [pad.inputs[1], g.constant(np.array(x.grid.zero, x.dtype)), *pad.inputs[3:]])


@fusions.on(op("Resize", x, ...))
def _resize(g: Editor, resize: Node, x: Quantized) -> None:
    """Interpolation rounds to the input's steps, so the output's must be no finer."""
    if attribute(resize, "coordinate_transformation_mode") == "tf_crop_and_resize":
        return
    y, mode = result_of(g, g.only_reader(resize.outputs[0])), attribute(resize, "mode")
    if mode == "nearest" or (mode == "linear" and y and y.grid.scale >= x.grid.scale):
        _sink(g, resize, x, resize.inputs[1:])


def _on_grid(values: Array, y: Quantized) -> Array:
    from pineon.ops.quantization import quantize

    return quantize(values.astype(FLOAT32), Quantization(*y.grid), y.dtype, threads=1)


def _requantized(g: Editor, x: Quantized, y: Quantized, origin: Node) -> str:
    if (x.dtype, x.grid) == (y.dtype, y.grid):
        return x.name
    table = _on_grid(ends.real_values(BYTES.view(x.dtype), x.grid), y)
    return g.add("QuantizedLookup", [x.name], {"table": table}, origin, TensorType(g.shape(x.name), y.dtype))


@fusions.on(op("Concat", ...))
def _concat(g: Editor, node: Node) -> None:
    """Each part is brought to the output's grid. With no QuantizeLinear after, the parts must already share one."""
    sources = {name: source_of(g, name) for name in node.inputs if name not in g.constants}
    parts = {name: x for name, x in sources.items() if x is not None}
    y = result_of(g, g.only_reader(node.outputs[0]))
    if not parts or len(parts) < len(sources):
        return
    if y is None:
        if len({x[1:] for x in parts.values()}) > 1 or not parts.keys() >= set(node.inputs):
            return
        y = parts[node.inputs[0]]
    inputs = [
        _requantized(g, parts[name], y, node) if name in parts else g.constant(_on_grid(g.constants[name], y))
        for name in node.inputs
    ]
    g.forward(node.outputs[0], dequantized(g, add_like(g, node, node.op, inputs, node.attributes), y.grid, node))

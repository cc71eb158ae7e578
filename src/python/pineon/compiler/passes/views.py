"""Removes Transposes that move nothing, chains of Reshapes, and the cutting of a tensor that is joined up again."""

from __future__ import annotations

from pineon.compiler.rewriting import Editor, Fusions, Node, attribute, having, op, tensor
from pineon.compiler.rewriting.transposes import moves_data, order_of

unflatten_softmax, drop_idle_transposes, simplify_views = Fusions(), Fusions(), Fusions()
x = tensor("x")

_FLAT = op("Reshape", x, ...).shared()


@unflatten_softmax.on(op("Reshape", op("Softmax", _FLAT, ...).named("softmax"), ...))
@unflatten_softmax.on(op("Reshape", op("LogSoftmax", _FLAT, ...).named("softmax"), ...))
def _unflatten(g: Editor, last: Node, x: str, softmax: Node) -> None:
    """Older opsets flatten around a Softmax, which would stop the layout pass, even if the last axis is kept."""
    flat = g.shape(softmax.inputs[0])
    is_along_rows = attribute(softmax, "axis") in (-1, len(flat) - 1)
    if is_along_rows and g.shape(last.outputs[0]) == g.shape(x) and g.shape(x)[-1:] == flat[-1:]:
        g.replace(last, softmax.op, [x], {"axis": -1}, softmax)


@drop_idle_transposes.on(op("Transpose", x, ...))
def _idle_transpose(g: Editor, transpose: Node, x: str) -> None:
    if not moves_data(g.shape(x), order_of(g, transpose)):
        _reshape_directly(g, transpose)


@drop_idle_transposes.on(op("DynamicGrid", op("Transpose", x, ...).shared()))
def _in_any_order(g: Editor, grid: Node, x: str) -> None:
    g.set_input(grid, 0, x)


@simplify_views.on(op("Reshape", op("Reshape", ...).shared(), ...))
def _reshape_directly(g: Editor, node: Node) -> None:
    g.forward(node.outputs[0], g.reshaped(node.inputs[0], g.shape(node.outputs[0]), node))


_RESHAPED_LAYER = op("Reshape", op(having(layer=True), ...).shared(), ...).named("reshape")


@simplify_views.on(op(having(activation=True), _RESHAPED_LAYER, ...) | op(having(affine=True), _RESHAPED_LAYER, ...))
def _activate_first(g: Editor, activation: Node, reshape: Node) -> None:
    """An activation moves ahead of a Reshape that parts it from its layer, so that it can be fused."""
    if len(activation.inputs) == 1:
        x = reshape.inputs[0]
        g.set_input(reshape, 0, g.add(activation.op, [x], activation.attributes, activation, g.types[x]))
        g.forward(activation.outputs[0], reshape.outputs[0])


@simplify_views.on(op("Concat", ...))
def _rejoin(g: Editor, concat: Node) -> None:
    """Neighbouring slices of one tensor become one part, which may then be written in place as a whole."""
    axis = concat.attributes["axis"] % len(g.shape(concat.outputs[0]))
    runs: list[tuple[str, int, int]] = []
    for name in concat.inputs:
        source, start, stop = name, 0, g.shape(name)[axis]
        if (node := g.producer(name)) and (span := g.span(node)) and span[0] == axis:
            source, start, stop = node.inputs[0], span[1], span[2]
        if runs and (runs[-1][0], runs[-1][2]) == (source, start):
            start = runs.pop()[1]
        runs.append((source, start, stop))
    if len(runs) < len(concat.inputs):
        g.rewire(concat, [g.sliced(source, axis, start, stop, concat) for source, start, stop in runs])

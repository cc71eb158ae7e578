"""Moves channels last. Each image operator gets a Transpose on either side, and these sink until they cancel.

A rule is given a node whose input is stored in another `order` of axes. It gives back the node's result computed on
the stored tensor, with the order in which that is then stored, or None to have the input really transposed.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from pineon.compiler.rewriting import WEIGHTS, Editor, Node, attribute, traits
from pineon.compiler.rewriting.transposes import Order, Transposer, inverse, order_of, permuted
from pineon.compiler.rewriting.windows import pad_widths
from pineon.definitions.registry import require
from pineon.native.base import Array, TensorType
from pineon.native.layers import channels_last_weights
from pineon.weights.weight import derived

Moved = tuple[str, Order] | None


def move_channels_last(g: Editor) -> None:
    sinker = _Sinker(g)
    for node in g.nodes:
        if g.holds(node) and node.outputs[0] and not any(node.outputs[1:]):
            sinker.visit(node)
    g.sweep()


def _without(order: Order, axes: Iterable[int]) -> Order:
    kept = sorted(set(order).difference(axes))
    return tuple([kept.index(axis) for axis in order if axis in kept])


def _transposed_filters_channels_last(weights: Array, groups: int) -> Array:
    kernel = weights.shape[2:]
    in_2d = weights.reshape(*weights.shape[:2], *(1,) * (2 - len(kernel)), *kernel)
    moved = channels_last_weights(in_2d, "NCHW", groups)
    return derived(moved.reshape(len(moved), *kernel, moved.shape[-1]), weights, "channels last", groups)


class _Sinker:
    def __init__(self, g: Editor) -> None:
        self.g = g
        self.transposed = Transposer(g)

    def visit(self, node: Node) -> None:
        g, reads = self.g, traits(node).reads
        moved: Moved = None
        if node.op == "Transpose":
            moved = node.inputs[0], inverse(order_of(g, node))
        elif "layout" in require(node.op).attributes:
            moved = self.image_operator(node)
        elif rule := _RULES_BY_READS.get(reads) or _OWN_RULES.get(node.op):
            order = self.transposed.stored_order(node.inputs[0])
            moved = rule(self, node, order) if order else None
        elif reads == "element" or node.op == "Concat":
            moved = self.all_inputs(node)
        if moved is not None:
            g.forward(node.outputs[0], self.transposed(moved[0], inverse(moved[1]), node))

    def redo(
        self, node: Node, order: Order, others: Sequence[str] | None = None, result: Order | None = None, **changes: Any
    ) -> Moved:
        """The node again, on its first input in `order`. Its result is in that order too, unless `result` is given."""
        result = order if result is None else result
        inputs = [self.transposed(node.inputs[0], order, node), *(node.inputs[1:] if others is None else others)]
        shape, dtype = self.g.types[node.outputs[0]]
        type = TensorType(permuted(shape, result), dtype)
        return self.g.add(node.op, inputs, node.attributes | changes, node, type), result

    def image_operator(self, node: Node) -> Moved:
        g, x = self.g, node.inputs[0]
        rank = len(g.shape(x))
        if node.attributes.get("layout", "NCHW") != "NCHW" or rank < 3 or len(g.shape(node.outputs[0])) != rank:
            return None
        order = (0, *range(2, rank), 1)
        if traits(node).either_layout and not self.transposed.is_free(x, order):
            return None
        if not traits(node).filters:
            return self.redo(node, order, layout="NHWC")
        if node.inputs[WEIGHTS] not in g.constants or "epilogue" in node.attributes:
            return None
        weights = g.constants[node.inputs[WEIGHTS]]
        if traits(node).filters == "transposed":
            weights = _transposed_filters_channels_last(weights, attribute(node, "group"))
            g.budget.hold_array(weights)
        else:
            weights = weights.transpose(order)
        size = node.attributes.get("output_shape")
        changes = {"output_shape": size[2:]} if size and len(size) == rank else {}
        return self.redo(node, order, [g.constant(weights), *node.inputs[2:]], layout="NHWC", **changes)

    def all_inputs(self, node: Node) -> Moved:
        """An element-wise operator or a Concat follows its largest input, if that saves more than it costs."""
        g, rank = self.g, len(self.g.shape(node.outputs[0]))
        names = [name for name in node.inputs if name]
        orders = {name: self.transposed.stored_order(name) for name in names if len(g.shape(name)) == rank}
        leader = max(filter(orders.get, orders), key=lambda name: g.types[name].size, default="")
        order = orders.get(leader)
        if not order:
            return None
        saved = cost = 0
        for name in names:
            if name in orders and self.transposed.is_free(name, order):
                saved += g.types[name].size if orders[name] else 0
            elif not g.is_static(name) and not orders.get(name):
                cost += g.types[name].size
        if cost > saved:
            return None

        def stored(name: str) -> str:
            if not name or not g.shape(name):
                return name
            return self.transposed(g.reshaped(name, (1,) * (rank - len(g.shape(name))) + g.shape(name)), order, node)

        axis = {"axis": order.index(node.attributes["axis"] % rank)} if node.op == "Concat" else {}
        shape, dtype = g.types[node.outputs[0]]
        inputs = [name if node.op == "Clip" and n else stored(name) for n, name in enumerate(node.inputs)]
        return g.add(node.op, inputs, node.attributes | axis, node, TensorType(permuted(shape, order), dtype)), order

    def along_axis(self, node: Node, order: Order) -> Moved:
        rank, last = len(order), len(order) - 1
        axis = attribute(node, "axis") % rank
        change = len(self.g.shape(node.outputs[0])) - rank
        if (axis == last and order[last] != last and node.op != "Gather") or change > 0:
            return None  # it would lose its contiguous axis, or Gather's indices add axes
        return self.redo(node, order, None, _without(order, [axis] if change else []), axis=order.index(axis))

    def quantize(self, node: Node, order: Order) -> Moved:
        if node.attributes.get("block_size") or len(self.g.shape(node.inputs[1])) > 1:
            return None
        return self.redo(node, order, axis=order.index(attribute(node, "axis") % len(order)))

    def reduce(self, node: Node, order: Order) -> Moved:
        axes = node.input(1) in self.g.constants and [axis % len(order) for axis in self.g.ints(node.inputs[1])]
        if not axes:
            return None
        kept = len(self.g.shape(node.outputs[0])) == len(order)
        moved = self.g.int_constant(sorted(map(order.index, axes)))
        return self.redo(node, order, [moved], order if kept else _without(order, axes))

    def slice(self, node: Node, order: Order) -> Moved:
        g = self.g
        if node.input(3) and node.input(3) not in g.constants:
            return None
        axes = g.ints(node.input(3)) if node.input(3) else range(g.types[node.inputs[1]].size)
        moved = g.int_constant([order.index(axis % len(order)) for axis in axes])
        return self.redo(node, order, [*node.inputs[1:3], moved, *node.inputs[4:]])

    def pad(self, node: Node, order: Order) -> Moved:
        widths = pad_widths(self.g, node)
        if widths is None:
            return None
        pads = self.g.int_constant([width[side] for side in (0, 1) for width in permuted(widths, order)])
        return self.redo(node, order, [pads, node.input(2)])

    def resize(self, node: Node, order: Order) -> Moved:
        if order != (0, *range(2, len(order)), 1):
            return None
        axes = node.attributes.get("axes") or range(len(order))
        return self.redo(node, order, axes=tuple(order.index(axis % len(order)) for axis in axes))

    def reshape(self, node: Node, order: Order) -> Moved:
        """Axes that a Reshape merges must be neighbours as stored, though a small Transpose may put them in order."""
        g = self.g
        old, new = g.shape(node.inputs[0]), g.shape(node.outputs[0])
        blocks = sorted(_blocks(old, new), key=lambda block: order.index(block[0][0]))
        stored = [axis for axis in order if old[axis] != 1]
        position = 0
        for sources, _ in blocks:
            if sorted(stored[position : position + len(sources)]) != sources:
                return None
            position += len(sources)
        tidy = (*(a for a, n in enumerate(old) if n == 1), *(a for sources, _ in blocks for a in sources))
        result = (*(a for a, n in enumerate(new) if n == 1), *(a for _, targets in blocks for a in targets))
        source = self.transposed(node.inputs[0], order if tidy[len(tidy) - len(stored) :] == (*stored,) else tidy, node)
        return g.reshaped(source, permuted(new, result), node), result


def _blocks(old: Sequence[int], new: Sequence[int]) -> list[tuple[list[int], list[int]]]:
    """The smallest runs of old and new axes that hold the same elements, leaving out axes of size 1."""
    sources, targets = ([axis for axis, size in enumerate(shape) if size != 1][::-1] for shape in (old, new))
    blocks = []
    while sources:
        block = [sources.pop()], [targets.pop()]
        taken, given = old[block[0][0]], new[block[1][0]]
        while taken != given:
            if taken < given:
                block[0].append(sources.pop())
                taken *= old[block[0][-1]]
            else:
                block[1].append(targets.pop())
                given *= new[block[1][-1]]
        blocks.append(block)
    return blocks


_Rule = Callable[[_Sinker, Node, Order], Moved]
_RULES_BY_READS: dict[str, _Rule] = {
    "axis": _Sinker.along_axis,
    "listed axes": _Sinker.reduce,
    "quantized element": _Sinker.quantize,
}
# These spell out their axes in ways of their own.
_OWN_RULES: dict[str, _Rule] = {
    "Slice": _Sinker.slice,
    "Pad": _Sinker.pad,
    "Resize": _Sinker.resize,
    "Reshape": _Sinker.reshape,
}

"""Finds attention around each Softmax, however it is scaled, masked and reshaped, and makes it one operator."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from pineon.compiler.rewriting.editor import Editor
from pineon.compiler.rewriting.ramps import Ramp, is_float32, ramp_of
from pineon.compiler.rewriting.transposes import Order, Transposer, inverse, order_of
from pineon.graph.nodes import Node
from pineon.records import NamedTuple
from pineon.shapes.dims import always_equal

_MOST_STEPS = 8  # between the product and the softmax


class _Mask(NamedTuple):
    tensor: str
    batch: tuple[int, ...]  # of the scores that it meets
    factor: float  # by which they are scaled afterwards
    fill: tuple[float, float] | None = None  # for a condition: the score where it holds and where not, or 0 to keep it


class _Scores(NamedTuple):
    product: Node
    scale: float
    masks: tuple[_Mask, ...]  # in order


class _Use(NamedTuple):
    product: Node
    is_transposed: bool  # it is V' P'
    hides_nan: bool


def fuse_attention(g: Editor) -> None:
    if not (g.has("Softmax") and g.has("MatMul")):
        return
    transposed = Transposer(g)
    for softmax in g.find("Softmax"):
        x, rank = softmax.inputs[0], len(g.shape(softmax.inputs[0]))
        if rank >= 2 and softmax.attributes.get("axis", -1) % rank == rank - 1 and is_float32(g, softmax):
            scores, use = next(_scores(g, x, 1.0, (), _MOST_STEPS), None), _use(g, softmax.outputs[0])
            if scores and use:
                _fuse(g, transposed, softmax, scores, use)
    g.sweep()


def read_heads_in_place(g: Editor) -> None:
    """The Transposes around attention become the order in which it walks."""
    for node in g.find("FusedAttention"):
        places = [*node.attributes.get("places", [(0, 1, 2)] * 4)]
        for n in range(3):
            if (source := g.producer(node.inputs[n], "Transpose")) and (order := order_of(g, source))[3] == 3:
                places[n] = tuple(order[place] for place in places[n])
                g.set_input(node, n, source.inputs[0])
        last = g.only_reader(node.outputs[0])
        if last and last.op == "Transpose" and (order := inverse(order_of(g, last)))[3] == 3:
            places[3] = tuple(order[place] for place in places[3])
        else:
            last = node
        g.replace(
            last, Node(node.op, node.inputs, last.outputs, node.attributes | {"places": tuple(places)}, node.name)
        )


def _keeps_matrices(g: Editor, node: Node) -> bool:
    return node.op == "Reshape" and always_equal(g.shape(node.inputs[0])[-2:], g.shape(node.outputs[0])[-2:])


def _scaling(g: Editor, node: Node | None) -> tuple[str, float] | None:
    step = ramp_of(g, node)
    return (step[0], step[1].scale) if step and step[1] == Ramp(step[1].scale) else None


def _is_bare_product(g: Editor, node: Node) -> bool:
    """Of two tensors, and not a layer with weights."""
    return node.op == "MatMul" and len(node.inputs) == 2 and not node.attributes and all(
        len(g.shape(name)) >= 2 + (name in g.constants) for name in node.inputs
    )  # fmt: skip


def _scores(g: Editor, name: str, factor: float, later: tuple[_Mask, ...], steps: int) -> Iterator[_Scores]:
    node, shape = g.producer(name), g.shape(name)
    if node is None or not steps or not g.only_reader(name):
        return
    if _is_bare_product(g, node):
        yield _Scores(node, factor, later)
    elif _keeps_matrices(g, node):
        yield from _scores(g, node.inputs[0], factor, later, steps - 1)
    elif scaling := _scaling(g, node):
        yield from _scores(g, scaling[0], factor * scaling[1], later, steps - 1)
    elif node.op in ("Add", "Where") and not node.attributes and len({*node.inputs}) == len(node.inputs):
        for own, other in ((-2, -1), (-1, -2)):
            mask = _Mask(node.inputs[other], shape[:-2], factor)
            if node.op == "Where":
                number = g.constants.get(mask.tensor)
                if number is None or number.size != 1 or not number.item():
                    continue
                fill = (0.0, number.item()) if own == -2 else (number.item(), 0.0)
                mask = mask._replace(tensor=node.inputs[0], fill=fill)
            if always_equal(g.shape(node.inputs[own]), shape):
                yield from _scores(g, node.inputs[own], factor, (mask, *later), steps - 1)


def _without_nan(g: Editor, weights: str) -> str:
    """The result of PyTorch's `where(isnan(weights), 0, weights)`, if that is all that reads them."""
    test, choice = sorted([*g.readers(weights), *[Node("", (), ())] * 2][:2], key=lambda node: node.op)
    if (test.op, choice.op) != ("IsNaN", "Where") or len(g.readers(weights)) > 2 or g.is_output(weights):
        return weights
    zero = g.constants.get(choice.inputs[1])
    is_zero = zero is not None and zero.size == 1 and zero.ndim <= 2 and zero.item() == 0
    fits = g.only_reader(test.outputs[0]) is choice and choice.inputs[::2] == [test.outputs[0], weights]
    return choice.outputs[0] if is_zero and fits else weights


def _use(g: Editor, weights: str) -> _Use | None:
    name = _without_nan(g, weights)
    hides_nan, is_transposed = name != weights, False
    while (node := g.only_reader(name)) and node.inputs.count(name) == 1:
        if _is_bare_product(g, node):
            return _Use(node, is_transposed, hides_nan) if node.inputs[is_transposed] == name else None
        if node.op == "Transpose" and order_of(g, node) == _swap(g, name):
            is_transposed = not is_transposed
        elif not _keeps_matrices(g, node):
            break
        name = node.outputs[0]
    return None


def _swap(g: Editor, name: str) -> Order:
    rank = len(g.shape(name))
    return *range(rank - 2), rank - 1, rank - 2


def _unscaled(g: Editor, name: str, before: Node) -> tuple[str, float]:
    """The same tensor but for a factor, which may lie behind some views."""
    views: list[Node] = []
    source, factor, kept = name, 1.0, 0
    while (node := g.producer(source)) and len(views) < _MOST_STEPS:
        if scaling := _scaling(g, node):
            name = source = scaling[0]
            factor, kept = factor * scaling[1], len(views)
        elif node.op in ("Reshape", "Transpose"):
            views.append(node)
            source = node.inputs[0]
        else:
            break
    for view in reversed(views[:kept]):
        name = g.add(view.op, [name, *view.inputs[1:]], view.attributes, before, g.types[view.outputs[0]])
    return name, factor


def _unrepeated(g: Editor, name: str) -> str:
    """Keys or values as they were before each head was copied for the queries that share it."""
    merged = g.producer(name, "Reshape")
    repeated = merged and g.producer(merged.inputs[0], "Expand")
    if not repeated or len(wide := g.shape(repeated.outputs[0])) != 5 or len(g.shape(name)) != 4:
        return name
    batch, groups, repeats, *matrix = wide
    is_repeat = always_equal(g.shape(repeated.inputs[0]), (batch, groups, 1, *matrix))
    if is_repeat and always_equal(g.shape(name), (batch, groups * repeats, *matrix)):
        return g.reshaped(repeated.inputs[0], (batch, groups, *matrix), merged)
    return name


def _mask_operand(g: Editor, mask: _Mask, keys: int, before: Node) -> str:
    def number(value: float) -> str:
        return g.constant(np.array(value, np.float32))

    name = mask.tensor
    if mask.fill:
        name = g.add("Where", [name, *(number(value * mask.factor) for value in mask.fill)], None, before)
    elif mask.factor != 1:
        name = g.add("Mul", [name, number(mask.factor)], None, before)
    if not always_equal(g.shape(name)[-1:], [keys]):
        name = g.add("Expand", [name, g.int_constant([keys])], None, before)
    return g.reshaped(name, (1,) * (4 - len(g.shape(name))) + g.shape(name), before)


def _fuse(g: Editor, transposed: Transposer, softmax: Node, scores: _Scores, use: _Use) -> None:
    q, k = scores.product.inputs
    v, y = use.product.inputs[not use.is_transposed], use.product.outputs[0]
    first, last = g.shape(scores.product.outputs[0])[:-2], g.shape(y)[:-2]
    batch = scores.masks[0].batch if scores.masks else first
    if len(batch) > 2 or not all(always_equal(mask.batch, batch) for mask in scores.masks):
        return
    if not all(g.types[name].size for name in (q, k, v)) or math.prod(last) != math.prod(first):
        return
    # The queries must have every head, since the operator takes the heads of the result from them.
    if not always_equal(g.shape(q)[:-2], first):
        return
    (q, q_factor), (k, k_factor) = _unscaled(g, q, softmax), _unscaled(g, k, softmax)
    k = transposed(k, _swap(g, k), softmax)
    v = transposed(v, _swap(g, v), softmax) if use.is_transposed else v
    operands: list[str] = []
    for name, own in ((q, first), (k, first), (v, last)):
        shape = g.shape(name)
        if not always_equal(own, batch):
            if not always_equal(shape[:-2], own):
                return  # it was broadcast along axes that are gone
            shape = *batch, *shape[-2:]
        name = g.reshaped(name, (1,) * (4 - len(shape)) + shape, softmax)
        operands.append(_unrepeated(g, name) if operands else name)
    operands += [_mask_operand(g, mask, g.shape(softmax.inputs[0])[-1], softmax) for mask in scores.masks]
    attributes = {
        "scale": scores.scale * q_factor * k_factor,
        "fills": tuple(bool(mask.fill) for mask in scores.masks),
        "undefined": "zeros" if use.hides_nan else "nan",
    }
    result = g.add("FusedAttention", operands, attributes, softmax)
    if use.is_transposed:
        result = transposed(result, (0, 1, 3, 2), softmax)
    g.forward(y, g.reshaped(result, g.shape(y), softmax))

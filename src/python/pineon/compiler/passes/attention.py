"""Finds attention around each Softmax, however it is scaled, masked and reshaped, and makes it one operator."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from pineon.compiler.rewriting import Editor, Fusions, Node, attribute, constant, op, tensor
from pineon.compiler.rewriting.patterns import match
from pineon.compiler.rewriting.ramps import is_float32, scaling_of
from pineon.compiler.rewriting.transposes import Order, Transposer, inverse, order_of
from pineon.records import NamedTuple
from pineon.shapes.dims import always_equal

_MOST_STEPS = 8  # between the product and the softmax
_WEIGHTS = tensor("weights")
_ZERO = constant("", lambda zero: zero.size == 1 and zero.ndim <= 2 and zero.item() == 0)
_WITHOUT_NAN = op("Where", op("IsNaN", _WEIGHTS), _ZERO, _WEIGHTS)  # as PyTorch exports it

_attention, read_heads_in_place = Fusions(), Fusions()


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
    if g.has("MatMul"):
        _attention(g, transposed=Transposer(g))


@_attention.on(op("Softmax", tensor("x"), ...))
def _around_softmax(g: Editor, softmax: Node, x: str, transposed: Transposer) -> None:
    rank = len(g.shape(x))
    if rank >= 2 and attribute(softmax, "axis") % rank == rank - 1 and is_float32(g, softmax):
        scores, use = next(_scores(g, x, 1.0, (), _MOST_STEPS), None), _use(g, softmax.outputs[0])
        if scores and use:
            _fuse(g, transposed, softmax, scores, use)


@read_heads_in_place.on(op("FusedAttention", ...))
def _without_transposes(g: Editor, attention: Node) -> None:
    """Those around it become the order in which it walks."""
    places, last = [*attribute(attention, "places")], attention
    for n in range(3):
        if (source := g.producer(attention.inputs[n], "Transpose")) and (order := order_of(g, source))[3] == 3:
            places[n] = tuple(order[place] for place in places[n])
            g.set_input(attention, n, source.inputs[0])
    reader = g.only_reader(attention.outputs[0])
    if reader and reader.op == "Transpose" and (order := inverse(order_of(g, reader)))[3] == 3:
        places[3], last = tuple(order[place] for place in places[3]), reader
    g.replace(last, attention.op, attention.inputs, attention.attributes | {"places": tuple(places)}, attention)


def _keeps_matrices(g: Editor, node: Node) -> bool:
    return node.op == "Reshape" and always_equal(g.shape(node.inputs[0])[-2:], g.shape(node.outputs[0])[-2:])


def _is_bare_product(g: Editor, node: Node) -> bool:
    """Of two tensors, and not a layer with weights."""
    if node.op != "MatMul" or len(node.inputs) != 2 or node.attributes:
        return False
    return all(len(g.shape(name)) >= (3 if name in g.constants else 2) for name in node.inputs)


def _scores(g: Editor, name: str, factor: float, later: tuple[_Mask, ...], steps: int) -> Iterator[_Scores]:
    node, shape = g.producer(name), g.shape(name)
    if node is None or not steps or not g.only_reader(name):
        return
    if _is_bare_product(g, node):
        yield _Scores(node, factor, later)
    elif _keeps_matrices(g, node):
        yield from _scores(g, node.inputs[0], factor, later, steps - 1)
    elif scaling := scaling_of(g, node):
        yield from _scores(g, scaling[0], factor * scaling[1], later, steps - 1)
    elif node.op in ("Add", "Where") and not node.attributes and len({*node.inputs}) == len(node.inputs):
        for own, mask in _masks(g, node, factor):
            if always_equal(g.shape(own), shape):
                yield from _scores(g, own, factor, (mask, *later), steps - 1)


def _masks(g: Editor, node: Node, factor: float) -> Iterator[tuple[str, _Mask]]:
    """Each input of an Add or a Where that may be the scores, with the mask that the others then are."""
    *_, first, second = node.inputs
    batch = g.shape(node.outputs[0])[:-2]
    for own, other in ((first, second), (second, first)):
        if node.op == "Add":
            yield own, _Mask(other, batch, factor)
        elif (number := g.constants.get(other)) is not None and number.size == 1 and number.item():
            fill = (0.0, number.item()) if own == first else (number.item(), 0.0)
            yield own, _Mask(node.inputs[0], batch, factor, fill)


def _without_nan(g: Editor, weights: str) -> str:
    """The weights with zeros for NaN, if they are read only in that form."""
    readers = g.readers(weights)
    for reader in readers if len(readers) == 2 and not g.is_output(weights) else ():
        if {"weights": weights} in match(_WITHOUT_NAN, g, reader):
            return reader.outputs[0]
    return weights


def _use(g: Editor, weights: str) -> _Use | None:
    name = _without_nan(g, weights)
    hides_nan, is_transposed = name != weights, False
    while (node := g.only_reader(name)) and node.inputs.count(name) == 1:
        if _is_bare_product(g, node):
            is_in_place = node.inputs[1 if is_transposed else 0] == name
            return _Use(node, is_transposed, hides_nan) if is_in_place else None
        if node.op == "Transpose" and order_of(g, node) == _swap(g, name):
            is_transposed = not is_transposed
        elif not _keeps_matrices(g, node):
            break
        name = node.outputs[0]
    return None


def _swap(g: Editor, name: str) -> Order:
    rank = len(g.shape(name))
    return *range(rank - 2), rank - 1, rank - 2


def _unscaled(g: Editor, name: str, origin: Node) -> tuple[str, float]:
    """The same tensor but for a factor, which may lie behind some views."""
    views: list[Node] = []
    source, factor, kept = name, 1.0, 0
    while (node := g.producer(source)) and len(views) < _MOST_STEPS:
        if scaling := scaling_of(g, node):
            name = source = scaling[0]
            factor, kept = factor * scaling[1], len(views)
        elif node.op in ("Reshape", "Transpose"):
            views.append(node)
            source = node.inputs[0]
        else:
            break
    for view in reversed(views[:kept]):
        name = g.add(view.op, [name, *view.inputs[1:]], view.attributes, origin, g.types[view.outputs[0]])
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


def _mask_operand(g: Editor, mask: _Mask, keys: int, origin: Node) -> str:
    def number(value: float) -> str:
        return g.constant(np.array(value, np.float32))

    name = mask.tensor
    if mask.fill:
        name = g.add("Where", [name, *(number(value * mask.factor) for value in mask.fill)], None, origin)
    elif mask.factor != 1:
        name = g.add("Mul", [name, number(mask.factor)], None, origin)
    if not always_equal(g.shape(name)[-1:], [keys]):
        name = g.add("Expand", [name, g.int_constant([keys])], None, origin)
    return g.reshaped(name, (1,) * (4 - len(g.shape(name))) + g.shape(name), origin)


def _fuse(g: Editor, transposed: Transposer, softmax: Node, scores: _Scores, use: _Use) -> None:
    q, k = scores.product.inputs
    v, y = use.product.inputs[0 if use.is_transposed else 1], use.product.outputs[0]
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

"""Puts together what exporters spell as many nodes. It needs no shapes, so it comes first and spares tracing them."""

from __future__ import annotations

import collections
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from pineon.graph.nodes import Node
from pineon.graph.patterns import Match, Pattern, matches
from pineon.native.base import Array

Stored = Mapping[str, Array]  # the variables of a match that are constants

_CENTRED = "Sub", "x", ("ReduceMean", "x", "axes")
_SQUARES = ("Pow", _CENTRED, "two"), ("Mul", _CENTRED, _CENTRED)
_PRODUCT = "Mul", ("Cast", ("MatMulInteger", "x", "w", "x_zero", "w_zero")), ("Mul", "x_scale", "w_scale")


def _norm_of(square: Pattern) -> Pattern:
    deviation = "Sqrt", ("Add", ("ReduceMean", square, "same_axes"), "epsilon")
    return "Add", ("Mul", ("Div", _CENTRED, deviation), "scale"), "bias"


def _are_floats(stored: Stored, *names: str) -> bool:
    return all(name in stored and stored[name].dtype == np.float32 and stored[name].ndim <= 1 for name in names)


def _is(stored: Stored, name: str, number: int) -> bool:
    return name in stored and stored[name].shape in ((), (1,)) and stored[name].item() == number


def _layer_norm(match: Match, stored: Stored, _producers: Mapping[str, Node]) -> Node | None:
    if (
        _is(stored, "axes", -1)
        and _is(stored, "same_axes", -1)
        and ("two" not in match.tensors or _is(stored, "two", 2))
        and all(node.attributes.get("keepdims", 1) for node in match.nodes.values())
        and _are_floats(stored, "epsilon", "scale", "bias")
        and stored["scale"].size == stored["bias"].size > stored["epsilon"].size == 1
    ):
        inputs = [match.tensors[name] for name in ("x", "scale", "bias")]
        return Node("SpelledLayerNorm", inputs, (), {"epsilon": stored["epsilon"].item()})
    return None


def _dynamic_product(match: Match, stored: Stored, producers: Mapping[str, Node]) -> Node | None:
    names = match.tensors
    quantizer = producers.get(names["x"])
    if (
        quantizer is not None
        and quantizer.op == "DynamicQuantizeLinear"
        and quantizer.outputs == [names[name] for name in ("x", "x_scale", "x_zero")]
        and match.nodes[_PRODUCT[1]].attributes["to"] == np.float32
        and _are_floats(stored, "w_scale", *{"bias"} & names.keys())
    ):
        order = "x", "w", "x_scale", "w_scale", "x_zero", "w_zero", "bias"
        return Node("MatMulIntegerToFloat", [names.get(name, "") for name in order], ())
    return None


# Each with an operator that a graph must have for it to be worth the search.
_IDIOMS: list[tuple[str, Pattern, Callable[[Match, Stored, Mapping[str, Node]], Node | None]]] = [
    *(("Sqrt", _norm_of(square), _layer_norm) for square in _SQUARES),
    ("MatMulInteger", ("Add", _PRODUCT, "bias"), _dynamic_product),
    ("MatMulInteger", _PRODUCT, _dynamic_product),
]


def with_idioms(nodes: Sequence[Node], outputs: Sequence[str], constants: Mapping[str, Array]) -> list[Node]:
    """The nodes are in order, and stay so."""
    ops = {node.op for node in nodes}
    idioms = [(pattern, rewrite) for op, pattern, rewrite in _IDIOMS if op in ops]
    producers = {name: node for node in nodes for name in node.outputs if name}
    reads = collections.Counter([*outputs, *(name for node in nodes for name in node.inputs)])
    absorbed: set[Node] = set()

    def rewritten(last: Node) -> Node:
        for pattern, rewrite in idioms:
            for match in matches(pattern, last.outputs[0], producers, Match({}, {})):
                inner = {*match.nodes.values()} - {last}
                inside = [name for node in (last, *inner) for name in node.inputs]
                private = all(
                    reads[y] == inside.count(y) and y not in match.tensors.values() for n in inner for y in n.outputs
                )
                stored = {variable: constants[name] for variable, name in match.tensors.items() if name in constants}
                if private and (new := rewrite(match, stored, producers)):
                    absorbed.update(inner)
                    return Node(new.op, new.inputs, last.outputs, new.attributes, last.name)
        return last

    return [rewritten(node) for node in reversed(nodes) if node not in absorbed][::-1]

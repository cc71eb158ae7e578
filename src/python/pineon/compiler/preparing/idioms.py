"""Puts together what exporters spell as many nodes. It needs no shapes, so it comes first and spares tracing them."""

from __future__ import annotations

import collections
import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from pineon.compiler.rewriting.patterns import Match, Pattern, either, matches
from pineon.graph.nodes import Node
from pineon.native.base import Array
from pineon.native.products import DEEPEST_DYNAMIC

Stored = Mapping[str, Array]  # the variables of a match that are constants

Producers = Mapping[str, Node]


def _square(x: Pattern) -> Pattern:
    return either(("Pow", x, "two"), ("Mul", x, x))


def _norms(x: Pattern, square: Pattern, *, moves_mean: Pattern = "") -> Pattern:
    variance = "Add", ("ReduceMean", square, "axes"), "epsilon"
    root = "Sqrt", variance
    inverse = either(("Rsqrt", variance), ("Reciprocal", root), ("Div", "one", root), ("Pow", variance, "minus_half"))
    plain = either(("Div", x, root), ("Mul", x, inverse))
    gain = either(("Mul", inverse, "scale"), inverse)
    scaled = either(("Mul", plain, "scale"), plain)
    like_keras = [("Add", ("Mul", "x", gain), ("Sub", "bias", ("Mul", moves_mean, gain)))] if moves_mean else []
    return either(("Add", scaled, "bias"), scaled, *like_keras)


_MEAN = "ReduceMean", "x", "mean_axes"
_CENTRED = "Sub", "x", _MEAN
_LAYER_NORM = _norms(_CENTRED, either(_square(_CENTRED), ("SquaredDifference", "x", _MEAN)), moves_mean=_MEAN)
_RMS_NORM = _norms("x", _square("x"))

_CUBE = either(("Pow", "x", "three"), ("Mul", "x", _square("x")))
_GELU_GATE = "Add", ("Tanh", ("Mul", ("Add", "x", ("Mul", _CUBE, "curve")), "slope")), "one"
_GELU = either(
    ("Mul", ("Mul", "x", "half"), _GELU_GATE), ("Mul", "x", ("Mul", _GELU_GATE, "half")),
    ("Mul", ("Mul", "x", _GELU_GATE), "half"),
)  # fmt: skip

_SUMS = "Cast", ("MatMulInteger", "x", "w", "x_zero", "w_zero")
_PRODUCT = "Mul", _SUMS, ("Mul", "x_scale", "w_scale")
_DYNAMIC_PRODUCT = either(
    ("Add", _PRODUCT, "bias"), _PRODUCT,
    ("MatMulIntegerToFloat", "x", "w", "x_scale", "w_scale", "x_zero", "w_zero", "bias"),
    ("DynamicQuantizeMatMul", "real", "w", "w_scale", "w_zero", "bias"),
)  # fmt: skip

# The variables that stand for one number each.
_NUMBERS = {
    "minus_half": -0.5, "half": 0.5, "one": 1, "two": 2, "three": 3, "curve": 0.044715, "slope": math.sqrt(2 / math.pi),
}  # fmt: skip


def _holds_its_numbers(match: Match, stored: Stored) -> bool:
    return all(
        name in stored and not stored[name].ndim > 1 and stored[name].size == 1
        and math.isclose(stored[name].item(), _NUMBERS[name], rel_tol=1e-6)
        for name in _NUMBERS.keys() & match.tensors.keys()
    )  # fmt: skip


def _are_floats(match: Match, stored: Stored, *names: str) -> bool:
    """Those that the match has."""
    given = [name for name in names if match.tensors.get(name)]
    return all(name in stored and stored[name].dtype == np.float32 and stored[name].ndim <= 1 for name in given)


def _norm(match: Match, stored: Stored, _producers: Producers) -> Node | None:
    centre = "mean_axes" in match.tensors
    axes, mean_axes = (stored.get(name) for name in ("axes", "mean_axes" if centre else "axes"))
    if (
        axes is not None
        and mean_axes is not None
        and 0 < axes.size <= 8
        and np.array_equal(axes, mean_axes)
        and all(node.attributes.get("keepdims", 1) for node in match.nodes.values())
        and _are_floats(match, stored, "epsilon", "scale", "bias")
        and stored["epsilon"].size == 1
    ):
        inputs = [match.tensors.get(name, "") for name in ("x", "axes", "scale", "bias")]
        return Node("SpelledNorm", inputs, (), {"epsilon": stored["epsilon"].item(), "centre": centre})
    return None


def _gelu(match: Match, stored: Stored, _producers: Producers) -> Node | None:
    is_plain = all(stored[name].ndim == 0 for name in _NUMBERS.keys() & stored.keys())
    return Node("Gelu", [match.tensors["x"]], (), {"approximate": "tanh"}) if is_plain else None


def _tanh_gate(match: Match, _stored: Stored, _producers: Producers) -> Node:
    return Node("TanhGate", [match.tensors["x"], match.tensors["gate"]], ())


def _dynamic_product(match: Match, stored: Stored, producers: Producers) -> Node | None:
    names, w = match.tensors, stored.get("w")
    real, quantizer = names.get("real"), producers.get(names.get("x", ""))
    if quantizer and quantizer.op == "DynamicQuantizeLinear":
        real = (
            quantizer.inputs[0] if quantizer.outputs == [names[name] for name in ("x", "x_scale", "x_zero")] else None
        )
    if not real or w is None or w.ndim != 2 or w.dtype not in (np.int8, np.uint8):
        return None
    parameters = [name for name in ("w_scale", "w_zero", "bias") if names.get(name)]
    if (
        w.size
        and len(w) <= DEEPEST_DYNAMIC
        and (_SUMS not in match.nodes or match.nodes[_SUMS].attributes["to"] == np.float32)
        and all(name in stored and stored[name].shape in ((), (1,), w.shape[1:]) for name in parameters)
        and _are_floats(match, stored, "w_scale", "bias")
        and stored.get("w_zero", w).dtype == w.dtype
    ):
        inputs = [real, *(names.get(name, "") for name in ("w", "w_scale", "w_zero", "bias"))]
        return Node("DynamicProduct", inputs, (), {"by_row": False})
    return None


# Each with the operators of which a graph must have one for it to be worth the search.
_IDIOMS: list[tuple[set[str], Pattern, Callable[[Match, Stored, Producers], Node | None]]] = [
    ({"ReduceMean"}, either(_LAYER_NORM, _RMS_NORM), _norm),
    ({"Tanh"}, _GELU, _gelu),
    ({"Tanh"}, ("Mul", ("Tanh", "x"), ("Sigmoid", "gate")), _tanh_gate),
    ({"MatMulInteger", "MatMulIntegerToFloat", "DynamicQuantizeMatMul"}, _DYNAMIC_PRODUCT, _dynamic_product),
]
_LAST_OPS = {"Add", "Mul", "Div", "MatMulIntegerToFloat", "DynamicQuantizeMatMul"}


def with_idioms(nodes: Sequence[Node], outputs: Sequence[str], constants: Mapping[str, Array]) -> list[Node]:
    """The nodes are in order, and stay so."""
    ops = {node.op for node in nodes}
    if "Atan" in ops:
        from pineon.compiler.preparing.phases import with_true_phases

        nodes = with_true_phases(nodes, constants)
    idioms = [(pattern, rewrite) for signs, pattern, rewrite in _IDIOMS if signs & ops]
    if not idioms:
        return [*nodes]
    producers = {name: node for node in nodes for name in node.outputs if name}
    reads = collections.Counter([*outputs, *(name for node in nodes for name in node.inputs)])
    absorbed: set[Node] = set()

    def rewritten(last: Node) -> Node:
        for pattern, rewrite in idioms if last.op in _LAST_OPS else ():
            for match in matches(pattern, last.outputs[0], producers, Match({}, {})):
                inner = {*match.nodes.values()} - {last}
                inside = [name for node in (last, *inner) for name in node.inputs]
                private = all(
                    reads[y] == inside.count(y) and y not in match.tensors.values() for n in inner for y in n.outputs
                )
                stored = {variable: constants[name] for variable, name in match.tensors.items() if name in constants}
                if private and _holds_its_numbers(match, stored) and (new := rewrite(match, stored, producers)):
                    absorbed.update(inner)
                    return Node(new.op, new.inputs, last.outputs, new.attributes, last.name)
        return last

    return [rewritten(node) for node in reversed(nodes) if node not in absorbed][::-1]

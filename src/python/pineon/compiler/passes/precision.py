"""`precision="fp16"`: the layers with weights, and what lies between them, store and compute in float16.

What comes before the first layer or after the last stays float32. That is where models normalise pixels, decode boxes
and take the softmax of their scores; it is little of the work, and needs the range and the digits.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from pineon.compiler.rewriting import BIAS, Editor, Fusions, Node, op, tensor, traits
from pineon.compiler.rewriting.growth import out_of_half_range
from pineon.native.types import FLOAT16, FLOAT32, Array, TensorType
from pineon.weights.weight import fact

_SMALLEST, _LARGEST = float(np.finfo(np.float16).tiny), float(np.finfo(np.float16).max)

_round_trips = Fusions()


def use_half_precision(g: Editor) -> None:
    nodes, narrower = g.nodes, _Narrower(g)
    up_to_layers = _leading_to([node for node in nodes if _is_layer(node)], nodes)
    exact = _needing_float32(g, nodes)
    for node in nodes:
        if narrower.follow_cast(node) or node in exact:
            continue
        if _is_layer(node) or (node in up_to_layers and not narrower.widened.isdisjoint(node.inputs)):
            narrower.narrow(node)
    g.sweep()
    _round_trips(g)


@_round_trips.on(op("Cast", op("Reshape", op("Cast", tensor("x"), ..., to=FLOAT32).shared(), ...).named("view"), ...))
def _round_trip(g: Editor, last: Node, x: str, view: Node) -> None:
    """Widening is exact, so a view between that and narrowing again is one of the halves themselves."""
    y = last.outputs[0]
    if g.types[x].dtype == g.types[y].dtype == FLOAT16:
        g.forward(y, g.add("Reshape", [x, *view.inputs[1:]], view.attributes, view, g.types[y]))


def _is_layer(node: Node) -> bool:
    return traits(node).layer == "float"


def _leading_to(ends: Sequence[Node], nodes: Sequence[Node]) -> set[Node]:
    """The `ends`, and all the nodes that they depend on."""
    found, read = {*ends}, set[str]()
    for node in reversed(nodes):
        if node in found or not read.isdisjoint(node.outputs):
            found.add(node)
            read.update(filter(None, node.inputs))
    return found


def _needing_float32(g: Editor, nodes: Sequence[Node]) -> set[Node]:
    too_wide = out_of_half_range(g, nodes)
    exact = {node for node in nodes if not too_wide.isdisjoint(node.inputs + node.outputs)}
    # A divisor's epsilon is too small for float16.
    exact |= {node for node in nodes if node.op == "Div" and node.inputs[1] not in g.constants}
    # Up to its first upsampling a signal sets the phase of a waveform. No number in the graph shows that: see fp16.md.
    upsamplings = [node for node in nodes if node.op == "ConvTranspose" and len(g.shape(node.inputs[0])) == 3]
    return exact | _leading_to(upsamplings[:1], nodes)


def _largest(array: Array) -> float:
    return float(max(array.max(), -array.min()))


def _fits(g: Editor, node: Node, position: int) -> bool:
    array = g.constants.get(node.inputs[position])
    if array is None or array.dtype != FLOAT32 or not array.size:
        return True
    largest = fact(_largest, array)
    return bool(largest <= _LARGEST and (not 0 < largest < _SMALLEST or (_is_layer(node) and position == BIAS)))


class _Narrower:
    """Puts a node between casts. The cast back to float32 goes once the nodes that read it are narrowed too."""

    def __init__(self, g: Editor) -> None:
        self._g = g
        self._halves: dict[str, str] = {}  # for a float32 tensor, the float16 one with its values
        self.widened: set[str] = set()  # the float32 tensors that are only copies of those

    def follow_cast(self, node: Node) -> bool:
        """Whether it is one of the file's own casts between the two dtypes, which serve as ours do."""
        g, x, y = self._g, node.input(0), node.outputs[0]
        if node.op == "Cast" and (g.types[x].dtype, g.types[y].dtype) == (FLOAT16, FLOAT32):
            self._note_copy(y, x)
        elif node.op == "Cast" and x in self.widened and g.types[y].dtype == FLOAT16:
            g.forward(y, self._halves[x])
        else:
            return False
        return True

    def narrow(self, node: Node) -> None:
        g, allowed = self._g, traits(node).half
        floats = {n: name for n, name in enumerate(node.inputs) if name and g.types[name].dtype == FLOAT32}
        narrowed = {n: name for n, name in floats.items() if n in allowed}
        if not narrowed or not all(_fits(g, node, position) for position in floats):
            return
        if not _is_layer(node) and self.widened.isdisjoint(narrowed.values()):
            return
        inputs = [self._half_of(name, node) if n in narrowed else name for n, name in enumerate(node.inputs)]
        outputs = [name and g.fresh() for name in node.outputs]
        g.insert(Node(node.op, inputs, outputs, node.attributes, node.name))
        for old, new in zip(node.outputs, outputs, strict=True):
            if old:
                g.forward(old, new if g.types[new].dtype == g.types[old].dtype else self._copy(new, old, node))

    def _half_of(self, name: str, reader: Node) -> str:
        g = self._g
        if name in g.constants:
            return g.constant(g.constants[name].astype(FLOAT16))
        if name not in self._halves or not (name in self.widened or g.producer(self._halves[name])):
            self._halves[name] = g.add("Cast", [name], {"to": FLOAT16}, reader, TensorType(g.shape(name), FLOAT16))
        return self._halves[name]

    def _copy(self, half: str, like: str, origin: Node) -> str:
        wide = self._g.add("Cast", [half], {"to": FLOAT32}, origin, self._g.types[like])
        self._note_copy(wide, half)
        return wide

    def _note_copy(self, wide: str, half: str) -> None:
        self._halves[wide] = half
        self.widened.add(wide)

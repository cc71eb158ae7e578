"""Finds a graph's `Ends`. The nodes that no output needs are unchecked, so every walk is bounded and trusts no node."""

from __future__ import annotations

import math

import numpy as np

from pineon.definitions.absorbing import UNBOUNDED
from pineon.definitions.registry import traits, traits_of
from pineon.graph.ends import LAYER, Ending, Ends, Interval, Start
from pineon.graph.nodes import Graph, Node
from pineon.native.base import Array

_MOST_PICTURES, _MOST_OUTPUTS, _DEEPEST, _LONGEST_TAIL = 2, 16, 32, 512
_SMALL_CONSTANT = 4  # numbers, such as one for each channel
_LEAST_FILTERS, _LEAST_TAPS, _LARGEST_STEM = 8, 27, 1 << 16


def ends_of(graph: Graph) -> Ends:
    walker = _Walker(graph)
    pictures = [spec.name for spec in graph.inputs if _may_be_a_picture(spec.shape)][:_MOST_PICTURES]
    starts = [walker.start(spec.name) if spec.name in pictures else Start() for spec in graph.inputs]
    endings = [walker.ending(spec.name) if n < _MOST_OUTPUTS else Ending() for n, spec in enumerate(graph.outputs)]
    return Ends(tuple(starts), tuple(endings))


def _may_be_a_picture(shape: tuple[int | None, ...] | None) -> bool:
    return shape is not None and len(shape) == 4 and (shape[1] in (None, 1, 3) or shape[3] in (1, 3))


def _keeps_the_picture(node: Node) -> bool:
    """Every value is still there, though it may be in another place or dtype, or at another resolution."""
    own = traits(node)
    return own.keeps in ("all", "copies") or own.reads == "quantized element" or node.op in ("Cast", "Resize")


def _only_moves(node: Node) -> bool:
    return _keeps_the_picture(node) or traits(node).keeps == "some"


class _Walker:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._makers = {name: node for node in graph.nodes for name in node.outputs if name}
        self._bounds: dict[str, Interval] = {}

    def start(self, name: str) -> Start:
        start = Start(has_uneven_strides=any(map(_has_uneven_strides, self._graph.nodes)))
        for _ in range(_DEEPEST):
            readers = self._readers(name)
            if len(readers) != 1:
                start = start._replace(is_reused=bool(readers))
                break
            (node,) = readers
            if node.op == "QuantizeLinear" and start[:3] == Start()[:3]:
                start = start._replace(steps=self._steps(node))
            if scaling := self._scaling(node, name):
                gain, offset = scaling
                start = start._replace(gain=start.gain * gain, offset=start.offset * gain + offset)
            elif not _keeps_the_picture(node) or node.input(0) != name:
                break
            name = node.outputs[0]
        channels, norm = self._first_filters()
        return start._replace(filter_channels=channels, filter_norm=norm)

    def ending(self, name: str) -> Ending:
        return Ending(self._parts(name), self._tail(name), self._bounds_of(name, 0))

    def _readers(self, name: str) -> list[Node]:
        return [node for node in self._graph.nodes if name in node.inputs and node.outputs and node.op != "Shape"]

    def _numbers(self, name: str, depth: int = 0) -> Array | None:
        """A small constant's real values."""
        if (array := self._graph.constants.get(name)) is not None:
            is_small = 0 < array.size <= _SMALL_CONSTANT and array.dtype.kind in "fiu"
            return array.ravel().astype(np.float64) if is_small and np.isfinite(array).all() else None
        node = self._makers.get(name)
        if node is None or not _keeps_the_picture(node) or node.op == "QuantizeLinear" or depth > _DEEPEST:
            return None
        numbers = self._numbers(node.input(0), depth + 1)
        if numbers is None or node.op != "DequantizeLinear":
            return numbers
        steps = self._steps(node)
        return None if steps is None else (numbers - steps[1]) * steps[0]

    def _steps(self, node: Node) -> tuple[float, int, str] | None:
        scale, zero = (self._graph.constants.get(node.input(n)) for n in (1, 2))
        zero = zero if node.input(2) else np.zeros((), np.uint8)
        if scale is None or zero is None or scale.size != 1 or zero.size != 1 or zero.dtype.kind not in "iu":
            return None
        return float(scale.item()), int(zero.item()), zero.dtype.name

    def _scaling(self, node: Node, name: str) -> tuple[float, float] | None:
        """The gain and the offset of arithmetic with a constant."""
        is_first = node.input(0) == name
        if not traits(node).arithmetic or not (is_first or traits(node).commutes):
            return None
        if (numbers := self._numbers(node.input(1 if is_first else 0))) is None:
            return None
        number = sum(numbers.tolist()) / len(numbers)
        if node.op in ("Add", "Sub"):
            return 1.0, number if node.op == "Add" else -number
        return (number if node.op == "Mul" else 1 / number, 0.0) if number else None

    def _first_filters(self) -> tuple[int, float]:
        """Their channels and median length, if they are a stem's and its normalisation is folded into them."""
        node = next((node for node in self._graph.nodes if node.op == "Conv" and node.outputs), None)
        weights = self._graph.constants.get(node.input(1)) if node else None
        if node is None or weights is None or weights.ndim != 4 or weights.dtype.kind != "f":
            return 0, 0.0
        if len(weights) < _LEAST_FILTERS or weights[0].size < _LEAST_TAPS or weights.size > _LARGEST_STEM:
            return 0, 0.0
        if any(reader.op.endswith("Normalization") for reader in self._readers(node.outputs[0])):
            return 0, 0.0
        with np.errstate(all="ignore"):
            squares = np.square(weights.reshape(len(weights), -1), dtype=np.float64).sum(axis=1)
        channels = weights.shape[3 if node.attributes.get("layout") == "NHWC" else 1]
        return channels, math.sqrt(sorted(squares.tolist())[len(squares) // 2])

    def _source(self, name: str) -> tuple[Node | None, str]:
        """The last node that did more than move a tensor's values, and which of its outputs they were."""
        node = self._makers.get(name)
        for _ in range(_DEEPEST):
            if node is None or not _only_moves(node):
                break
            name = node.input(0)
            node = self._makers.get(name)
        return node, name

    def _is_layer(self, node: Node) -> bool:
        if node.op in ("Add", "BatchNormalization") and self._source(node.input(1))[1] in self._graph.constants:
            return bool(traits_of(self._operator(node.input(0))).layer)
        return bool(traits(node).layer)

    def _operator(self, name: str) -> str:
        node, _ = self._source(name)
        return node.op if node else ""

    def _parts(self, name: str) -> tuple[str, ...]:
        parts: list[str] = []
        pending = [name]
        for _ in range(_LONGEST_TAIL):
            if not pending:
                break
            node, name = self._source(pending.pop())
            if node and node.op == "Concat":
                pending += node.inputs[:_DEEPEST][::-1]
                continue
            part = "" if node is None else LAYER if self._is_layer(node) else node.op
            if node and (position := node.outputs.index(name)):
                part = f"{part}:{position}"
            if parts[-1:] != [part]:
                parts.append(part)
        return tuple(parts)

    def _tail(self, name: str) -> tuple[str, ...]:
        operators, pending, seen = set[str](), [name], {name}
        while pending and len(seen) < _LONGEST_TAIL:
            node = self._makers.get(pending.pop())
            if node is None or node.op == "Shape":
                continue
            operators.add(node.op)
            if not traits(node).layer:
                pending += [each for each in node.inputs if each not in seen]
                seen.update(node.inputs)
        return tuple(sorted(operators))

    def _bounds_of(self, name: str, depth: int) -> Interval:
        if name not in self._bounds:
            node = self._makers.get(name)
            low, high = self._bounds_after(node, depth + 1) if node and depth < _DEEPEST else UNBOUNDED
            self._bounds[name] = (low, high) if low <= high else UNBOUNDED  # NaN too
        return self._bounds[name]

    def _operand(self, name: str, depth: int) -> Interval:
        numbers = self._numbers(name)
        return self._bounds_of(name, depth) if numbers is None else (float(numbers.min()), float(numbers.max()))

    def _bounds_after(self, node: Node, depth: int) -> Interval:
        if traits(node).bounds != UNBOUNDED:
            return traits(node).bounds
        if _only_moves(node) or traits(node).keeps in ("extremes", "range"):
            return self._bounds_of(node.input(0), depth)
        if node.op == "Concat" and node.inputs:
            lows, highs = zip(*(self._bounds_of(name, depth) for name in node.inputs), strict=True)
            return min(lows), max(highs)
        if node.op in ("Relu", "Clip"):
            least = self._operand(node.input(1), depth)[0] if node.op == "Clip" else 0.0
            most = self._operand(node.input(2), depth)[1]
            low, high = (min(max(end, least), most) for end in self._bounds_of(node.input(0), depth))
            return low, high
        if node.op == "Div" and [*map(self._operator, node.inputs)] == ["Exp", "ReduceSum"]:
            return traits_of("Softmax").bounds
        if (traits(node).arithmetic or node.op in ("Max", "Min")) and len(node.inputs) == 2:
            return _combined(node.op, *(self._operand(name, depth) for name in node.inputs))
        return UNBOUNDED


def _has_uneven_strides(node: Node) -> bool:
    strides = node.attributes.get("strides") if node.op == "Conv" else None
    return isinstance(strides, tuple | list) and len(strides) == 2 and strides[0] != strides[1]


def _combined(op: str, a: Interval, b: Interval) -> Interval:
    if op in ("Max", "Min"):
        pick = max if op == "Max" else min
        return pick(a[0], b[0]), pick(a[1], b[1])
    if op in ("Add", "Sub"):
        return (a[0] + b[0], a[1] + b[1]) if op == "Add" else (a[0] - b[1], a[1] - b[0])
    if op == "Div":
        if b[0] <= 0 <= b[1]:
            return UNBOUNDED
        b = 1 / b[1], 1 / b[0]
    products = [x * y if x and y else 0.0 for x in a for y in b]
    return min(products), max(products)

"""Rewrites a graph for an input that slides, so that it computes only what the last call did not.

A tensor that slides is a head, a middle that repeats, and a tail. Heads and tails are computed from slices. Of a
middle, only as much is kept from call to call as the heads and tails after it read.
"""

from __future__ import annotations

import collections
import itertools
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from pineon.compiler.passes import optimize
from pineon.compiler.preparing.validation import checked_work
from pineon.compiler.rewriting import Editor, Node, UntypedEditor
from pineon.compiler.rewriting.windows import resolved_padding, set_padding
from pineon.compiler.streams.slides import Reaches, Slide, slide_through
from pineon.compiler.tracing import trace
from pineon.compiler.work import Port, Work
from pineon.definitions.tensor import Tensor
from pineon.graph.budget import Budget
from pineon.graph.limits import Bounds
from pineon.graph.nodes import Graph
from pineon.graph.specs import TensorSpec
from pineon.native.base import TensorType
from pineon.store.store import Store

_MOST_COMPUTED = 0.8  # past this share of the work, the copies cost more than is saved

Span = tuple[int, int]


def sliding_works(
    work: Work, inputs: Mapping[str, TensorType], moving: str, axis: int, shift: int, limits: Bounds, store: Store
) -> list[Work]:
    """The works for a start and for a step, or none if too little would be saved."""
    work = work._replace(inputs={name: Port(type.shape) for name, type in inputs.items()}, declared={})
    g, results, calls, rest = trace(work, {name: Tensor(type) for name, type in inputs.items()}, Budget(limits), store)
    if calls or rest or not all(type.size for type in inputs.values()):
        return []
    optimize(g, half=False)
    streaming = Streaming(g, [*inputs], results, moving, Slide(axis, shift, 0, inputs[moving].shape[axis] - shift))
    if not streaming.kept or streaming.share_computed() > _MOST_COMPUTED:
        return []
    carries = [*streaming.kept.items()]
    return [checked_work(graph, limits)._replace(carries=carries) for graph in (streaming.start(), streaming.step())]


class Streaming:
    """`start` computes everything, and `step` what is new. Both give the `kept` tensors, which `step` also takes."""

    def __init__(self, g: Editor, inputs: Sequence[str], results: Sequence[str], moving: str, slide: Slide) -> None:
        self._g, self._inputs, self._results, self._nodes = g, inputs, results, g.nodes
        self._slides = {moving: slide}
        self._reaches: dict[Node, Reaches] = {}
        for node in self._nodes:
            if found := slide_through(g, node, self._slides):
                self._slides[node.outputs[0]], self._reaches[node] = found
        self._pieces: dict[Node, list[Span]] = {}
        self._kept_from: dict[str, int] = {}
        self._find_what_is_read()
        self.kept = {f"\0next {name}": f"\0kept {name}" for name in self._kept_from}  # outputs, and their inputs

    def share_computed(self) -> float:
        """Roughly, by the weights that each output meets."""
        whole = new = 0.0
        for node in self._nodes:
            y, weights = next(filter(None, node.outputs)), self._g.constants.get(node.input(1))
            shape = self._g.shape(y) or (1,)
            work = self._g.types[y].size * (1 if weights is None else 1 + weights.size / max(1, shape[-1]))
            computed = sum(stop - start for start, stop in self._pieces.get(node, ()))
            whole, new = whole + work, new + work * (computed / self._length(y) if node in self._reaches else 1)
        return new / whole if whole else 1.0

    def start(self) -> Graph:
        writer = _Writer(self._g, self._inputs)
        for node in self._nodes:
            writer.copy(node, map(writer.inner, node.inputs))
        for name in self._kept_from:
            writer.hold(name, 0, self._length(name), writer.inner(name))
        return self._finished(writer, [])

    def step(self) -> Graph:
        g, writer, kept = self._g, _Writer(self._g, self._inputs), []
        for name in self._slides.keys() & self._inputs:
            writer.hold(name, 0, self._length(name), name)
        for node in self._nodes:
            if node not in self._reaches:
                writer.copy(node, [self._whole(writer, name) for name in node.inputs])
                continue
            y, slide = node.outputs[0], self._slides[node.outputs[0]]
            for start, stop in self._pieces[node]:
                writer.hold(y, start, stop, self._compute(writer, node, start, stop))
            if y in self._kept_from:
                shape = [*g.shape(y)]
                shape[slide.axis] = slide.stop - self._kept_from[y]
                kept.append(TensorSpec(f"\0kept {y}", tuple(shape), g.types[y].dtype))
                writer.hold(y, self._kept_from[y], slide.stop, kept[-1].name)
        return self._finished(writer, kept)

    def _length(self, name: str) -> int:
        return self._g.shape(name)[self._slides[name].axis]

    def _find_what_is_read(self) -> None:
        read: dict[str, list[Span]] = collections.defaultdict(list)

        def read_whole(names: Sequence[str]) -> None:
            for name in self._slides.keys() & names:
                read[name].append((0, self._length(name)))

        read_whole(self._g.outputs)
        for node in reversed(self._nodes):
            if node not in self._reaches:
                read_whole(node.inputs)
                continue
            y, slide = node.outputs[0], self._slides[node.outputs[0]]
            if repeated := [start for start, stop in read[y] if start < slide.stop and stop > slide.start]:
                self._kept_from[y] = max(slide.start, min(repeated))
            pieces = self._pieces[node] = []
            if any(start < slide.start for start, _ in read[y]):
                pieces.append((0, slide.start))
            if repeated or any(stop > slide.stop for _, stop in read[y]):
                pieces.append((slide.stop, self._length(y)))
            for position, reach in self._reaches[node].items():
                x = node.inputs[position]
                spans = (reach.of(*piece) for piece in pieces)
                read[x] += [(max(start, 0), min(stop, self._length(x))) for start, stop in spans]

    def _whole(self, writer: _Writer, name: str) -> str:
        if name not in self._slides:
            return writer.inner(name)
        return writer.part(name, self._slides[name].axis, 0, self._length(name))

    def _compute(self, writer: _Writer, node: Node, start: int, stop: int) -> str:
        inputs, reaches, y = [*map(writer.inner, node.inputs)], self._reaches[node], node.outputs[0]
        for position, reach in reaches.items():
            x, (first, end) = node.inputs[position], reach.of(start, stop)
            inputs[position] = writer.part(x, reach.axis, max(first, 0), min(end, self._length(x)))
        axis = self._slides[y].axis
        if node.op == "Reshape":
            inputs[1] = writer.ints(*(stop - start if n == axis else size for n, size in enumerate(self._g.shape(y))))
        piece = Node(node.op, inputs, [writer.fresh()], node.attributes, node.name)
        writer.insert(piece)
        if axis and (padding := resolved_padding(self._g, node)):
            first, end = reaches[0].of(start, stop)
            own = max(-first, 0), max(end - self._length(node.inputs[0]), 0)
            set_padding(piece, (*padding[: axis - 1], own, *padding[axis:]))
        return piece.outputs[0]

    def _finished(self, writer: _Writer, kept: Sequence[TensorSpec]) -> Graph:
        g, is_step = self._g, bool(kept)
        outputs = {
            result: (name, self._whole(writer, name) if is_step else writer.inner(name))
            for result, name in zip(self._results, g.outputs, strict=True)
        }
        for name, first in self._kept_from.items():
            axis, shift, _, stop = self._slides[name]
            outputs[f"\0next {name}"] = name, writer.part(name, axis, first + shift, stop + shift)
        for result, (_, x) in outputs.items():
            if x != result:
                writer.insert(Node("Identity", [x], [result]))
        inputs = [TensorSpec(name, *g.types[name]) for name in self._inputs]
        specs = [TensorSpec(result, None, g.types[name].dtype) for result, (name, _) in outputs.items()]
        return Graph(writer.nodes, [*inputs, *kept], specs, writer.constants)


class _Writer(UntypedEditor):
    """A new graph, which knows the pieces of the old one's tensors that it holds."""

    def __init__(self, old: Editor, inputs: Sequence[str]) -> None:
        self._outer = {"", *inputs}
        names = (f"\0new {number}" for number in itertools.count())
        super().__init__(names, {self.inner(name): array for name, array in old.constants.items()})
        self._pieces: Mapping[str, dict[Span, str]] = collections.defaultdict(dict)

    def inner(self, name: str) -> str:
        """The outputs' names must stay free."""
        return name if name in self._outer else f"\0inner {name}"

    def ints(self, *numbers: int) -> str:
        return self.constant(np.array(numbers, np.int64))

    def copy(self, node: Node, inputs: Iterable[str]) -> None:
        self.insert(Node(node.op, inputs, map(self.inner, node.outputs), node.attributes, node.name))

    def hold(self, name: str, start: int, stop: int, piece: str) -> None:
        self._pieces[name][start, stop] = piece

    def part(self, name: str, axis: int, start: int, stop: int) -> str:
        pieces = self._pieces[name]
        around = [(first, end) for first, end in pieces if first <= start and stop <= end]
        smallest = min(around, key=lambda span: span[1] - span[0], default=None)
        first, end = smallest or self._joined(pieces, axis, start, stop)
        if (first, end) == (start, stop):
            return pieces[first, end]
        inputs = [pieces[first, end], self.ints(start - first), self.ints(stop - first), self.ints(axis)]
        return self.add("Slice", inputs, origin=Node("Slice", (), (), name=name))

    def _joined(self, pieces: dict[Span, str], axis: int, start: int, stop: int) -> Span:
        spans = [min(span for span in pieces if span[0] <= start < span[1])]
        while spans[-1][1] < stop:
            spans.append(min(span for span in pieces if span[0] == spans[-1][1]))
        whole = spans[0][0], spans[-1][1]
        pieces[whole] = self.add("Concat", [pieces[span] for span in spans], {"axis": axis}, Node("Concat", (), ()))
        return whole

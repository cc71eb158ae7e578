"""`overlap=True`: notices that the largest input is the last one moved along an axis, and computes what is new."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from pineon._native import Workspaces
from pineon.compiler.compiled import Compiled
from pineon.compiler.execution import Values
from pineon.compiler.parts import VARIANTS_KEPT
from pineon.compiler.passes import optimize
from pineon.compiler.program import Options
from pineon.compiler.tracing import trace
from pineon.compiler.validation import checked_nodes
from pineon.compiler.work import Port, Work
from pineon.definitions.tensor import Tensor
from pineon.definitions.weights import Weights
from pineon.errors import ModelError
from pineon.graph.inputs import check_names
from pineon.graph.limits import Budget
from pineon.graph.nodes import Graph
from pineon.native.base import Array, TensorType

_MOST_COMPUTED = 0.8  # past this share of the work, the copies cost more than is saved
_MOST_SUSPECTS = 16
_PATIENCE, _REST = 8, 56  # after so many calls that gain nothing, it leaves so many alone, and then looks at two

Shapes = tuple[tuple[int, ...], ...]


class Move(NamedTuple):
    axis: int
    shift: int

    def leads_from(self, last: Array, x: Array) -> bool:
        outer = (slice(None),) * self.axis
        return last[(*outer, slice(self.shift, None))].tobytes() == x[(*outer, slice(-self.shift))].tobytes()


class Stream(NamedTuple):
    move: Move
    start: Compiled
    step: Compiled
    kept: dict[str, str]


def _only_move(last: Array, x: Array) -> Move | None:
    """The move that leads to `x`, unless `x` is so even that several along that axis would, or it has not changed."""
    if last.tobytes() == x.tobytes():
        return None
    for axis, length in enumerate(x.shape):
        if length > 1:
            alike = np.moveaxis(last == x.take([0], axis), axis, 0).reshape(length, -1).all(1)
            moves = [Move(axis, shift + 1) for shift in np.flatnonzero(alike[1:])[:_MOST_SUSPECTS].tolist()]
            if len(found := [move for move in moves if move.leads_from(last, x)]) == 1:
                return found[0]
    return None


class Streams:
    """A model's rewrites, for the first few moves that its sessions meet."""

    def __init__(self, read: Callable[[], Graph], options: Options) -> None:
        self._read, self._options = read, options
        self._graph: Graph | None = None  # kept only once a rewrite has paid
        self._weights = Weights(shared=True)
        self._made: dict[tuple[Shapes, Move], Stream | None] = {}

    def get(self, values: Values, moving: str, move: Move) -> Stream | None:
        key = tuple(x.shape for x in values.values()), move
        may_pay = move.shift <= _MOST_COMPUTED * values[moving].shape[move.axis]
        if may_pay and key not in self._made and len(self._made) < VARIANTS_KEPT:
            stream = None
            # Every call is computed in full if the file is gone, or the rewrite is past a limit.
            with contextlib.suppress(ModelError, OSError):
                graph = self._graph or self._read()
                stream = self._rewritten(graph, values, moving, move)
                self._graph = graph if stream else self._graph
            self._made[key] = stream
        return self._made.get(key)

    def _rewritten(self, graph: Graph, values: Values, moving: str, move: Move) -> Stream | None:
        from pineon.compiler.slides import Slide
        from pineon.compiler.streaming import Streaming

        limits = self._options.limits
        if graph is not self._graph:
            self._weights.adopt(graph.constants.values())
        outputs = [*dict.fromkeys(spec.name for spec in graph.outputs)]
        ports = {name: Port(x.shape) for name, x in values.items()}
        work = Work(checked_nodes(graph, [*ports], outputs, limits), graph.constants, ports, outputs, {})
        with np.errstate(all="ignore"):
            tensors = {name: Tensor(TensorType.of(x)) for name, x in values.items()}
            g, results, calls, rest = trace(work, tensors, Budget(limits), self._weights)
            if calls or rest or not all(x.size for x in values.values()):
                return None
            optimize(g, half=False)
        slide = Slide(*move, 0, values[moving].shape[move.axis] - move.shift)
        streaming = Streaming(g, [*values], results, moving, slide)
        if not streaming.kept or streaming.share_computed() > _MOST_COMPUTED:
            return None
        start, step = (
            Compiled(each, self._options, None, self._weights) for each in (streaming.start(), streaming.step())
        )
        for each in (start, step):
            each.fitted({x.name: TensorType(tuple(n or 0 for n in x.shape or ()), x.dtype) for x in each.inputs})
        return Stream(move, start, step, streaming.kept)


class _Last(NamedTuple):
    """A call's largest input, and what its stream kept. It is replaced whole, so an interrupt leaves no mixture."""

    shapes: Shapes
    window: Array
    kept: Values
    stream: Stream | None


class Overlap:
    """What one session remembers of its last call."""

    def __init__(self, compiled: Compiled, streams: Streams) -> None:
        self._compiled, self._streams = compiled, streams
        self.reset()

    def reset(self) -> None:
        self._last: _Last | None = None
        self._misses = 0

    def run(self, inputs: Mapping[str, Array], out: Mapping[str, Array] | None, workspaces: Workspaces) -> Values:
        if self._misses >= _PATIENCE:
            self._last = None
            self._misses = self._misses + 1 if self._misses < _PATIENCE + _REST - 1 else _PATIENCE - 2
            return self._compiled.run(inputs, out, {}, workspaces)
        values = self._compiled.checked(inputs)
        if out is not None:
            check_names("output", out, self._compiled.outputs, complete=False)
        moving = max(values, key=lambda name: values[name].size)
        x, shapes = values[moving].copy(), tuple(each.shape for each in values.values())
        last, stream, compiled = self._last, None, self._compiled
        if last and last.shapes == shapes:
            stream = last.stream
            if stream and stream.move.leads_from(last.window, x):
                compiled, values = stream.step, values | last.kept
            else:
                if move := _only_move(last.window, x):
                    stream = self._streams.get(values, moving, move) or stream
                compiled = stream.start if stream else compiled
        results = compiled.run(values, out, {}, workspaces)
        kept = {name: results.pop(output) for output, name in stream.kept.items()} if stream else {}
        self._last = _Last(shapes, x, kept, stream)
        self._misses = 0 if stream else self._misses + 1
        return results

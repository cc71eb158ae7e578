"""Plans a graph for each set of input shapes that it meets.

Where a size depends on values, the graph is cut. A `Stage` is all the work that is left at a cut, and a `Segment` is
the plan for as much of it as one set of inputs allows, with the stage that follows. So a changing number of detections
replans only what comes after them. Nothing here takes a lock: threads that race may plan twice, and a fork is safe.
"""

from __future__ import annotations

import functools
import itertools
import weakref
from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from pineon.compiler.editor import Editor
from pineon.compiler.inference import Work, infer
from pineon.compiler.lowering import lower
from pineon.compiler.passes import optimize
from pineon.definitions.builder import fault_error
from pineon.errors import Error, ModelError
from pineon.graph.limits import Bounds, Budget, over_limit
from pineon.graph.nodes import Node
from pineon.graph.problems import MALFORMED, Problems, printable, quoted
from pineon.native.base import Array, RunFault, Shortcut, TensorType, WeightCache

PLANS_KEPT = 8


class Options(NamedTuple):
    threads: int
    half: bool
    limits: Bounds


class _Packed:
    """A layer's packed weights, which last as long as some plan uses them."""

    def __init__(self) -> None:
        self.cache = WeightCache()


PackedWeights = weakref.WeakValueDictionary[Hashable, _Packed]


class Stage:
    def __init__(self, work: Work, options: Options, packed: PackedWeights, depth: int = 0) -> None:
        if depth > options.limits.depth:
            raise over_limit("the chain of sizes that depend on values", depth, "depth", options.limits)
        self.work = work
        self.options = options
        self.packed = packed
        self.depth = depth
        self._segments: dict[Hashable, Segment] = {}
        self._clock = itertools.count()

    def segment(self, values: Mapping[str, Array | TensorType]) -> Segment:
        """Types will do in place of arrays, but for the inputs that are `valued`."""
        valued = self.work.valued
        key: list[Hashable] = [(values[name].shape, values[name].dtype) for name in self.work.inputs]
        contents = {name: np.asarray(values[name]).tobytes() for name in valued}
        key += contents.values()
        segment = self._segments.get(tuple(key))
        if segment is None:
            inputs: dict[str, Array | TensorType] = {}
            for name in self.work.inputs:
                shape, dtype = values[name].shape, values[name].dtype
                inputs[name] = (
                    np.frombuffer(contents[name], dtype).reshape(shape) if name in valued else TensorType(shape, dtype)
                )
            segment = Segment(self, inputs, share_weights=True)
            for stale, _ in sorted(self._segments.copy().items(), key=lambda item: -item[1].used)[PLANS_KEPT - 1 :]:
                self._segments.pop(stale, None)
            self._segments[tuple(key)] = segment
        segment.used = next(self._clock)
        return segment


class Segment:
    def __init__(self, stage: Stage, inputs: Mapping[str, Array | TensorType], share_weights: bool) -> None:
        self.used = 0
        self.is_first = not stage.depth
        self._packed: list[_Packed] = []
        try:
            with np.errstate(all="ignore"):  # a file may hold any number at all
                self._plan(stage, inputs, share_weights)
        except Error:
            raise
        except MALFORMED as error:
            raise ModelError(f"the model is malformed: {printable(str(error), 1000)}") from error

    def _plan(self, stage: Stage, inputs: Mapping[str, Array | TensorType], share_weights: bool) -> None:
        options, problems = stage.options, Problems()
        g, self.results, rest = infer(stage.work, inputs, Budget(options.limits), problems)
        if problems:
            raise problems.error()
        optimize(g, options.half)
        arguments = {name: type for name, type in inputs.items() if isinstance(type, TensorType)}
        self.inputs = list(arguments)
        cache_of = functools.partial(self._cache_of, stage.packed, g) if share_weights else None
        self.lowered = lower(g, arguments, options.threads, cache_of)
        self.next = rest and Stage(_detached(rest), options, stage.packed, stage.depth + 1)

    def makes_all(self, outputs: Sequence[str]) -> bool:
        """Whether it takes the model from its inputs to these outputs alone, with their sizes known."""
        return self.is_first and not self.lowered.trims and self.results == outputs

    def shortcut(self, values: Mapping[str, Array]) -> Shortcut:
        inputs = [(name, values[name].shape, values[name].dtype) for name in self.inputs]
        outputs = [(name, *type) for name, type in zip(self.results, self.lowered.outputs, strict=True)]
        return Shortcut(self.lowered.plan, inputs, outputs)

    def run(self, values: dict[str, Array], out: Mapping[str, Array], seconds: list[float] | None = None) -> None:
        """Adds its results to `values`, using the arrays in `out` where they fit."""
        lowered = self.lowered
        arrays = []
        for name, (shape, dtype) in itertools.zip_longest(self.results, lowered.outputs):
            array = None if lowered.trims else out.get(name)
            arrays.append(np.empty(shape, dtype) if array is None else array)
        try:
            if seconds is None:
                lowered.plan.run(*[values[name] for name in self.inputs], *arrays)
            else:
                seconds += lowered.plan.profile(*[values[name] for name in self.inputs], *arrays)
        except RunFault as fault:
            raise self.blamed(fault) from None
        for output, counter, axis in lowered.trims:
            arrays[output] = arrays[output][(slice(None),) * axis + (slice(arrays[counter].item()),)].copy()
        values.update(zip(self.results, arrays, strict=False))

    def blamed(self, fault: RunFault) -> Exception:
        layer = self.lowered.layers[self.lowered.steps[fault.args[0]][0]]
        return fault_error(fault, f"{printable(layer.op)} node {quoted(layer.name)}: ")

    def _cache_of(self, packed: PackedWeights, g: Editor, node: Node) -> WeightCache:
        # What passes fold into a layer can depend on the input's shape, so its name alone does not tell its weights.
        parts = [g.constants.get(name, name and g.types[name].dtype) for name in node.inputs]
        entry = packed.setdefault((node.name, node.op, _fingerprint([parts, node.attributes])), _Packed())
        self._packed.append(entry)
        return entry.cache


def _fingerprint(value: object) -> Hashable:
    if isinstance(value, np.ndarray):
        return value.shape, value.strides, value.dtype, hash(value.tobytes("A" if value.flags.forc else "C"))
    if isinstance(value, dict):
        return _fingerprint([item for item in value.items() if item[0] != "pads"])
    if isinstance(value, (list, tuple)):
        return tuple(map(_fingerprint, value))
    return repr(value)


def _detached(work: Work) -> Work:
    """With constants of its own, since views would otherwise keep the whole file in memory."""
    return work._replace(constants={name: a if a.base is None else a.copy() for name, a in work.constants.items()})

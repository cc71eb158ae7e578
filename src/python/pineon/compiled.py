"""One graph's programs, as far as they have been compiled. The extension runs them, and asks here for more."""

from __future__ import annotations

import contextlib
import functools
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from pineon import _native
from pineon._native import Data, RunError, WeightsNeeded, Workspaces
from pineon.errors import ArgumentError, DTypeError, Error, ModelError, ShapeError
from pineon.graph.specs import TensorSpec, is_fixed
from pineon.records import NamedTuple
from pineon.runtime.description import Description, Variable
from pineon.source import Reading, Source

if TYPE_CHECKING:
    from pineon.compiler.compiler import Compiler
    from pineon.graph.nodes import Graph
    from pineon.native.base import Array

REQUIRED, OPTIONAL, UNUSED = range(3)


class Cell(NamedTuple):
    """A call's output that is the next one's input."""

    input: str
    output: str
    initial: Array | None
    grows: bool = False
    room: int = 0  # bytes that it is given at once


class Settings(NamedTuple):
    """Of a native session. The root names a form of the graph: `compiler/compiler.py` has them."""

    root: tuple[Any, ...]
    ports: Sequence[tuple[Any, ...]]
    outputs: Sequence[str]
    cells: Sequence[Cell] = ()
    is_random: bool = False
    overlaps: bool = False


class Fitted(NamedTuple):
    """The first program, at some sizes."""

    program: _native.Fitted
    output_types: dict[str, Any]


def port(spec: TensorSpec, kind: int = REQUIRED) -> tuple[Any, ...]:
    shape = None if spec.shape is None else [-1 if size is None else size for size in spec.shape]
    return spec.name, kind, spec.dtype, shape


class Compiled:
    """A graph with fixed input shapes is compiled at once."""

    def __init__(self, source: Source, reading: Reading, threads: int) -> None:
        self.source, self.reading, self.threads = source, reading, threads
        self._is_loaded = False
        self.is_cached = self._restore()
        if not self.is_cached:
            with source.compiling():
                self._load()
        self._is_loaded = True
        if not self.is_cached and is_fixed(self.description.inputs):
            self.finish()
        elif not self.is_cached and source.cache is not None:
            self._compile_usual_sizes()

    def settings(self, root: tuple[Any, ...] = ("plain",)) -> Settings:
        own = self.description
        ports = [*map(port, own.inputs), *(port(spec, OPTIONAL) for spec in own.optional_inputs)]
        ports += [(name, UNUSED, np.dtype(bool), None) for name in own.unused_inputs]
        cells = [Cell(each.before, each.after, each.initial, each.room > 0, each.room) for each in own.variables]
        return Settings(root, ports, [spec.name for spec in own.outputs], cells, own.is_random)

    def session(self, settings: Settings, workspaces: Workspaces | None = None) -> _native.Session:
        return _native.Session(self._native, Data(settings), workspaces, self)

    def fitted(self, shapes: Mapping[str, tuple[int, ...]]) -> Fitted:
        session = self.session(self.settings(("sizes",) if self.description.has_switches else ("plain",)))
        try:
            with self.source.compiling():
                program = session.fit(dict(shapes))
        except RunError as error:
            raise self.worded(error) from None
        return Fitted(program, session.output_types(program))

    def caches(self, feedback: Mapping[str, str]) -> Any:
        """The fed-back tensors that can grow in place: each one's output, input, and order of axes as held."""
        specs = {spec.name: spec for spec in self.description.inputs}
        pairs = tuple((output, name) for output, name in feedback.items() if not is_fixed([specs[name]]))
        if not pairs or self.description.optional_inputs:
            return ()
        return self.source.note(("caches", self.reading, pairs), lambda: self._compiler.caches(dict(pairs)))

    def weight_bytes(self) -> int:
        entries, unpacked = self.source.held()
        sizes = {entry.identity: entry.bytes.size for entry in itertools.chain(entries, self._native.data().entries)}
        compiler = vars(self).get("_compiler")
        return sum(sizes.values()) + unpacked + (compiler.bytes_held() if compiler else 0)

    def worded(self, error: RunError, *call: Any) -> Exception:
        from pineon.runtime.faults import worded

        return worded(error, self.source.bounds, *call)

    def compile(self, root: tuple[Any, ...], path: Any, types: Any, array_named: Callable[[str], Array]) -> Data | None:
        """The extension calls this."""
        with self.source.compiling():
            return self._compiler.variant(root, path, types, array_named)

    def finish(self) -> None:
        """And this, when a call that has compiled something has succeeded."""
        if not self._is_loaded:
            return
        with self.source.compiling():
            if self.source.can_read_again and is_fixed(self.description.inputs):
                self._compiler.forget_graph()
            if self.source.cache is not None:
                from pineon.cache.entry import Compilation

                own = Compilation(Data(self.settings()), self._native.data, Data(self.description.plain()))
                self.source.cache.keep(self.reading, own)
            self.source.finish()

    @functools.cached_property
    def _compiler(self) -> Compiler:
        from pineon.compiler.compiler import Compiler, Options

        options = Options(computes_in_halves(self.source.precision), self.source.bounds)
        return Compiler(functools.partial(self.source.read, self.reading), options, self.source.store)

    def _new_native(self, data: Data | None) -> _native.Model:
        bounds = self.source.bounds
        return _native.Model(self.threads, bounds.most_used(), bounds.turns, data)

    def _restore(self) -> bool:
        kept = self.source.cache.compilations.get(self.reading) if self.source.cache else None
        if kept is None:
            return False
        try:
            self.description = Description.of(kept.description.value())
            self._native = self._new_native(kept.model() if callable(kept.model) else kept.model)
            self.session(self.settings())
        except (ArithmeticError, AttributeError, TypeError, ValueError, WeightsNeeded):
            return False
        return True

    def _load(self) -> None:
        from pineon.compiler.preparing.ends import ends_of

        graph = self.source.read(self.reading)
        has_switches = self._compiler.adopt(graph)
        self.description = Description(
            graph.format, graph.metadata, graph.labels, graph.signatures, graph.inputs, graph.optional_inputs,
            graph.outputs, graph.unused_inputs, self._variables(graph), bool(graph.keys), has_switches, ends_of(graph),
        )  # fmt: skip
        self._native = self._new_native(None)
        if is_fixed(graph.inputs):
            try:
                known = self.fitted({spec.name: spec.shape for spec in graph.inputs}).output_types  # type: ignore[misc]
            except (ShapeError, DTypeError, ArgumentError) as error:
                raise ModelError(str(error)) from error
            outputs = [
                spec._replace(shape=known[spec.name][0], dtype=known[spec.name][1]) if spec.name in known else spec
                for spec in graph.outputs
            ]
            self.description = self.description._replace(outputs=outputs)

    def _compile_usual_sizes(self) -> None:
        """A TFLite file has sizes for its free shapes, so its cache entry need not wait for a call."""
        shapes: dict[str, Any] = {
            x.name: x.shape if is_fixed([x]) else x.default_shape for x in self.description.inputs
        }
        if None not in shapes.values():
            with contextlib.suppress(Error):  # they may be mere placeholders
                self.fitted(shapes)

    def _variables(self, graph: Graph) -> list[Variable]:
        if not graph.variables:
            return []
        settings = Settings(("initial",), (), [each.initial for each in graph.variables], (), bool(graph.keys))
        try:
            values = _native.Session(self._new_native(None), Data(settings), None, self).run({}, None, None)
        except RunError as error:
            raise self.worded(error) from None
        assert values is not None
        return [Variable(x.key, x.before, x.after, values[x.initial], x.room) for x in graph.variables]


def computes_in_halves(precision: str) -> bool:
    return precision == "fp16" and _native.cpu()[0] == "neon-v8.2"

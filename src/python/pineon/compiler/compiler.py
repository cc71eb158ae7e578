"""Supplies the programs that a run finds missing.

A run starts from a *root*, which is one form of the graph:

    ("plain",)                                    the graph as it is
    ("sizes",)                                    the same for questions, which come without the switches' values
    ("initial",)                                  what gives the variables their first values
    ("growing", caches)                           with caches held so that they grow in place
    ("fed", names)                                with some optional inputs given
    ("start" or "step", input, axis, shift, ...)  for an input that slides

From there a path leads to each later part. Only tracing tells what work that has, so if it is not remembered, as after
a cache entry is loaded, the variants along the path are traced again.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from pineon._native import Data
from pineon.compiler.preparing.switches import switched
from pineon.compiler.preparing.validation import checked_work, initial_work
from pineon.compiler.streams.caches import Cache, find_caches, with_held_caches
from pineon.compiler.variants import Options, Trace, later_works
from pineon.compiler.work import Work
from pineon.errors import Error, ModelError
from pineon.graph.limits import over_limit
from pineon.graph.nodes import Graph
from pineon.graph.problems import MALFORMED, printable
from pineon.native.base import Array, TensorType
from pineon.store.store import Store
from pineon.weights.weight import bytes_made

__all__ = ["Compiler", "Options"]

_WORKS_KEPT = 32

ArrayNamed = Callable[[str], Array]
Root = tuple[Any, ...]
Path = Sequence[tuple[Data, int]]  # each variant's note, and the number of the part that came after it


@contextlib.contextmanager
def _any_numbers() -> Iterator[None]:
    """A file may hold any number at all."""
    try:
        with np.errstate(all="ignore"):
            yield
    except Error:
        raise
    except MALFORMED as error:
        raise ModelError(f"the model is malformed: {printable(str(error), 1000)}") from error


class Compiler:
    def __init__(self, read: Callable[..., Graph], options: Options, store: Store) -> None:
        self._read, self._options, self._store = read, options, store
        self._roots: dict[str, Work] = {}  # those that every graph has
        self._is_straight = True
        self._works: dict[Hashable, Sequence[Work]] = {}  # of the other roots, and of what follows each variant

    def adopt(self, graph: Graph) -> bool:
        """Checks the graph, and says whether it has switches."""
        work = checked_work(graph, self._options.limits)
        running, self._is_straight = switched(work, graph.inputs)
        initial = {"initial": initial_work(graph, self._options.limits)} if graph.variables else {}
        self._roots = {"plain": running, "sizes": work} | initial
        return running is not work

    def forget_graph(self) -> None:
        """For a model that is unlikely to be compiled again. It would be read again from what is left of its file."""
        self._roots = {}

    def caches(self, feedback: Mapping[str, str]) -> list[Cache]:
        work = self._root("plain")
        return find_caches(work, feedback) if self._is_straight else []

    def bytes_held(self) -> int:
        """Of the constants that are not the file's own bytes."""
        works = [*self._roots.values(), *(work for each in self._works.values() for work in each)]
        return bytes_made(array for work in works for array in work.constants.values())

    def variant(self, root: Root, path: Path, types: Mapping[str, Any], array_named: ArrayNamed) -> Data | None:
        """None declines a root that slides."""
        if len(path) > self._options.limits.depth:
            raise over_limit("the chain of sizes that depend on values", len(path), "depth", self._options.limits)
        if root[0] not in ("start", "step"):
            return self._variant(root, path, types, array_named)
        self._store.reuses = True
        try:
            return self._variant(root, path, types, array_named) if self._slides(root) else None
        except ModelError:  # the rewrite is past a limit, so every call is computed in full
            return None
        finally:
            self._store.reuses = False

    def _variant(self, root: Root, path: Path, types: Mapping[str, Any], array_named: ArrayNamed) -> Data:
        work = self._work(root, path)
        with _any_numbers():
            arrays = {name: array_named(name) for name, port in work.inputs.items() if port.valued}
            trace = Trace(
                work, {name: TensorType(*types[name]) for name in work.inputs}, arrays, self._options, self._store
            )
            if later := trace.later_works():
                self._remember(_place(root, path, trace.note), later)
            return trace.variant()

    def _work(self, root: Root, path: Path) -> Work:
        if not path:
            return self._root_work(root)
        *before, (note, number) = path
        if (later := self._works.get(place := _place(root, before, note))) is None:
            work = self._work(root, before)
            with _any_numbers():
                later = self._remember(place, later_works(work, note, self._options, self._store))
        return later[number]

    def _root(self, kind: str) -> Work:
        if not self._roots:
            self.adopt(self._read())
        return self._roots[kind]

    def _root_work(self, root: Root) -> Work:
        match root:
            case "growing", caches:
                return with_held_caches(self._root("plain"), [Cache(*cache) for cache in caches])
            case "fed", names:
                if root not in self._works:
                    graph = self._read(frozenset(names))
                    self._remember(root, switched(checked_work(graph, self._options.limits), graph.inputs)[:1])
                return self._works[root][0]
            case "start" | "step" as kind, *_:
                return self._slides(root)[1 if kind == "step" else 0]
        return self._root(root[0])

    def _slides(self, root: Root) -> Sequence[Work]:
        """The works for a start and for a step, or none."""
        from pineon.compiler.streams.streaming import sliding_works

        if (works := self._works.get(root[1:])) is None:
            work, (moving, axis, shift, types) = self._root("sizes"), root[1:]
            inputs = {name: TensorType(*type) for name, type in zip(work.inputs, types, strict=True)}
            with _any_numbers():
                works = sliding_works(work, inputs, moving, axis, shift, self._options.limits, self._store)
            self._remember(root[1:], works)
        return works

    def _remember(self, place: Hashable, works: Sequence[Work]) -> Sequence[Work]:
        self._works = dict([*self._works.items(), (place, works)][-_WORKS_KEPT:])
        return works


def _place(root: Root, path: Path, note: Data) -> Hashable:
    return root, tuple((earlier.bytes, number) for earlier, number in path), note.bytes

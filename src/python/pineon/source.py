"""Where a model's graph and weights come from: its file, which is read once, or a cache entry that stands for that."""

from __future__ import annotations

import contextlib
import os
from _thread import RLock  # `threading` takes a Pi a millisecond and more
from collections.abc import Callable, Hashable, Iterator
from typing import TYPE_CHECKING, Any

from pineon._native import Data, Entry, WeightsNeeded
from pineon.errors import Error, ModelError
from pineon.graph.limits import Limits, bounds_of, checked_limits
from pineon.records import NamedTuple

if TYPE_CHECKING:
    from pineon.cache.entry import CacheEntry
    from pineon.formats.files import ModelFile
    from pineon.graph.nodes import Graph
    from pineon.store.store import Store

PathOrBytes = str | os.PathLike[str] | bytes | bytearray | memoryview
# What a cache entry that has its checksums, and is wrong all the same, can make the compiler raise.
_DAMAGE = ArithmeticError, AttributeError, LookupError, RuntimeError, TypeError, ValueError, WeightsNeeded


class Reading(NamedTuple):
    """Which graph to read from a file. Only the LiteRT look-alike asks for another `subgraph` or other `shapes`."""

    outputs: tuple[str | int, ...] | None = None
    subgraph: int = 0
    shapes: tuple[tuple[int, tuple[int, ...]], ...] = ()  # of the inputs, by their tensors' numbers


# Compiling holds the GIL anyway. A fork may come at any point of it, as Ctrl-C may, and finds everything in order.
_compiling = RLock()


def _unlock() -> None:
    global _compiling
    _compiling = RLock()


os.register_at_fork(after_in_child=_unlock)


class Source:
    """All the models that are made from it share its store."""

    can_read_again = True

    def __init__(self, precision: str, limits: Limits) -> None:
        self.precision, self.limits, self.bounds = precision, checked_limits(limits), bounds_of(limits)
        self.address: str | None = None  # for the files beside it
        self.cache: CacheEntry | None = None
        self._store: Store | None = None

    @property
    def store(self) -> Store:
        if self._store is None:
            from pineon.store.store import Store

            self._store = Store()
        return self._store

    @contextlib.contextmanager
    def compiling(self) -> Iterator[None]:
        """Around all that uses the store."""
        with _compiling:
            yield

    def read(self, reading: Reading, fed: frozenset[str] = frozenset()) -> Graph:
        """With the optional inputs in `fed` as inputs."""
        from pineon.compiler.preparing.weights import prepare_weights

        with self.compiling():
            graph = self._graph(reading, fed)
            prepare_weights(graph, self.store, self.precision, (reading, sorted(fed)))
        return graph

    def note(self, key: Hashable, find: Callable[[], Any]) -> Any:
        """Plain data that `find` works out from the graph, and that a cache entry keeps. Lists come back as tuples."""
        notes = self.cache.notes if self.cache else {}
        if key not in notes:
            with self.compiling():
                notes[key] = Data(find())
                if self.cache is not None and self.cache.places:  # it came too late for the entry that is there
                    self.finish()
        return notes[key].value()

    def finish(self) -> None:
        """When a call has compiled all that it needed."""
        with self.compiling():
            if self._store:
                self._store.tidy()

    def held(self) -> tuple[list[Entry], int]:
        """The store's entries, and the bytes that are left of the file."""
        return (self._store.entries() if self._store else []), 0

    def reduced(self, reading: Reading, threads: int | None, seed: int | None) -> tuple[Any, ...]:
        raise ModelError("cannot pickle a model that did not come from pineon.load")

    def _graph(self, reading: Reading, fed: frozenset[str]) -> Graph:
        raise NotImplementedError


class GraphSource(Source):
    """A graph that has no file."""

    can_read_again = False

    def __init__(self, graph: Graph, precision: str, limits: Limits) -> None:
        super().__init__(precision, limits)
        self._given = graph

    def _graph(self, reading: Reading, fed: frozenset[str]) -> Graph:
        return self._given.copy()


class FileSource(Source):
    def __init__(
        self,
        path_or_bytes: PathOrBytes | ModelFile,
        precision: str,
        limits: Limits,
        cache: str | None = None,
        outputs: tuple[str, ...] | None = None,
        weights_folder: str | None = None,
    ) -> None:
        """The `outputs` that its models will ask for only keep their cache entry apart from others."""
        super().__init__(precision, limits)
        self._file: ModelFile | None = None
        self.is_cached = False
        options = precision, tuple(limits), outputs, weights_folder and os.path.abspath(weights_folder)
        if cache and self._find_unread(cache, path_or_bytes, options):
            return
        from pineon.formats.files import ModelFile

        is_open = isinstance(path_or_bytes, ModelFile)
        file: Any = path_or_bytes if is_open else ModelFile.open(path_or_bytes, self.bounds, weights_folder)  # type: ignore[arg-type]
        self.address = file.address
        if not (cache and self._find_by_contents(cache, file, options)):
            self._file = file

    @property
    def file(self) -> ModelFile:
        if self._file is None:
            from pineon.formats.files import ModelFile
            from pineon.store.saving import restored

            assert self.cache is not None and self.cache.store is not None
            with self.compiling():
                if self._file is None:
                    store, regions = restored(self.cache.store)
                    self._store, self._file = store, ModelFile(regions[0], {each.name: each for each in regions[1:]})
        return self._file

    @property
    def store(self) -> Store:
        self.file  # noqa: B018  (which brings a cache entry's store with it)
        return super().store

    @contextlib.contextmanager
    def compiling(self) -> Iterator[None]:
        try:
            with super().compiling():
                yield
        except _DAMAGE as error:
            if isinstance(error, Error) or not self.is_cached or self.cache is None:
                raise
            raise ModelError(f"the cache entry {self.cache.folder!r} is not as pineon wrote it; delete it") from error

    def finish(self) -> None:
        with self.compiling():
            super().finish()
            if self.cache is not None and self.cache.compilations:
                from pineon.cache.writing import write

                if self._file is not None:
                    from pineon.store.saving import saved

                    self.cache.store = saved(self.store, self._file.regions())
                write(self.cache)

    def held(self) -> tuple[list[Entry], int]:
        if self._file is None:
            return (self.cache.store.entries if self.cache and self.cache.store else []), 0
        with self.compiling():
            regions = self._file.regions()
            forms = [hole.form.entry for region in regions for hole in region.holes.values()]
            return [*self.store.entries(), *forms], sum(region.bytes_left() for region in regions)

    def reduced(self, reading: Reading, threads: int | None, seed: int | None) -> tuple[Any, ...]:
        from pineon import pickling

        with self.compiling():
            data, pieces = self.file.contents()
        options = {"threads": threads, "precision": self.precision, "limits": self.limits._asdict(), "seed": seed}
        return pickling.reduced("Model", options | {"data": data, "pieces": pieces, "outputs": reading.outputs})

    def _graph(self, reading: Reading, fed: frozenset[str]) -> Graph:
        from pineon.formats import read

        graph = read(self.file, self.limits, fed, *reading)
        if self.cache is not None and not self.cache.digest:  # nothing is packed yet, so the file is whole
            self.cache.pieces, self.cache.stamps = tuple(self.file.pieces), self.file.stamps
            self.cache.digest = self.file.digest(self.cache.pieces)
        return graph

    def _find_unread(self, cache: str, source: object, options: object) -> bool:
        """Whether there is an entry for files that are known to be the same without reading them."""
        from pineon.cache.entry import CacheEntry
        from pineon.cache.stamps import still_holds

        if not isinstance(source, str | os.PathLike):
            return False
        path = self.address = os.fsdecode(source)
        if path.startswith("hf://"):
            from pineon.formats.hub import download

            path = download(path)
        if not os.path.isfile(path):
            return False
        path = os.path.join(os.getcwd(), path) if not os.path.isabs(path) else path
        self.address = self.address if self.address.startswith("hf://") else path
        entry = self.cache = CacheEntry(cache, os.path.normpath(path), options)
        self.is_cached = (
            entry.read() and path in entry.stamps and all(still_holds(*each) for each in entry.stamps.items())
        )
        return self.is_cached

    def _find_by_contents(self, cache: str, file: ModelFile, options: object) -> bool:
        from pineon.cache.entry import CacheEntry

        if self.cache is None:
            self.cache = CacheEntry(cache, f"{file.digest(())}/bytes", options)
            self.cache.read()
        entry = self.cache
        self.is_cached = bool(entry.digest) and file.digest(entry.pieces) == entry.digest
        if not self.is_cached:
            entry.clear()
            file.forget_pieces()
        elif entry.stamps != file.stamps and None not in file.stamps.values():
            from pineon.cache.writing import write

            entry.stamps = file.stamps
            write(entry)
        return self.is_cached

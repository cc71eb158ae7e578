"""Where a model's graph came from, which is what its pickle holds."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from pineon import pickling
from pineon.graph.limits import Limits
from pineon.graph.nodes import Graph

if TYPE_CHECKING:
    from pineon.compiler.execution import Seed
    from pineon.formats.files import ModelFile


class Settings(NamedTuple):
    """The options of `load` that a model was made with."""

    threads: int | None
    precision: str
    limits: Limits
    seed: Seed


class Origin(Protocol):
    def reduced(self, settings: Settings) -> tuple[Any, ...]: ...


class Stored(NamedTuple):
    """A file, and the tensors that were asked for in place of its outputs."""

    file: Callable[[], ModelFile]
    outputs: tuple[str, ...] | None

    def reduced(self, settings: Settings) -> tuple[Any, ...]:
        file = self.file()
        stored = {"data": file.data, "pieces": file.pieces, "outputs": self.outputs}
        return pickling.reduced("Model", settings._asdict() | stored | {"limits": settings.limits._asdict()})

    def fed(self, names: frozenset[str], limits: Limits) -> Graph:
        from pineon.formats import read

        return read(self.file(), limits, names, self.outputs)

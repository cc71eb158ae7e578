"""`load` and `Model`: ONNX, TFLite and GGUF files, run as they are."""

from __future__ import annotations

import functools
import operator
import weakref
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from pineon._native import Workspaces
from pineon.cache import Folder, folder_of
from pineon.compiled import Compiled, Fitted, computes_in_halves
from pineon.errors import ArgumentError, ShapeError
from pineon.graph.limits import Limits, checked_limits
from pineon.graph.specs import is_fixed
from pineon.machine import thread_count
from pineon.native.types import Array, TensorType
from pineon.options import PRECISIONS
from pineon.records import NamedTuple
from pineon.session import Seed, Session
from pineon.shapes.arguments import integer, items_of, option, shown
from pineon.source import FileSource, GraphSource, PathOrBytes, Reading, Source

if TYPE_CHECKING:
    from pineon.formats.files import Piece
    from pineon.graph.ends import Ends
    from pineon.graph.nodes import Graph
    from pineon.runtime.layers import Layer

__all__ = ["Memory", "Model", "load"]

Shapes = Mapping[str, Sequence[int]]
_DEFAULT_LIMITS = Limits()


class Memory(NamedTuple):
    """Bytes. Each session, and each thread that is running the model, has an arena of its own."""

    weights: int
    arena: int


def load(
    path_or_bytes: PathOrBytes,
    *,
    threads: int | None = None,
    precision: str = "exact",
    limits: Limits = _DEFAULT_LIMITS,
    outputs: Sequence[str] | None = None,
    seed: int | None = None,
    cache: Folder = None,
) -> Model:
    """Reads an ONNX, TFLite or GGUF model. `precision="fp16"` computes in half precision on CPUs that have it.

    `precision="int8"` gives matrix products and tables 8-bit weights, and scales activations at run time.
    `outputs` names the tensors to give, inner ones too. `seed` makes random operators give the same at every call.
    `cache` is a folder in which the compiled model is kept for next time. It is `$PINEON_CACHE` by default.
    """
    seed = _checked_seed(seed)
    precision, limits = _checked(precision, limits)
    thread_count("load", threads)  # a wrong option shows before the wait for the file
    names = None if outputs is None else items_of(outputs)
    if outputs is not None and not (names and all(isinstance(name, str) for name in names)):
        raise ArgumentError(f"load: outputs must be a list of tensors' names, not {shown(outputs)}")
    source = FileSource(path_or_bytes, precision, limits, folder_of("load", cache), names)
    return Model(source, threads=threads, seed=seed, reading=Reading(names))


def restored(
    data: bytes,
    pieces: Mapping[Piece, bytes],
    threads: int | None,
    precision: str,
    limits: Mapping[str, Any],
    outputs: tuple[str, ...] | None = None,
    seed: int | None = None,
) -> Model:
    from pineon.formats import ModelFile

    source = FileSource(ModelFile.of(data, pieces), *_checked(precision, Limits(**limits)))
    return Model(source, threads=threads, seed=seed, reading=Reading(outputs))


def _unpickle(record: Any, threads: int | None, precision: str, limits: Limits) -> Model:
    """Pickles of format 1 call this."""
    from pineon.pickling.format1.models import RecordSource

    return Model(RecordSource(record, precision, limits, _unpickle), threads=threads)


def _checked_seed(seed: Any) -> int | None:
    if seed is not None and (isinstance(seed, bool) or not isinstance(seed, int | np.integer)):
        raise ArgumentError(f"load: seed must be None or an integer, not {shown(seed)}")
    return None if seed is None else operator.index(seed)


def _checked(precision: object, limits: object) -> tuple[str, Limits]:
    return option("load", "precision", precision, PRECISIONS), checked_limits(limits)


class Model:
    """A network, ready to run; get one from `load`. Threads may share it, and it survives `fork` and pickling.

    `cached` says whether it came from a cache entry.
    """

    def __init__(
        self,
        source: Source | Graph,
        *,
        threads: int | None = None,
        precision: str = "exact",
        limits: Limits = _DEFAULT_LIMITS,
        seed: Seed = None,
        reading: Reading | None = None,
    ) -> None:
        """A source has its own precision and limits."""
        if not isinstance(source, Source):
            source = GraphSource(source, *_checked(precision, limits))
        self._given_threads, self._seed = threads, seed
        self.threads = thread_count("load", threads)
        self._compiled = Compiled(source, reading or Reading(), self.threads)
        own = self._compiled.description
        self.cached = self._compiled.is_cached
        self.precision = (
            "int8" if source.precision == "int8" else "fp16" if computes_in_halves(source.precision) else "exact"
        )
        self.format, self.signatures, self.metadata, self.labels = own.format, own.signatures, own.metadata, own.labels
        self.inputs, self.optional_inputs, self.outputs = [*own.inputs], [*own.optional_inputs], [*own.outputs]
        self._workspaces = Workspaces()
        self._session = Session(self._compiled, seed, workspaces=self._workspaces)
        self._sessions = weakref.WeakValueDictionary[int, Session]()

    def run(self, inputs: Mapping[str, Array], out: Mapping[str, Array] | None = None) -> dict[str, Array]:
        """Takes and gives arrays by name. Outputs named in `out` are written there, and the others are new arrays."""
        return self._session.run(inputs, out)

    def __call__(self, *inputs: Array) -> Any:
        """Takes the inputs in order, and gives the output, or a tuple if there are several."""
        return self._session.__call__(*inputs)

    def session(self, *, feedback: Mapping[str, str] | None = None, overlap: bool = False) -> Session:
        """One stream's state. `feedback` maps outputs to the inputs that they feed on the next call.

        With `overlap`, an input that is the last one moved along an axis costs only what is new.
        """
        if not isinstance(overlap, bool | np.bool_):
            raise ArgumentError(f"session: overlap must be True or False, not {shown(overlap)}")
        session = Session(self._compiled, self._seed, feedback, bool(overlap))
        self._sessions[id(session)] = session
        return session

    def reset(self) -> None:
        """Puts the model's variables back as they were when it was loaded."""
        self._session.reset()

    def output_types(self, shapes: Shapes | None = None) -> dict[str, TensorType]:
        """The shape and dtype of each output for these input shapes, but for those whose size depends on values."""
        types = self._fitted(shapes).output_types
        return {spec.name: TensorType(*types[spec.name]) for spec in self._session.outputs if spec.name in types}

    def layers(self, shapes: Shapes | None = None) -> list[Layer]:
        """The layers left after optimising, as far as the first branch, loop or size that depends on values."""
        from pineon.runtime.layers import layers_of

        return layers_of(self._fitted(shapes).program.layers())

    def memory(self, shapes: Shapes | None = None) -> Memory:
        """What the model holds now. Given `shapes`, it is compiled for those, and the arena is what they need.

        Where sizes are free and only sessions have run it, the arena is the largest of theirs.
        """
        arena = self._workspaces.bytes
        has_usual_sizes = all(spec.default_shape is not None or is_fixed([spec]) for spec in self._session.inputs)
        if not (shapes or arena or has_usual_sizes):
            sessions = [reference() for reference in self._sessions.valuerefs()]
            arena = max((session.arena_bytes for session in sessions if session), default=0)
        elif shapes or not arena:
            program = self._fitted(shapes).program
            arena = program.workspace_bytes if program.is_whole else max(arena, program.workspace_bytes)
        return Memory(self._compiled.weight_bytes(), arena)

    def profile(self, inputs: Mapping[str, Array] | None = None, runs: int = 1) -> list[Layer]:
        """Each step with its best time over some runs, on zeros by default. Layers that run together are one step."""
        if inputs is None:
            inputs = {name: np.zeros(*type) for name, type in self._input_types(None).items()}
        sessions = (
            Session(self._compiled, self._seed, workspaces=self._workspaces)
            for _ in range(integer("profile", "runs", runs))
        )
        first, *others = (session.profile(inputs) for session in sessions)
        alike = [steps for steps in others if [step[:3] for step in steps] == [step[:3] for step in first]]
        return [min(steps, key=lambda step: step.seconds) for steps in zip(first, *alike, strict=True)]

    def __reduce__(self) -> tuple[Any, ...]:
        seed = self._seed if isinstance(self._seed, int) else None
        return self._compiled.source.reduced(self._compiled.reading, self._given_threads, seed)

    def __repr__(self) -> str:
        from pineon.graph.problems import quoted

        inputs, outputs = (
            ", ".join(f"{quoted(spec.name)} {spec.dtype} {spec.shape}" for spec in specs)
            for specs in (self.inputs, self.outputs)
        )
        return f"<pineon.Model {inputs} -> {outputs}>"

    @functools.cached_property
    def _ends(self) -> Ends:
        """Evidence for `pineon.vision`."""
        from pineon.graph.ends import Ends

        return Ends.of(self._compiled.description.ends)

    def _fitted(self, shapes: Shapes | None) -> Fitted:
        types = self._input_types(shapes)
        if not is_fixed(self._session.inputs):
            from pineon.graph.budget import Budget

            for type in types.values():
                Budget(self._compiled.source.bounds).check(type)
        return self._compiled.fitted({name: type.shape for name, type in types.items()})

    def _input_types(self, shapes: Shapes | None) -> dict[str, TensorType]:
        from pineon.graph.inputs import check_names, check_shape
        from pineon.graph.problems import quoted

        shapes = shapes or {}
        check_names("input", shapes, self._session.inputs, complete=False)
        types = {}
        for spec in self._session.inputs:
            shape = shapes.get(spec.name, spec.default_shape or spec.shape)
            if shape is None or None in shape:
                raise ShapeError(f"input {quoted(spec.name)} has the free shape {spec.shape}; give its sizes")
            sizes = tuple(integer(f"input {quoted(spec.name)}", "a size", n, 0) for n in shape)
            check_shape(spec, sizes)
            types[spec.name] = TensorType(sizes, spec.dtype)
        return types

"""`load` and `Model`: ONNX and TFLite files, run as they are."""

from __future__ import annotations

import functools
import operator
import os
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from pineon import _native
from pineon.compiler.compiled import Compiled, Fitted, is_fixed
from pineon.compiler.execution import Seed
from pineon.compiler.parts import VARIANTS_KEPT
from pineon.compiler.program import Layer, Options
from pineon.errors import ArgumentError, DTypeError, ModelError, ShapeError
from pineon.graph.ends import ends_of
from pineon.graph.inputs import by_position, check_names, check_shape, in_order
from pineon.graph.limits import Limits, bounds_of, checked_limits
from pineon.graph.nodes import Graph
from pineon.graph.problems import quoted
from pineon.native.base import Array, TensorType
from pineon.native.checks import thread_count
from pineon.origins import Origin, Settings, Stored
from pineon.session import Session
from pineon.shapes.arguments import integer, items_of, option, shown

if TYPE_CHECKING:
    from pineon.compiler.overlap import Overlap, Streams
    from pineon.formats.files import ModelFile, Piece

__all__ = ["Layer", "Memory", "Model", "load"]

Source = str | os.PathLike[str] | bytes | bytearray | memoryview
Shapes = Mapping[str, Sequence[int]]
PRECISIONS = "exact", "fp16", "int8"
_DEFAULT_LIMITS = Limits()


class Memory(NamedTuple):
    """Bytes. Each session, and each thread that is running the model, has an arena of its own."""

    weights: int
    arena: int


def load(
    path_or_bytes: Source,
    *,
    threads: int | None = None,
    precision: str = "exact",
    limits: Limits = _DEFAULT_LIMITS,
    outputs: Sequence[str] | None = None,
    seed: int | None = None,
) -> Model:
    """Reads an ONNX or TFLite model. `precision="fp16"` computes in half precision on CPUs that have it.

    `precision="int8"` gives matrix products and tables 8-bit weights, and scales activations at run time.
    `outputs` names the tensors to give, inner ones too. `seed` makes random operators give the same at every call.
    """
    return load_with(path_or_bytes, Settings(threads, precision, limits, _checked_seed(seed)), outputs)


def load_with(
    path_or_bytes: Source, settings: Settings, outputs: Sequence[str] | None = None, weights_folder: str | None = None
) -> Model:
    """`load`, with what only the look-alikes ask for."""
    from pineon.formats import ModelFile

    bounds = _options(settings).limits  # a wrong option shows before the wait for the file
    names = None if outputs is None else items_of(outputs)
    if outputs is not None and not (names and all(isinstance(name, str) for name in names)):
        raise ArgumentError(f"load: outputs must be a list of tensors' names, not {shown(outputs)}")
    file = ModelFile.open(path_or_bytes, bounds)
    file.weights_folder = weights_folder
    return _from_file(file, names, settings)


def _from_file(file: ModelFile, outputs: tuple[str, ...] | None, settings: Settings) -> Model:
    from pineon.formats import read

    graph = read(file, settings.limits, outputs=outputs)
    # Only a model that never compiles again can let go of its file.
    lets_go = is_fixed(graph.inputs) and not (graph.optional_inputs or graph.variables)
    lets_go |= settings.precision == "int8" and not graph.optional_inputs  # or one that has weights of its own
    origin = Stored(file.bookmark() if lets_go else lambda: file, outputs)
    again = functools.partial(origin.fed, frozenset(), settings.limits)
    return Model(graph, **settings._asdict(), origin=origin, read_again=again, address=file.address)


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

    return _from_file(ModelFile(data, pieces), outputs, Settings(threads, precision, Limits(**limits), seed))


def _unpickle(*record: Any) -> Model:
    """Pickles of format 1 call this."""
    from pineon.pickling import format1

    return format1.model(*record)


def _checked_seed(seed: Any) -> int | None:
    if seed is not None and (isinstance(seed, bool) or not isinstance(seed, int | np.integer)):
        raise ArgumentError(f"load: seed must be None or an integer, not {shown(seed)}")
    return None if seed is None else operator.index(seed)


def _options(settings: Settings) -> Options:
    half = option("load", "precision", settings.precision, PRECISIONS) == "fp16" and _native.cpu()[0] == "neon-v8.2"
    return Options(thread_count("load", settings.threads), half, bounds_of(checked_limits(settings.limits)))


def _at_precision(graph: Graph, precision: str) -> Graph:
    if precision == "int8":
        from pineon.compiler.eight_bits import round_weights

        round_weights(graph)
    return graph


class Model:
    """A network, ready to run; get one from `load`. Threads may share it, and it survives `fork` and pickling.

    A model with fixed input shapes is compiled at once. It then lets go of the graph and its weights.
    """

    def __init__(
        self,
        graph: Graph,
        *,
        threads: int | None = None,
        precision: str = "exact",
        limits: Limits = _DEFAULT_LIMITS,
        seed: Seed = None,
        origin: Origin | None = None,
        read_again: Callable[[], Graph] | None = None,
        address: str | None = None,
    ) -> None:
        self._settings = Settings(threads, precision, checked_limits(limits), seed)
        options = _options(self._settings)
        self.threads = options.threads
        self.precision = "int8" if precision == "int8" else "fp16" if options.half else "exact"
        self.format = graph.format
        self.signatures = graph.signatures
        self.metadata = graph.metadata
        self.labels = graph.labels
        self.inputs = list(graph.inputs)
        self.optional_inputs = list(graph.optional_inputs)
        self.outputs = list(graph.outputs)
        self._origin = origin
        self._ends, self._address = ends_of(graph), address  # evidence for `pineon.vision`
        self._sessions = weakref.WeakValueDictionary[int, Session]()
        self._unused_inputs = frozenset(graph.unused_inputs)
        self._fed: dict[frozenset[str], Compiled] = {}
        self._workspaces = _native.Workspaces()
        self._compiled = Compiled(_at_precision(graph, precision), options, seed)
        self._read_again = read_again if graph.inputs and not (graph.variables or graph.keys) else None
        self._streams: Streams | None = None
        self._takes_only_inputs = not (self.optional_inputs or self._unused_inputs)
        self._own_session = self.session() if graph.variables else None
        if is_fixed(self.inputs):
            try:
                known = self.output_types()
            except (ShapeError, DTypeError, ArgumentError) as error:
                raise ModelError(str(error)) from error
            self.outputs = [
                spec._replace(**known[spec.name]._asdict()) if spec.name in known else spec for spec in self.outputs
            ]
            self._compiled.outputs = tuple(self.outputs)

    def run(self, inputs: Mapping[str, Array], out: Mapping[str, Array] | None = None) -> dict[str, Array]:
        """Takes and gives arrays by name. Outputs named in `out` are written there, and the others are new arrays."""
        if self._own_session:
            return self._own_session.run(inputs, out)
        compiled = self._compiled
        if not self._takes_only_inputs:
            compiled, inputs = self._compiled_for(inputs)
        return compiled.run(inputs, out, {}, self._workspaces)

    def __call__(self, *inputs: Array) -> Any:
        """Takes the inputs in order, and gives the output, or a tuple if there are several."""
        if self._own_session:
            return self._own_session(*inputs)
        return in_order(self.run(by_position(inputs, self._compiled.inputs)), self._compiled.outputs)

    def session(self, *, feedback: Mapping[str, str] | None = None, overlap: bool = False) -> Session:
        """One stream's state. `feedback` maps outputs to the inputs that they feed on the next call.

        With `overlap`, an input that is the last one moved along an axis costs only what is new.
        """
        if not isinstance(overlap, bool | np.bool_):
            raise ArgumentError(f"session: overlap must be True or False, not {shown(overlap)}")
        choose = None if self._takes_only_inputs else self._compiled_for
        session = Session(self._compiled, feedback, choose, self._overlap() if overlap else None)
        self._sessions[id(session)] = session
        return session

    def reset(self) -> None:
        """Puts the model's variables back as they were when it was loaded."""
        if self._own_session:
            self._own_session.reset()

    def output_types(self, shapes: Shapes | None = None) -> dict[str, TensorType]:
        """The shape and dtype of each output for these input shapes, but for those whose size depends on values."""
        program, fit = self._fitted(shapes)
        types = program.output_types(fit)
        return {spec.name: types[spec.name] for spec in self._compiled.outputs if spec.name in types}

    def layers(self, shapes: Shapes | None = None) -> list[Layer]:
        """The layers left after optimising, as far as the first branch, loop or size that depends on values."""
        program, fit = self._fitted(shapes)
        return program.layers(fit)

    def memory(self, shapes: Shapes | None = None) -> Memory:
        """What the model holds now. Given `shapes`, it is compiled for those, and the arena is what they need.

        Where sizes are free and only sessions have run it, the arena is the largest of theirs.
        """
        arena = self._workspaces.bytes + (self._own_session.arena_bytes if self._own_session else 0)
        has_usual_sizes = all(spec.default_shape is not None or is_fixed([spec]) for spec in self._compiled.inputs)
        if not (shapes or arena or has_usual_sizes):
            sessions = [reference() for reference in self._sessions.valuerefs()]
            arena = max((session.arena_bytes for session in sessions if session), default=0)
        elif shapes or not arena:
            program, fit = self._fitted(shapes)
            arena = fit.workspace_bytes if program.is_whole else max(arena, fit.workspace_bytes)
        return Memory(sum(each.weight_bytes() for each in (self._compiled, *self._fed.values())), arena)

    def profile(self, inputs: Mapping[str, Array] | None = None, runs: int = 1) -> list[Layer]:
        """Each step with its best time over some runs, on zeros by default. Layers that run together are one step."""
        if inputs is None:
            inputs = {name: np.zeros(*type) for name, type in self._input_types(None).items()}
        compiled, inputs = self._compiled_for(inputs)
        first, *others = (compiled.profile(inputs, self._workspaces) for _ in range(integer("profile", "runs", runs)))
        alike = [steps for steps in others if [step[:3] for step in steps] == [step[:3] for step in first]]
        return [min(steps, key=lambda step: step.seconds) for steps in zip(first, *alike, strict=True)]

    def __reduce__(self) -> tuple[Any, ...]:
        if self._origin is None:
            raise ModelError("cannot pickle a model that did not come from pineon.load")
        return self._origin.reduced(self._settings)

    def __repr__(self) -> str:
        inputs, outputs = (
            ", ".join(f"{quoted(spec.name)} {spec.dtype} {spec.shape}" for spec in specs)
            for specs in (self.inputs, self.outputs)
        )
        return f"<pineon.Model {inputs} -> {outputs}>"

    def _overlap(self) -> Overlap | None:
        if not (read := self._read_again):
            return None
        from pineon.compiler.overlap import Overlap, Streams

        precision = self.precision
        self._streams = self._streams or Streams(lambda: _at_precision(read(), precision), _options(self._settings))
        return Overlap(self._compiled, self._streams)

    def _compiled_for(self, inputs: Mapping[str, Array]) -> tuple[Compiled, Mapping[str, Array]]:
        """An optional input is a constant until it is given. One that no output needs is dropped."""
        if not isinstance(inputs, Mapping):
            return self._compiled, inputs
        if self._unused_inputs:
            inputs = {name: array for name, array in inputs.items() if name not in self._unused_inputs}
        names = frozenset(spec.name for spec in self.optional_inputs if spec.name in inputs)
        if not names or not isinstance(self._origin, Stored):
            return self._compiled, inputs
        if (compiled := self._fed.get(names)) is None:
            graph = _at_precision(self._origin.fed(names, self._settings.limits), self.precision)
            compiled = Compiled(graph, _options(self._settings), self._settings.seed)
            self._fed = dict([*self._fed.items(), (names, compiled)][-VARIANTS_KEPT:])
        return compiled, inputs

    def _fitted(self, shapes: Shapes | None) -> Fitted:
        return self._compiled.fitted(self._input_types(shapes))

    def _input_types(self, shapes: Shapes | None) -> dict[str, TensorType]:
        shapes = shapes or {}
        check_names("input", shapes, self._compiled.inputs, complete=False)
        types = {}
        for spec in self._compiled.inputs:
            shape = shapes.get(spec.name, spec.default_shape or spec.shape)
            if shape is None or None in shape:
                raise ShapeError(f"input {quoted(spec.name)} has the free shape {spec.shape}; give its sizes")
            sizes = tuple(integer(f"input {quoted(spec.name)}", "a size", n, 0) for n in shape)
            check_shape(spec, sizes)
            types[spec.name] = TensorType(sizes, spec.dtype)
        return types

"""`load` and `Model`: ONNX and TFLite files, run as they are."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from pineon import _native, pickling
from pineon.compiler.inference import Work, infer
from pineon.compiler.lowering import Layer
from pineon.compiler.planner import PLANS_KEPT, Options, PackedWeights, Segment, Stage
from pineon.compiler.validation import live_nodes, supported_nodes
from pineon.errors import ArgumentError, DTypeError, Error, ModelError, ShapeError
from pineon.graph.inputs import check_names, check_shape, checked_input
from pineon.graph.limits import Bounds, Budget, Limits, bounds_of, checked_limits
from pineon.graph.nodes import Graph
from pineon.graph.problems import Problems, quoted
from pineon.graph.specs import TensorSpec
from pineon.native.base import Array, RunFault, Shortcut, TensorType
from pineon.native.checks import check_out, dense, thread_count
from pineon.shapes.arguments import integer, option

if TYPE_CHECKING:
    from pineon.formats.files import ModelFile, Piece

__all__ = ["Layer", "Memory", "Model", "load"]

Source = str | os.PathLike[str] | bytes | bytearray | memoryview
Shapes = Mapping[str, Sequence[int]]
_DEFAULT_LIMITS = Limits()
_TRIAL_SIZE = 64  # for free heights and widths, when looking for unsupported nodes before any input is known


class Memory(NamedTuple):
    """Bytes. Each thread that is running the model has an arena of its own."""

    weights: int
    arena: int


def load(
    path_or_bytes: Source, *, threads: int | None = None, precision: str = "exact", limits: Limits = _DEFAULT_LIMITS
) -> Model:
    """Reads an ONNX or TFLite model. `precision="fp16"` computes in half precision on CPUs that have it."""
    from pineon.formats import ModelFile

    bounds = _options(threads, precision, limits).limits  # a wrong option shows before the wait for the file
    return _from_file(ModelFile.open(path_or_bytes, bounds), threads, precision, limits)


class _Stored(NamedTuple):
    """The origin of a model that was read from a file."""

    file: Callable[[], ModelFile]

    def reduced(self, threads: int | None, precision: str, limits: Limits) -> tuple[Any, ...]:
        file = self.file()
        stored = {"data": file.data, "pieces": file.pieces, "limits": limits._asdict()}
        return pickling.reduced("Model", {**stored, "threads": threads, "precision": precision})

    def fed(self, names: frozenset[str], limits: Limits) -> Graph:
        from pineon.formats import read

        return read(self.file(), limits, names)


class Origin(Protocol):
    """Where a model's graph came from."""

    def reduced(self, threads: int | None, precision: str, limits: Limits) -> tuple[Any, ...]: ...


def _from_file(file: ModelFile, threads: int | None, precision: str, limits: Limits) -> Model:
    from pineon.formats import read

    graph = read(file, limits)
    # Only a model that never plans again can let go of its file.
    origin = _Stored(file.bookmark() if _is_fixed(graph) and not graph.optional_inputs else lambda: file)
    return Model(graph, threads=threads, precision=precision, limits=limits, origin=origin)


def restored(data: bytes, pieces: Mapping[Piece, bytes], limits: Mapping[str, Any], **options: Any) -> Model:
    from pineon.formats import ModelFile

    return _from_file(ModelFile(data, pieces), limits=Limits(**limits), **options)


def _unpickle(*record: Any) -> Model:
    """Pickles of format 1 call this."""
    from pineon.pickling import format1

    return format1.model(*record)


def _is_fixed(graph: Graph) -> bool:
    return all(spec.shape is not None and None not in spec.shape for spec in graph.inputs)


def _options(threads: int | None, precision: str, limits: Limits) -> Options:
    half = option("load", "precision", precision, ("exact", "fp16")) == "fp16" and _native.cpu()[0] == "neon-v8.2"
    return Options(thread_count("load", threads), half, bounds_of(checked_limits(limits)))


class Model:
    """A network, ready to run; get one from `load`. Threads may share it, and it survives `fork` and pickling.

    A model with fixed input shapes is planned at once. It then lets go of the graph and its weights.
    """

    def __init__(
        self,
        graph: Graph,
        *,
        threads: int | None = None,
        precision: str = "exact",
        limits: Limits = _DEFAULT_LIMITS,
        origin: Origin | None = None,
    ) -> None:
        options = _options(threads, precision, limits)
        self.threads = options.threads
        self.precision = "fp16" if options.half else "exact"
        self.format = graph.format
        self.signatures = graph.signatures
        self.metadata = graph.metadata
        self.labels = graph.labels
        self.inputs = list(graph.inputs)
        self.optional_inputs = list(graph.optional_inputs)
        self.outputs = list(graph.outputs)
        self._specs = tuple(self.inputs)
        self._usual: tuple[Shortcut, Segment] | None = None
        self._output_names = [spec.name for spec in self.outputs]
        self._settings = threads, precision, checked_limits(limits)
        self._origin = origin
        self._variants: dict[frozenset[str], Model] = {}

        problems = Problems()
        for problem in graph.unsupported:
            problems.add(problem)
        nodes = supported_nodes(live_nodes(graph, options.limits), problems)
        work = Work(nodes, graph.constants, [spec.name for spec in self.inputs], self._output_names, graph.declared)
        fixed = _is_fixed(graph)
        if problems or not fixed:
            _try_out(work, self.inputs, options.limits, problems)
        stage = Stage(work, options, PackedWeights())
        self._first: Stage | Segment = stage
        if fixed:
            try:
                self._first = Segment(stage, self._input_types(None), share_weights=False)
            except (ShapeError, DTypeError, ArgumentError) as error:
                raise ModelError(str(error)) from error
            known = self.output_types()
            self.outputs = [
                spec._replace(**known[spec.name]._asdict()) if spec.name in known else spec for spec in self.outputs
            ]

    def run(self, inputs: Mapping[str, Array], out: Mapping[str, Array] | None = None) -> dict[str, Array]:
        """Takes and gives arrays by name. Outputs named in `out` are written there, and the others are new arrays."""
        if usual := self._usual:
            try:
                if (results := usual[0].run(inputs, out)) is not None:
                    return results
            except RunFault as fault:
                raise usual[1].blamed(fault) from None
        if variant := self._variant(inputs):
            return variant.run(inputs, out)
        values = self._checked(inputs)
        if out is not None:
            check_names("output", out, self.outputs, complete=False)
        waiting = dict(out) if out else {}  # arrays that are filled by a copy, at the end
        busy = [inputs[spec.name] for spec in self._specs] if out else []
        for segment in self._segments(values):
            if segment.makes_all(self._output_names):
                self._usual = segment.shortcut(values), segment
            direct = {}
            if waiting and not segment.lowered.trims:
                for name, result in zip(segment.results, segment.lowered.outputs, strict=True):
                    if name in waiting and _checked_out(name, waiting[name], result, busy).flags.aligned:
                        direct[name] = waiting.pop(name)
                        busy.append(direct[name])
            segment.run(values, direct)
        for name in waiting.keys() & values.keys():
            array = waiting[name]
            _checked_out(name, array, TensorType.of(values[name]), busy)[...] = values[name]
            values[name] = array
            busy.append(array)
        try:
            return {name: values[name] for name in self._output_names}
        except KeyError as missing:
            raise ModelError(f"output {quoted(missing.args[0])} is made only in a branch that was not taken") from None

    def __call__(self, *inputs: Array) -> Any:
        """Takes the inputs in order, and gives the output, or a tuple if there are several."""
        if len(inputs) != len(self._specs):
            names = ", ".join(quoted(spec.name) for spec in self._specs)
            raise ArgumentError(f"the model takes {len(self._specs)} inputs ({names}), and was given {len(inputs)}")
        results = self.run({spec.name: array for spec, array in zip(self._specs, inputs, strict=True)})
        outputs = tuple(results[name] for name in self._output_names)
        return outputs[0] if len(outputs) == 1 else outputs

    def output_types(self, shapes: Shapes | None = None) -> dict[str, TensorType]:
        """The shape and dtype of each output for these input shapes, but for those whose size depends on values."""
        segment = self._planned(self._input_types(shapes))
        trimmed = {trim.output for trim in segment.lowered.trims}
        types = {name: segment.lowered.outputs[n] for n, name in enumerate(segment.results) if n not in trimmed}
        return {name: types[name] for name in self._output_names if name in types}

    def layers(self, shapes: Shapes | None = None) -> list[Layer]:
        """The layers left after optimising, as far as the first size that depends on values."""
        return list(self._planned(self._input_types(shapes)).lowered.layers)

    def memory(self, shapes: Shapes | None = None) -> Memory:
        lowered = self._planned(self._input_types(shapes)).lowered
        return Memory(lowered.weight_bytes, lowered.arena_bytes)

    def profile(self, inputs: Mapping[str, Array] | None = None, runs: int = 1) -> list[Layer]:
        """Each step with its best time over some runs, on zeros by default. Layers that run together are one step."""
        if inputs is None:
            inputs = {name: np.zeros(*type) for name, type in self._input_types(None).items()}
        if variant := self._variant(inputs):
            return variant.profile(inputs, runs)
        timings = []
        for _ in range(integer("profile", "runs", runs)):
            values = self._checked(inputs)
            seconds: list[float] = []
            steps = []
            for segment in self._segments(values):
                segment.run(values, {}, seconds)
                steps += [_together([segment.lowered.layers[n] for n in step]) for step in segment.lowered.steps]
            timings.append(seconds)
        return [step._replace(seconds=min(times)) for step, *times in zip(steps, *timings, strict=True)]

    def __reduce__(self) -> tuple[Any, ...]:
        if self._origin is None:
            raise ModelError("cannot pickle a model that did not come from pineon.load")
        return self._origin.reduced(*self._settings)

    def __repr__(self) -> str:
        inputs, outputs = (
            ", ".join(f"{quoted(spec.name)} {spec.dtype} {spec.shape}" for spec in specs)
            for specs in (self.inputs, self.outputs)
        )
        return f"<pineon.Model {inputs} -> {outputs}>"

    def _variant(self, inputs: Mapping[str, Array]) -> Model | None:
        """The model in which the optional inputs that are given are no longer constants, if there are any."""
        given = inputs if isinstance(inputs, Mapping) else {}
        names = frozenset(spec.name for spec in self.optional_inputs if spec.name in given)
        if not names or not isinstance(self._origin, _Stored):
            return None
        if (variant := self._variants.get(names)) is None:
            threads, precision, limits = self._settings
            variant = Model(self._origin.fed(names, limits), threads=threads, precision=precision, limits=limits)
            self._variants = dict([*self._variants.items(), (names, variant)][-PLANS_KEPT:])
        return variant

    def _checked(self, inputs: Mapping[str, Array]) -> dict[str, Array]:
        check_names("input", inputs, self._specs, complete=True)
        return {spec.name: dense(checked_input(spec, inputs[spec.name])) for spec in self._specs}

    def _planned(self, values: Mapping[str, Array | TensorType]) -> Segment:
        return self._first if isinstance(self._first, Segment) else self._first.segment(values)

    def _segments(self, values: Mapping[str, Array]) -> Iterator[Segment]:
        """Each must have run, and added its results to `values`, before the next can be found."""
        segment = self._planned(values)
        yield segment
        while segment.next is not None:
            segment = segment.next.segment(values)
            yield segment

    def _input_types(self, shapes: Shapes | None) -> dict[str, TensorType]:
        shapes = shapes or {}
        check_names("input", shapes, self._specs, complete=False)
        types = {}
        for spec in self._specs:
            shape = shapes.get(spec.name, spec.default_shape or spec.shape)
            if shape is None or None in shape:
                raise ShapeError(f"input {quoted(spec.name)} has the free shape {spec.shape}; give its sizes")
            sizes = tuple(integer(f"input {quoted(spec.name)}", "a size", n, 0) for n in shape)
            check_shape(spec, sizes)
            types[spec.name] = TensorType(sizes, spec.dtype)
        return types


def _try_out(work: Work, specs: Sequence[TensorSpec], limits: Bounds, problems: Problems) -> None:
    """Raises one error for all that is unsupported, of which some shows only once there are shapes.

    The shapes here are guesses, so any other error is left for a run to find.
    """
    types = {}
    for spec in specs:
        if spec.shape is not None:
            guess = tuple((_TRIAL_SIZE if axis else 1) if n is None else n for axis, n in enumerate(spec.shape))
            types[spec.name] = TensorType(spec.default_shape or guess, spec.dtype)
    budget = Budget(limits)
    for spec in specs:
        budget.check(TensorType(tuple(1 if n is None else n for n in spec.shape or ()), spec.dtype))
    with contextlib.suppress(Error), np.errstate(all="ignore"):
        infer(work, types, budget, problems)
    if problems:
        raise problems.error()


def _checked_out(name: str, array: object, result: TensorType, busy: Sequence[Array]) -> Array:
    try:
        return check_out("run", array, result, busy)
    except Error as error:
        raise type(error)(f"output {quoted(name)}: {str(error).removeprefix('run: ')}") from None


def _together(layers: Sequence[Layer]) -> Layer:
    if len(layers) == 1:
        return layers[0]
    return layers[-1]._replace(
        name=f"{layers[0].name} .. {layers[-1].name}",
        op="+".join(layer.op for layer in layers),
        multiply_adds=sum(layer.multiply_adds for layer in layers),
        weight_bytes=sum(layer.weight_bytes for layer in layers),
        kernels=tuple(dict.fromkeys(kernel for layer in layers for kernel in layer.kernels)),
        padding=None,
    )

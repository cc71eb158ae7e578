"""One trace of a graph, as far as its first cut. It serves all the sizes that pass its guards."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from pineon import _native
from pineon._native import Fit, Workspaces
from pineon.compiler.caches import appended_inputs
from pineon.compiler.lowering import lower
from pineon.compiler.passes import optimize
from pineon.compiler.passes.layers import LAYERS, WEIGHTS
from pineon.compiler.tracing import trace
from pineon.compiler.windows import Padding
from pineon.compiler.work import Free, Pattern, Work
from pineon.definitions.builder import fault_error
from pineon.definitions.size_arithmetic import objects, whole_numbers
from pineon.definitions.tensor import Tensor
from pineon.definitions.weights import Weights
from pineon.errors import Error, ModelError
from pineon.graph.limits import Bounds, Budget
from pineon.graph.problems import MALFORMED, printable, quoted
from pineon.native.assembly import Assembly
from pineon.native.base import Array, RunFault, TensorType
from pineon.shapes.dims import Tape


class Options(NamedTuple):
    threads: int
    half: bool
    limits: Bounds


class Layer(NamedTuple):
    """One step of a plan. `shape` is its output's, as the plan holds it: images have their channels last."""

    name: str
    op: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    multiply_adds: int
    weight_bytes: int
    kernels: tuple[str, ...]
    padding: Padding | None = None  # (before, after) for each axis of a window
    seconds: float = 0.0


class _Inputs:
    """Turns the arrays of a first call into tensors of free sizes."""

    def __init__(self, work: Work, values: Mapping[str, Array]) -> None:
        self.tape = Tape()
        self._named: dict[Hashable, int] = {}
        self.tensors: dict[str, Tensor] = {}
        self.ports: list[tuple[str, list[int], np.dtype[Any], bool]] = []
        self.counted: dict[str, np.dtype[Any]] = {}  # the valued inputs whose elements are free sizes
        self.fixed: dict[str, tuple[bytes, TensorType]] = {}  # and the others, which are constants of this trace
        for name, port in work.inputs.items():
            array = values[name]
            if port.valued and (whole := whole_numbers(array)) is not None:
                self.counted[name] = array.dtype
                numbers = whole.ravel().tolist()
                pattern = _spelled(port.elements, len(numbers))
                sizes = [
                    self._size(number, expected, -np.inf) for number, expected in zip(numbers, pattern, strict=True)
                ]
                self.tensors[name] = Tensor(TensorType.of(array), sizes=objects(sizes, array.shape))
                self.ports.append((name, [*array.shape], whole.dtype, True))
            elif port.valued:
                self.fixed[name] = array.tobytes(), TensorType.of(array)
                self.tensors[name] = Tensor(TensorType.of(array), np.array(array))
                self.ports.append((name, [*array.shape], array.dtype, False))
            else:
                axes = [*zip(array.shape, _spelled(port.shape, array.ndim), strict=True)]
                shape = tuple(
                    self._size(size, expected, 0) if type(expected) is Free else size for size, expected in axes
                )
                self.tensors[name] = Tensor(TensorType(shape, array.dtype))
                self.ports.append(
                    (name, [-1 if type(expected) is Free else size for size, expected in axes], array.dtype, False)
                )

    def _size(self, value: int, expected: int | Free, least: float) -> int:
        """Where it is as expected, the comparison leaves a guard, and the two are one size from then on."""
        size: int = self.tape.symbol(value, least)
        if isinstance(expected, Free):
            expected = size if expected.name is None else self._named.setdefault(expected.name, size)
        return expected if size == expected else size


def _spelled(pattern: Pattern, count: int) -> tuple[int | Free, ...]:
    return pattern if pattern is not None and len(pattern) == count else (Free(),) * count


def _sizes_later_layers(rest: Work | None) -> bool:
    """As a voice's durations do. Rounding them otherwise would move all that follows."""
    if rest is None or not any(port.valued for port in rest.inputs.values()):
        return False
    return any(node.op in LAYERS and node.input(WEIGHTS) in rest.constants for node in rest.nodes)


class Program:
    def __init__(self, work: Work, values: Mapping[str, Array], options: Options, weights: Weights) -> None:
        try:
            with np.errstate(all="ignore"):  # a file may hold any number at all
                self._compile(work, values, options, weights)
        except Error:
            raise
        except MALFORMED as error:
            raise ModelError(f"the model is malformed: {printable(str(error), 1000)}") from error

    def _compile(self, work: Work, values: Mapping[str, Array], options: Options, weights: Weights) -> None:
        inputs, budget = _Inputs(work, values), Budget(options.limits)
        self._inputs, self._counted, self.fixed = [*work.inputs], inputs.counted, inputs.fixed
        g, self.results, self.calls, self.rest = trace(work, inputs.tensors, budget, weights)
        self._own_names = {name: name for name in (*work.inputs, *self.results)}
        self.is_whole = work.is_whole and not (self.calls or self.rest)
        optimize(g, options.half and not _sizes_later_layers(self.rest))
        self.appends = appended_inputs(g, self.results, work.inputs)
        lowered = lower(g, {name: x.type for name, x in inputs.tensors.items()})
        assembly, slot = Assembly(lowered.steps, lowered.arguments, inputs.tape), inputs.tape.slot
        self.trims, self.constants = lowered.trims, assembly.constants
        self.is_whole &= not self.trims
        self.packed = {id(cache): cache for step in lowered.steps if (cache := getattr(step.operator, "cache", None))}
        labels = [(name, op, pads and [[*map(slot, pad)] for pad in pads]) for name, op, pads in lowered.labels]
        self._steps = [
            (labels[step.place.node], n, turns)
            for step, (n, *_, turns) in zip(lowered.steps, assembly.steps, strict=True)
        ]
        self._dtypes = [y.dtype for y in lowered.outputs]
        names = [*self.results, *[""] * len(self.trims)]
        outputs = [(name, *assembly.slot_type(y)) for name, y in zip(names, lowered.outputs, strict=True)]
        self.native = _native.Program(
            {"inputs": inputs.ports, "outputs": outputs, "threads": options.threads} | assembly.parts()
        )

        allowance, fit = budget.left(), self.fit(values)
        assert fit is not None
        memory, *work_done = fit.used
        budget.spend(*work_done)
        budget.hold(int(memory))
        self.native.allow(*allowance)

    def fit(self, values: Mapping[str, Array]) -> Fit | None:
        """None if this trace does not hold for these inputs."""
        if not self.has_same_constants(values):
            return None
        arrays = self._arguments(values)
        return None if arrays is None else self.native.fit(arrays)

    def run_on(self, values: dict[Any, Array], workspaces: Workspaces) -> bool:
        """Adds its results to `values` in one native call, unless anything is unusual."""
        if self.trims or not self.has_same_constants(values):
            return False
        try:
            return self.native.run({}, None, workspaces, self._own_names, values) is not None
        except RunFault:
            return False  # the long way finds the same fault, and names its node

    def has_same_constants(self, values: Mapping[str, Any]) -> bool:
        """Whether the inputs that this trace took as constants are as they were."""
        for name, was in self.fixed.items():
            if not isinstance(x := values.get(name), np.ndarray) or (x.tobytes(), TensorType.of(x)) != was:
                return False
        return True

    def output_types(self, fit: Fit) -> dict[str, TensorType]:
        """But for those that are trimmed."""
        trimmed = {trim.output for trim in self.trims}
        types = zip(self.results, fit.outputs, self._dtypes, strict=False)
        return {name: TensorType(shape, dtype) for n, (name, (shape, _), dtype) in enumerate(types) if n not in trimmed}

    def run(
        self, fit: Fit, values: dict[str, Array], out: Mapping[str, Array], workspaces: Workspaces, timed: bool
    ) -> list[float]:
        """Adds its results to `values`, using the arrays in `out`."""
        arrays = [np.empty(shape, dtype) for (shape, _), dtype in zip(fit.outputs, self._dtypes, strict=True)]
        if out:
            arrays[: len(self.results)] = [out.get(*entry) for entry in zip(self.results, arrays, strict=False)]
        try:
            seconds = fit.run(workspaces, timed, *self._arguments(values) or (), *arrays)
        except RunFault as fault:
            raise self.blamed(fault, fit) from None
        for output, counter, axis in self.trims:
            arrays[output] = arrays[output][(slice(None),) * axis + (slice(arrays[counter].item()),)].copy()
        values.update(zip(self.results, arrays, strict=False))
        return seconds

    def blamed(self, fault: RunFault, fit: Fit) -> Exception:
        name, op, _ = self._steps[fit.covers[fault.args[0]][0]][0]
        return fault_error(fault, f"{printable(op)} node {quoted(name)}: ")

    def layers(self, fit: Fit) -> list[Layer]:
        layers = []
        for (name, op, pads), recipe, turns in self._steps:
            operator = fit.operator(recipe)
            (shape, dtype), counts = (
                operator.outputs[0],
                (fit.number(turns) * operator.multiply_adds, operator.weight_bytes),
            )
            padding = None if pads is None else tuple((fit.number(before), fit.number(after)) for before, after in pads)
            layers.append(Layer(name, op, shape, np.dtype(dtype), *counts, tuple(operator.kernels), padding))
        return layers

    def timed_layers(self, fit: Fit, seconds: Sequence[float]) -> list[Layer]:
        """Layers that run together are one."""
        layers = self.layers(fit)
        return [
            _together(layers[begin:end])._replace(seconds=time)
            for (begin, end), time in zip(fit.covers, seconds, strict=True)
        ]

    def _arguments(self, values: Mapping[str, Array]) -> list[Array] | None:
        arrays = [values[name] for name in self._inputs]
        for name, dtype in self._counted.items():
            whole = whole_numbers(values[name]) if values[name].dtype == dtype else None
            if whole is None:
                return None
            arrays[self._inputs.index(name)] = whole
        return arrays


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

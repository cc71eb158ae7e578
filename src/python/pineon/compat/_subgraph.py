"""One subgraph of a TFLite file with LiteRT's state around it: current shapes, and a buffer for each end."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numpy as np

from pineon.compat import _settings
from pineon.compat._description import Description, TensorInfo
from pineon.compat._errors import also
from pineon.compat._variables import Variables
from pineon.errors import ArgumentError, DTypeError, Error, ShapeError
from pineon.graph.inputs import check_shape, checked_input, fits
from pineon.graph.specs import TensorSpec
from pineon.model import Model
from pineon.native.base import Array
from pineon.shapes.arguments import Shape, shape, shown
from pineon.source import FileSource, Reading

_T = TypeVar("_T")
Details = dict[str, Any]


def _index(spec: TensorSpec) -> int:
    assert spec.tensor_index is not None
    return spec.tensor_index


class Subgraphs:
    """A file's subgraphs, each compiled when it is first used. They share their variables."""

    def __init__(self, source: FileSource, threads: int | None, keeps_all: bool = False) -> None:
        self.source, self.keeps_all, self.description = source, keeps_all, Description(source)
        self.threads, self.overlap = _settings.current().threads or threads, _settings.current().overlap
        self.variables = Variables()
        self._made: dict[int, Subgraph] = {}

    def __getitem__(self, number: int) -> Subgraph:
        if number not in self._made:
            if number not in range(count := len(self.description.counts)):
                raise ArgumentError(f"there is no subgraph {shown(number)}; the model has {count}")
            self._made[number] = Subgraph(self, number)
        return self._made[number]


class Subgraph:
    def __init__(self, all: Subgraphs, number: int) -> None:
        self._number, self._source, self._threads = number, all.source, all.threads
        self._overlap, self._keeps_all = all.overlap, all.keeps_all
        self._variables, self._description, self._count = all.variables, all.description, all.description.counts[number]
        self._description.read_ends(number)
        self._shapes: dict[int, Shape] = {}  # where they differ from the file's
        self._last: tuple[dict[int, Array], dict[str, Array]] | None = None  # the inputs and variables of an invoke
        self._compile({})
        self._inputs = {_index(spec): spec for spec in self._model.inputs}
        self.inputs = [_index(spec) for spec in self._model.inputs]
        self.outputs = [_index(spec) for spec in self._model.outputs]
        self._buffers: dict[int, Array] = {}
        self._feed: dict[str, Array] = {}
        self._reused: dict[str, Array] | None = None  # the outputs of known size; None until they are allocated

    def _reading(self, shapes: Mapping[int, Shape], outputs: tuple[int, ...] | None = None) -> Reading:
        return Reading(outputs, self._number, tuple(shapes.items()))

    def _compile(self, shapes: Mapping[int, Shape]) -> None:
        """With `shapes`, its inputs have those, whatever the file says."""
        model = Model(self._source, threads=self._threads, reading=self._reading(shapes))
        self._model, self._session = model, model.session(overlap=self._overlap)

    def info(self, index: int) -> TensorInfo:
        if not isinstance(index, int | np.integer) or not 0 <= index < self._count:
            raise ArgumentError(f"tensor index {shown(index)} is not in 0..{self._count - 1}")
        return self._description.tensor(self._number, int(index))

    def shape(self, index: int) -> Shape:
        return self._shapes.get(index, tuple(self.info(index).shape))

    def details(self, index: int) -> Details:
        info, sizes = self.info(index), self.shape(index)
        scales, zeros = np.frombuffer(info.scales, np.float32).copy(), np.frombuffer(info.zero_points, np.int32).copy()
        return {
            "name": info.name,
            "index": int(index),
            "shape": np.array(sizes, np.int32),
            "shape_signature": np.array(info.shape_signature if -1 in info.shape_signature else sizes, np.int32),
            "dtype": info.dtype.type,
            "quantization": (float(scales[0]), int(zeros[0])) if len(scales) == len(zeros) == 1 else (0.0, 0),
            "quantization_parameters": {
                "scales": scales,
                "zero_points": zeros,
                "quantized_dimension": info.quantized_dimension,
                "block_size": 0,
            },
            "sparsity_parameters": {},
        }

    def all_details(self) -> list[Details]:
        return [self.details(index) for index in range(self._count)]

    def _input(self, index: int) -> TensorSpec:
        name = self.info(index).name
        if index not in self._inputs:
            raise ArgumentError(f"tensor {index} ({shown(name)}) is not an input; the inputs are {self.inputs}")
        return self._inputs[index]

    def resize(self, index: int, size: object, strict: bool = False) -> None:
        spec, sizes = self._input(index), shape("resize_tensor_input", "the input", size)
        if strict:
            try:
                check_shape(spec, sizes)
            except ShapeError as error:
                raise also(ShapeError(f"with strict=True only free sizes may change: {error}"), RuntimeError) from None
        if sizes != self.shape(index):
            self._shapes[index], self._reused = sizes, None

    def allocate(self) -> None:
        if self._reused is not None:
            return
        shapes = {index: self.shape(index) for index in self._inputs}
        try:
            if not all(spec.shape is None or fits(shapes[_index(spec)], spec.shape) for spec in self._model.inputs):
                self._compile(shapes)
            types = self._model.output_types({spec.name: shapes[index] for index, spec in self._inputs.items()})
        except Error as error:
            raise also(error, RuntimeError) from error.__cause__
        self._buffers = {index: np.zeros(self.shape(index), spec.dtype) for index, spec in self._inputs.items()}
        self._feed = {spec.name: self._buffers[index] for index, spec in self._inputs.items()}
        reused = {}
        for spec in self._model.outputs:
            if (index := _index(spec)) not in self._buffers:
                self._buffers[index] = np.zeros(*types.get(spec.name, (self.shape(index), spec.dtype)))
                self._shapes[index] = self._buffers[index].shape
                if spec.name in types:
                    reused[spec.name] = self._buffers[index]
        self.reset_recurrent_layers()
        self._reused = reused

    def reset_recurrent_layers(self) -> None:
        """As in LiteRT, variables with handles stay as they are."""
        self._variables.reset(lambda key: key.startswith(f"{self._number}:") and "/" not in key)

    def buffer(self, index: int) -> Array:
        if self._reused is None:
            raise ArgumentError(f"tensor {index} is unallocated; call allocate_tensors() first")
        return self._buffers[index]

    def value(self, index: int) -> Array:
        name = self.info(index).name
        if index in self._inputs or index in self.outputs:
            return self.buffer(index)
        inputs, variables = self._last or ({}, {})
        reading = self._reading({n: x.shape for n, x in inputs.items()}, (int(index),))
        with self._source.compiling():
            graph = self._source.read(reading)
            if (constant := graph.constants.get(graph.outputs[0].name)) is not None:
                return np.array(constant)
        if not self._last:
            needs = "call invoke() first" if self._keeps_all else "pass experimental_preserve_all_tensors=True"
            raise ArgumentError(f"tensor {index} ({shown(name)}) is not an input, an output or a constant; {needs}")
        session = Model(self._source, threads=self._threads, reading=reading).session()
        session.set_variables(variables)
        (y,) = session.run({self._inputs[n].name: x for n, x in inputs.items()}).values()
        return y

    def set(self, index: int, value: object) -> None:
        spec, target = self._input(index), self.buffer(index)
        if type(value) is not np.ndarray or value.dtype != target.dtype or value.shape != target.shape:
            try:
                value = checked_input(spec._replace(shape=target.shape), value)
            except DTypeError as error:
                raise also(error, ValueError) from None
        target[...] = value

    def invoke(self, then: Callable[[], _T] | None = None) -> _T | None:
        """The variables stay as they were unless `then` succeeds too."""
        if self._reused is None:
            raise also(Error("the model is not ready; call allocate_tensors() before invoke()"), RuntimeError)
        if self._variables.holder is not self._session:
            self._variables.hand_to(self._session)
        if self._keeps_all:
            self._last = {n: self._buffers[n].copy() for n in self._inputs}, self._variables.values()
        ticket = object()
        try:
            self._run(ticket, self._reused)
            return then() if then else None
        except BaseException:
            self._session.undo(ticket)
            raise

    def _run(self, ticket: object, reused: dict[str, Array]) -> None:
        try:
            results = self._session.run_with(ticket, self._feed, reused)
        except Error as error:
            raise also(error, RuntimeError) from error.__cause__
        for spec in self._model.outputs if len(results) > len(reused) else ():
            if spec.name not in reused and (index := _index(spec)) not in self._inputs:
                self._buffers[index], self._shapes[index] = results[spec.name], results[spec.name].shape

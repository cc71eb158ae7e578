"""One subgraph of a TFLite file with LiteRT's state around it: current shapes, and a buffer for each end."""

from __future__ import annotations

import copy
import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pineon.compat import _settings
from pineon.compat._errors import also
from pineon.errors import ArgumentError, DTypeError, Error, ShapeError
from pineon.formats import ModelFile, tflite
from pineon.formats.tflite.description import TensorInfo
from pineon.graph.inputs import check_shape, checked_input, fits
from pineon.graph.limits import Limits, bounds_of
from pineon.graph.nodes import Graph
from pineon.graph.specs import TensorSpec
from pineon.model import Model
from pineon.native.base import Array
from pineon.session import all_or_nothing
from pineon.shapes.arguments import Shape, shape, shown

Details = dict[str, Any]


def _index(spec: TensorSpec) -> int:
    assert spec.tensor_index is not None
    return spec.tensor_index


class Subgraphs:
    """A file's subgraphs, each compiled when it is first used. They share their variables."""

    def __init__(self, file: ModelFile, threads: int | None, keeps_all: bool = False) -> None:
        self.file, self.keeps_all, self.description = file, keeps_all, tflite.describe(file.data)
        self.options, self.overlap = _settings.current().for_model(threads), _settings.current().overlap
        self.variables: dict[str, Array] = {}
        self._made: dict[int, Subgraph] = {}

    def __getitem__(self, number: int) -> Subgraph:
        if number not in self._made:
            if number not in range(count := len(self.description.tensors)):
                raise ArgumentError(f"there is no subgraph {shown(number)}; the model has {count}")
            self._made[number] = Subgraph(self, number)
        return self._made[number]


def _read(
    file: ModelFile, limits: Limits, number: int, shapes: Mapping[int, Shape], outputs: Sequence[int] | None = None
) -> Graph:
    """With `shapes`, its inputs have those, whatever the file says."""
    graph = tflite.read(file.data, bounds_of(limits), number, outputs)
    if shapes:
        graph.inputs = [spec._replace(shape=shapes[_index(spec)], default_shape=None) for spec in graph.inputs]
        graph.outputs = [spec._replace(shape=None, default_shape=None) for spec in graph.outputs]
    return graph


class Subgraph:
    def __init__(self, all: Subgraphs, number: int) -> None:
        self._number = number
        self._read = functools.partial(_read, all.file, all.options["limits"], number)
        self._options, self._overlap, self._keeps_all = all.options, all.overlap, all.keeps_all
        self.variables, self._tensors = all.variables, all.description.tensors[number]
        self._shapes: dict[int, Shape] = {}  # where they differ from the file's
        self._last: tuple[dict[int, Array], dict[str, Array]] | None = None  # the inputs and variables of an invoke
        self._compile({})
        self._inputs = {_index(spec): spec for spec in self._model.inputs}
        self.inputs = [_index(spec) for spec in self._model.inputs]
        self.outputs = [_index(spec) for spec in self._model.outputs]
        self._buffers: dict[int, Array] = {}
        self._reused: dict[str, Array] | None = None  # the outputs of known size; None until they are allocated

    def _compile(self, shapes: Mapping[int, Shape]) -> None:
        read = functools.partial(self._read, shapes)
        model = Model(read(), **self._options, read_again=read)
        session = model.session(overlap=self._overlap)
        session.state = self.variables
        self._model, self._session = model, session

    def info(self, index: int) -> TensorInfo:
        if not isinstance(index, int | np.integer) or not 0 <= index < len(self._tensors):
            raise ArgumentError(f"tensor index {shown(index)} is not in 0..{len(self._tensors) - 1}")
        return self._tensors[index]

    def shape(self, index: int) -> Shape:
        return self._shapes.get(index, tuple(self.info(index).shape))

    def details(self, index: int) -> Details:
        info, sizes = self.info(index), self.shape(index)
        scales, zeros = np.array(info.scales, np.float32), np.array(info.zero_points, np.int32)
        return {
            "name": info.name,
            "index": int(index),
            "shape": np.array(sizes, np.int32),
            "shape_signature": np.array(info.shape_signature if -1 in info.shape_signature else sizes, np.int32),
            "dtype": np.dtype(info.dtype).type,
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
        return [self.details(index) for index in range(len(self._tensors))]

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
        for key in [key for key in self.variables if key.startswith(f"{self._number}:") and "/" not in key]:
            del self.variables[key]

    def buffer(self, index: int) -> Array:
        if self._reused is None:
            raise ArgumentError(f"tensor {index} is unallocated; call allocate_tensors() first")
        return self._buffers[index]

    def value(self, index: int) -> Array:
        name = self.info(index).name
        if index in self._inputs or index in self.outputs:
            return self.buffer(index)
        inputs, variables = self._last or ({}, {})
        graph = self._read({n: x.shape for n, x in inputs.items()}, [index])
        if (constant := graph.constants.get(graph.outputs[0].name)) is not None:
            return constant
        if not self._last:
            needs = "call invoke() first" if self._keeps_all else "pass experimental_preserve_all_tensors=True"
            raise ArgumentError(f"tensor {index} ({shown(name)}) is not an input, an output or a constant; {needs}")
        session = Model(graph, **self._options).session()
        session.state = dict(variables)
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

    def invoke(self) -> None:
        return all_or_nothing(self.variables, self._invoke)

    def _invoke(self) -> None:
        if self._reused is None:
            raise also(Error("the model is not ready; call allocate_tensors() before invoke()"), RuntimeError)
        if self._keeps_all:
            self._last = {n: self._buffers[n].copy() for n in self._inputs}, copy.deepcopy(self.variables)
        try:
            results = self._session.run({spec.name: self._buffers[n] for n, spec in self._inputs.items()}, self._reused)
        except Error as error:
            raise also(error, RuntimeError) from error.__cause__
        for spec in self._model.outputs:
            if spec.name not in self._reused and (index := _index(spec)) not in self._inputs:
                self._buffers[index], self._shapes[index] = results[spec.name], results[spec.name].shape

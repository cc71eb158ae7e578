"""One subgraph of a TFLite file with LiteRT's state around it: current shapes, and a buffer for each end."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from pineon.errors import ArgumentError, DTypeError, Error, ShapeError
from pineon.formats import tflite
from pineon.formats.tflite.description import TensorInfo
from pineon.graph.inputs import check_shape, checked_input, fits
from pineon.graph.limits import bounds_of
from pineon.graph.nodes import Graph
from pineon.graph.specs import TensorSpec
from pineon.model import Model
from pineon.native.base import Array
from pineon.shapes.arguments import Shape, shape, shown

Details = dict[str, Any]


# Scripts catch the built-in errors that LiteRT raises.
class WrongDType(DTypeError, ValueError):
    pass


class NotReady(Error, RuntimeError):
    pass


class CannotResize(ShapeError, RuntimeError):
    pass


def _index(spec: TensorSpec) -> int:
    assert spec.tensor_index is not None
    return spec.tensor_index


class Subgraph:
    def __init__(
        self,
        content: bytes,
        number: int,
        tensors: Sequence[TensorInfo],
        threads: int | None,
        variables: dict[str, Array],
    ) -> None:
        """A model's signatures share their `variables`."""
        self._variables = variables
        self._content, self._number, self._tensors, self._threads = content, number, tensors, threads
        self._shapes: dict[int, Shape] = {}  # where they differ from the file's
        self._use(self._read())
        self._inputs = {_index(spec): spec for spec in self._model.inputs}
        self.inputs = [_index(spec) for spec in self._model.inputs]
        self.outputs = [_index(spec) for spec in self._model.outputs]
        self._buffers: dict[int, Array] = {}
        self._reused: dict[str, Array] | None = None  # the outputs of known size; None until they are allocated

    def _use(self, graph: Graph) -> None:
        self._model = Model(graph, threads=self._threads)
        self._session = self._model.session()
        self._session.state = self._variables

    def _read(self) -> Graph:
        return tflite.read(self._content, bounds_of(), subgraph=self._number)

    def _read_resized(self) -> Graph:
        graph = self._read()
        graph.inputs = [spec._replace(shape=self.shape(_index(spec)), default_shape=None) for spec in graph.inputs]
        graph.outputs = [spec._replace(shape=None, default_shape=None) for spec in graph.outputs]
        return graph

    def _info(self, index: int) -> TensorInfo:
        if not isinstance(index, int | np.integer) or not 0 <= index < len(self._tensors):
            raise ArgumentError(f"tensor index {shown(index)} is not in 0..{len(self._tensors) - 1}")
        return self._tensors[index]

    def shape(self, index: int) -> Shape:
        return self._shapes.get(index, tuple(self._info(index).shape))

    def details(self, index: int) -> Details:
        info, sizes = self._info(index), self.shape(index)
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
        name = self._info(index).name
        if index not in self._inputs:
            raise ArgumentError(f"tensor {index} ({shown(name)}) is not an input; the inputs are {self.inputs}")
        return self._inputs[index]

    def resize(self, index: int, size: object, strict: bool = False) -> None:
        spec, sizes = self._input(index), shape("resize_tensor_input", "the input", size)
        if strict:
            try:
                check_shape(spec, sizes)
            except ShapeError as error:
                raise CannotResize(f"with strict=True only free sizes may change: {error}") from None
        if sizes != self.shape(index):
            self._shapes[index], self._reused = sizes, None

    def allocate(self) -> None:
        if self._reused is not None:
            return
        if not all(spec.shape is None or fits(self.shape(_index(spec)), spec.shape) for spec in self._model.inputs):
            self._use(self._read_resized())
        types = self._model.output_types({spec.name: self.shape(index) for index, spec in self._inputs.items()})
        self._buffers = {index: np.zeros(self.shape(index), spec.dtype) for index, spec in self._inputs.items()}
        reused = {}
        for spec in self._model.outputs:
            if (index := _index(spec)) not in self._buffers:
                self._buffers[index] = np.zeros(*types.get(spec.name, (self.shape(index), spec.dtype)))
                self._shapes[index] = self._buffers[index].shape
                if spec.name in types:
                    reused[spec.name] = self._buffers[index]
        self._reused = reused

    def buffer(self, index: int) -> Array:
        name = self._info(index).name
        if self._reused is None:
            raise ArgumentError(f"tensor {index} is unallocated; call allocate_tensors() first")
        if index not in self._buffers:
            raise ArgumentError(f"tensor {index} ({shown(name)}) is not kept; only inputs and outputs can be read")
        return self._buffers[index]

    def set(self, index: int, value: object) -> None:
        spec, target = self._input(index), self.buffer(index)
        if type(value) is not np.ndarray or value.dtype != target.dtype or value.shape != target.shape:
            try:
                value = checked_input(spec._replace(shape=target.shape), value)
            except DTypeError as error:
                raise WrongDType(str(error)) from None
        target[...] = value

    def invoke(self) -> None:
        if self._reused is None:
            raise NotReady("the model is not ready; call allocate_tensors() before invoke()")
        results = self._session.run({spec.name: self._buffers[n] for n, spec in self._inputs.items()}, out=self._reused)
        for spec in self._model.outputs:
            if spec.name not in self._reused and (index := _index(spec)) not in self._inputs:
                self._buffers[index], self._shapes[index] = results[spec.name], results[spec.name].shape

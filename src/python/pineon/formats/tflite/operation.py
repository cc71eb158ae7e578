"""What a rule sees of one TFLite operator, and the table of rules.

A quantised tensor keeps its integers under the file's name. A rule that computes asks for `real` values and gives its
result to `store`, which dequantise and quantise as need be. One that only moves data uses `raw` and `store_raw`.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np

from pineon.errors import ModelError
from pineon.formats.tflite.flatbuffer import Table
from pineon.formats.tflite.tensors import FileTensor
from pineon.formats.tflite.variables import Variables
from pineon.formats.writer import Refusal, Writer
from pineon.native.types import FLOAT16, FLOAT32, INT64, Array
from pineon.store.region import Region

_OPTIONS, _CUSTOM_OPTIONS, _LARGE_OPTIONS_OFFSET, _LARGE_OPTIONS_SIZE = 4, 5, 9, 10

NONE, RELU, RELU_N1_TO_1, RELU6, TANH = range(5)
_CLAMPS = {RELU_N1_TO_1: (-1, 1), RELU6: (0, 6)}


class Reader(Protocol):
    """What the rules need of the whole file."""

    buffers: list[Table]
    file: Region
    variables: Variables

    @property
    def writer(self) -> Writer: ...

    def inline(self, number: int, arguments: Sequence[str], depth: int) -> list[str]:
        """Adds the nodes of another subgraph under names of their own, and gives its results."""


class Subgraph:
    """A subgraph's tensors, with their names in the graph. Constants are read on first use."""

    def __init__(
        self, reader: Reader, number: int, tensors: list[FileTensor], names: list[str], depth: int = 0
    ) -> None:
        self.reader, self.number, self.tensors, self.names, self.depth = reader, number, tensors, names, depth
        self.writer, self._buffers = reader.writer, reader.buffers
        self.computed: set[int] = set()
        self._ready: set[int] = set()
        self._real: dict[int, str] = {}
        self._parameters: dict[int, tuple[str, str]] = {}

    def tensor(self, index: int) -> FileTensor:
        if not 0 <= index < len(self.tensors):
            raise ModelError(f"the TFLite file refers to tensor {index}, of {len(self.tensors)}")
        return self.tensors[index]

    def made(self, index: int) -> str:
        """The name of an input of the subgraph or an output of an operator."""
        if (dtype := self.tensor(index).computed_dtype) is not None:
            self.writer.graph.declared[self.names[index]] = dtype
        self.computed.add(index)
        self._ready.add(index)
        return self.names[index]

    def raw(self, index: int) -> str:
        if index not in self._ready:
            tensor = self.tensor(index)
            if tensor.has_details:
                raise Refusal("blockwise or custom quantisation")
            data = tensor.data(self._buffers, self.reader.file, self.writer)
            if data is None and 0 in tensor.shape:
                self.writer.count_elements(tensor.name, tensor.shape)
                data = np.zeros(tensor.shape, tensor.dtype)
            if data is not None:
                self.writer.constants[self.names[index]] = data
            self._ready.add(index)
        return self.names[index]

    def parameters(self, tensor: FileTensor) -> tuple[str, str]:
        if tensor.index not in self._parameters:
            scale, zero_point = tensor.parameters()
            self._parameters[tensor.index] = self.writer.constant(scale), self.writer.constant(zero_point)
        return self._parameters[tensor.index]

    def real(self, index: int) -> str:
        if index not in self._real:
            name, tensor = self.raw(index), self.tensors[index]
            if tensor.quantized:
                name = self.writer.apply("DequantizeLinear", name, *self.parameters(tensor), **axis_of(tensor))
                self.writer.taken.add(name)  # others will read it, so it must keep this name
            self._real[index] = name
        return self._real[index]


def axis_of(tensor: FileTensor) -> dict[str, int]:
    return {"axis": tensor.axis} if tensor.scales.size > 1 else {}


class Operation:
    def __init__(self, subgraph: Subgraph, table: Table, name: str) -> None:
        self.subgraph, self.table, self.name = subgraph, table, name
        self.w = subgraph.writer
        self.inputs, self.outputs = table.integers(1), table.integers(2)
        self.options = table.table(_OPTIONS)

    def option(self, slot: int, code: str = "i", default: Any = 0) -> Any:
        return self.options.scalar(slot, code, default)

    def custom_options(self) -> memoryview:
        """Large files keep them after the flatbuffer."""
        offset, size = (self.table.scalar(slot, "Q") for slot in (_LARGE_OPTIONS_OFFSET, _LARGE_OPTIONS_SIZE))
        return self.table.file.span(offset, size) if offset > 1 else self.table.view(_CUSTOM_OPTIONS)

    def has(self, position: int) -> bool:
        return position < len(self.inputs) and self.inputs[position] != -1

    def input(self, position: int) -> FileTensor:
        if not self.has(position):
            raise ModelError(f"it lacks input {position}")
        return self.subgraph.tensor(self.inputs[position])

    def output(self, position: int = 0) -> FileTensor:
        if position >= len(self.outputs):
            raise ModelError(f"it lacks output {position}")
        return self.subgraph.tensor(self.outputs[position])

    def raw(self, position: int) -> str:
        if self.input(position).dtype.kind == "c":
            raise Refusal("dtype complex64")
        return self.subgraph.raw(self.inputs[position])

    def inline(self, number: int, arguments: Sequence[str]) -> list[str]:
        return self.subgraph.reader.inline(number, arguments, self.subgraph.depth + 1)

    def pairs(self, position: int) -> str:
        """A complex input, which has a last axis of two."""
        if self.input(position).dtype.kind != "c":
            raise ModelError(f"input {position} should be complex, and is {self.input(position).dtype}")
        return self.subgraph.raw(self.inputs[position])

    def real(self, position: int) -> str:
        self.raw(position)
        return self.subgraph.real(self.inputs[position])

    def weights(self, position: int) -> str:
        """`real`, for an operator on floats. The first weight-only files, from before int8, call their signs uint8."""
        tensor = self.input(position)
        if tensor.dtype != np.uint8 or not tensor.quantized or self.output().dtype.kind != "f":
            return self.real(position)
        w, value = self.w, self.value(position)
        if value is None:
            signed = w.apply("Cast", self.raw(position), to=np.dtype(np.int8))
        else:
            signed = w.constant(value.view(np.int8))
        return w.apply("DequantizeLinear", signed, self.subgraph.parameters(tensor)[0], **axis_of(tensor))

    def value(self, position: int) -> Array | None:
        return self.w.constants.get(self.raw(position))

    def known_ints(self, position: int) -> tuple[int, ...] | None:
        """An input of sizes or axes, flattened, if it is a constant."""
        value = self.value(position)
        if value is None:
            return None
        if value.dtype.kind != "i" or value.size > max(64, len(self.outputs)):
            raise ModelError(f"input {position} should be a few integers, and is {value.dtype} {value.shape}")
        return tuple(value.ravel().tolist())

    def axis(self, position: int) -> int:
        axes = self.known_ints(position)
        if axes is None:
            raise Refusal("an axis that is not a constant")
        if len(axes) != 1:
            raise ModelError(f"input {position} should be one axis, and has {len(axes)}")
        return axes[0]

    def sizes(self, position: int) -> str:
        """An input as the int64 vector that the IR takes for sizes and axes."""
        known = self.known_ints(position)
        if known is not None:
            return self.w.ints(*known)
        return self.w.apply("Reshape", self.w.apply("Cast", self.raw(position), to=INT64), self.w.ints(-1))

    def number(self, value: float, tensor: FileTensor) -> str:
        """A scalar that goes with the `real` values of a tensor."""
        dtype = FLOAT32 if tensor.quantized or tensor.dtype == FLOAT16 else tensor.dtype
        return self.w.constant(max(value, 0) if dtype.kind == "u" else value, dtype)

    def zero(self, position: int) -> Array:
        """The `raw` scalar that stands for zero in an input."""
        tensor = self.input(position)
        if tensor.quantized:
            return self.w.constants[self.subgraph.parameters(tensor)[1]]
        return self.w.widen(np.zeros((), tensor.dtype))

    def finished(self, result: str, activation: int = NONE, position: int = 0) -> str:
        """The `raw` form of an output's `real` values, after a fused activation."""
        w, tensor = self.w, self.output(position)
        if activation == RELU and (tensor.quantized or tensor.dtype.kind == "f"):
            result = w.apply("Relu", result)
        elif activation == RELU:
            result = w.apply("Max", result, self.number(0, tensor))
        elif activation in _CLAMPS:
            result = w.apply("Clip", result, *(self.number(bound, tensor) for bound in _CLAMPS[activation]))
        elif activation == TANH:
            result = w.apply("Tanh", result)
        elif activation != NONE:
            raise Refusal(f"fused activation {activation}")
        if tensor.quantized:
            result = w.apply("QuantizeLinear", result, *self.subgraph.parameters(tensor), **axis_of(tensor))
        return result

    def store(self, result: str, activation: int = NONE, position: int = 0) -> None:
        self.store_raw(self.finished(result, activation, position), position)

    def store_raw(self, result: str, position: int = 0) -> None:
        self.w.name_result(result, self.subgraph.made(self.output(position).index))

    def store_as(self, result: str, position: int = 0) -> None:
        """Stores the IR's int64 sizes or indices in the output's own type."""
        dtype = self.output(position).dtype
        self.store_raw(result if dtype == INT64 else self.w.apply("Cast", result, to=dtype), position)

    def output_names(self) -> list[str]:
        self.output(0)
        return [self.subgraph.made(index) for index in self.outputs]


Rule = Callable[[Operation], None]
RULES: dict[str, Rule] = {}


def rule(*names: str) -> Callable[[Rule], Rule]:
    """Registers a function for some builtin operators, or for custom ones as "custom operator <name>"."""

    def register(function: Rule) -> Rule:
        RULES.update(dict.fromkeys(names, function))
        return function

    return register

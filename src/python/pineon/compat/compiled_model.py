"""LiteRT's `CompiledModel`, on the CPU: `from pineon.compat.compiled_model import CompiledModel`."""

from __future__ import annotations

import enum
import os
from collections.abc import Mapping, Sequence
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np

from pineon.compat._description import SignatureInfo
from pineon.compat._errors import also, refusal
from pineon.compat._settings import unless_open
from pineon.compat._subgraph import Details, Subgraph, Subgraphs
from pineon.compat.tflite import opened
from pineon.errors import ArgumentError, Error, ShapeError, UnsupportedError
from pineon.native.base import Array
from pineon.shapes.arguments import shown
from pineon.source import FileSource

__all__ = [
    "CompiledModel", "CpuOptions", "Environment", "EnvironmentOptions", "HardwareAccelerator", "Options",
    "TensorBuffer",
]  # fmt: skip

if not TYPE_CHECKING:
    __getattr__ = refusal("LiteRT's compiled_model", "CpuKernelMode GpuOptions IntelOpenVinoOptions QualcommOptions")

_NO_KEY = "<placeholder signature>"
_HOST_MEMORY = 1


class HardwareAccelerator(enum.IntFlag):
    CPU = 1
    GPU = 2
    NPU = 4


class CpuOptions(SimpleNamespace):
    def __init__(self, num_threads: int = 0, **tuning: object) -> None:
        super().__init__(num_threads=num_threads, **tuning)


class Options(SimpleNamespace):
    def __init__(
        self,
        hardware_accelerators: HardwareAccelerator = HardwareAccelerator.CPU,
        cpu_options: CpuOptions | None = None,
        **of_others: object,
    ) -> None:
        super().__init__(hardware_accelerators=hardware_accelerators, cpu_options=cpu_options, **of_others)


class EnvironmentOptions(SimpleNamespace):
    """Where LiteRT finds its accelerators' libraries. They are only kept."""


class Environment(SimpleNamespace):
    @classmethod
    def create(cls, **options: object) -> Environment:
        return cls(**options)

    def close(self) -> None:
        """It holds nothing."""


def _failure(error: Error) -> Error:
    return also(error, RuntimeError)


class TensorBuffer:
    __getattr__ = refusal("TensorBuffer", "capsule")

    def __init__(self, array: Array) -> None:
        self.array = array

    @classmethod
    def create_from_host_memory(cls, data_array: Array) -> TensorBuffer:
        if not (isinstance(data_array, np.ndarray) and data_array.flags.c_contiguous):
            raise ArgumentError(f"data_array must be a C-contiguous array, not {shown(data_array)}")
        return cls(data_array)

    def _start(self, count: int, dtype: Any) -> Array:
        own = self.array
        if np.dtype(dtype) != own.dtype or not 0 <= count <= own.size:
            raise _failure(ShapeError(f"the buffer holds {own.size} of {own.dtype}, not {count} of {np.dtype(dtype)}"))
        return own.reshape(-1)[:count]

    def write(self, data_array: Array) -> None:
        array = np.asarray(data_array)
        self._start(array.size, array.dtype)[:] = array.ravel()

    def read(self, num_elements: int, output_dtype: Any) -> Array:
        return self._start(num_elements, output_dtype).copy()

    def get_tensor_details(self) -> Details:
        return {"dtype": self.array.dtype.name, "shape": list(self.array.shape)}

    def destroy(self) -> None:
        self.array = np.empty(0, self.array.dtype)


class CompiledModel:
    """A signature is named by its key or its position. Use a model from one thread at a time."""

    def __init__(
        self,
        source: FileSource,
        wanted: HardwareAccelerator | None,
        environment: Environment | None,
        options: Options | None,
    ) -> None:
        options = options or Options(wanted or HardwareAccelerator.CPU)
        if not options.hardware_accelerators & HardwareAccelerator.CPU:
            raise UnsupportedError(f"pineon runs on the CPU only, and not on {options.hardware_accelerators!r}")
        self.environment = environment or Environment()
        self._subgraphs = Subgraphs(source, unless_open((options.cpu_options or CpuOptions()).num_threads))
        main = self._subgraphs[0]
        inputs, outputs = ({main.info(n).name: n for n in indices} for indices in (main.inputs, main.outputs))
        self._signatures = self._subgraphs.description.signatures or {_NO_KEY: SignatureInfo(0, inputs, outputs)}

    @classmethod
    def from_file(
        cls,
        model_path: str | os.PathLike[str],
        hardware_accel: HardwareAccelerator | None = None,
        environment: Environment | None = None,
        options: Options | None = None,
    ) -> CompiledModel:
        return cls(opened(model_path, None), hardware_accel, environment, options)

    @classmethod
    def from_buffer(
        cls,
        model_data: bytes,
        hardware_accel: HardwareAccelerator | None = None,
        environment: Environment | None = None,
        options: Options | None = None,
    ) -> CompiledModel:
        return cls(opened(None, model_data), hardware_accel, environment, options)

    def close(self) -> None:
        self._signatures = {}
        vars(self).pop("_subgraphs", None)

    def is_fully_accelerated(self) -> bool:
        return True

    def get_num_signatures(self) -> int:
        return len(self._signatures)

    def get_signature_list(self) -> dict[str, dict[str, list[str]]]:
        return {key: {"inputs": [*each.inputs], "outputs": [*each.outputs]} for key, each in self._signatures.items()}

    def get_signature_index(self, key: str) -> int:
        return [*self._signatures].index(key) if key in self._signatures else -1

    def get_signature_by_index(self, index: int) -> dict[str, Any]:
        key = _named("signature", self._signatures, index)
        return {"key": key, **self.get_signature_list()[key]}

    def get_input_tensor_details(self, signature_key: str) -> dict[str, Details]:
        return {name: self._details(signature_key, "input", name) for name in self._ends(signature_key, "input")[1]}

    def get_output_tensor_details(self, signature_key: str) -> dict[str, Details]:
        return {name: self._details(signature_key, "output", name) for name in self._ends(signature_key, "output")[1]}

    def get_input_buffer_requirements(self, input_index: int, signature_index: int = 0) -> dict[str, Any]:
        return _requirements(self._buffer(signature_index, "input", input_index))

    def get_output_buffer_requirements(self, output_index: int, signature_index: int = 0) -> dict[str, Any]:
        return _requirements(self._buffer(signature_index, "output", output_index))

    def create_input_buffer_by_name(self, signature_key: str, input_name: str) -> TensorBuffer:
        return self._buffer(signature_key, "input", input_name)

    def create_output_buffer_by_name(self, signature_key: str, output_name: str) -> TensorBuffer:
        return self._buffer(signature_key, "output", output_name)

    def create_input_buffers(self, signature_index: int) -> list[TensorBuffer]:
        return [self._buffer(signature_index, "input", name) for name in self._ends(signature_index, "input")[1]]

    def create_output_buffers(self, signature_index: int) -> list[TensorBuffer]:
        return [self._buffer(signature_index, "output", name) for name in self._ends(signature_index, "output")[1]]

    def resize_input_tensor(
        self, input_index: int | str, dims: Sequence[int], signature_index: int | str = 0, strict: bool = True
    ) -> None:
        graph, ends = self._ends(signature_index, "input")
        graph.resize(ends[_named("input", ends, input_index)], dims, strict)

    def resize_input_tensor_by_name(
        self, signature_key: str, input_name: str, dims: Sequence[int], strict: bool = True
    ) -> None:
        self.resize_input_tensor(input_name, dims, signature_key, strict)

    def run_by_index(
        self, signature_index: int, input_buffers: Sequence[TensorBuffer], output_buffers: Sequence[TensorBuffer]
    ) -> None:
        inputs, outputs = (
            {_named(kind, self._ends(signature_index, kind)[1], n): each for n, each in enumerate(buffers)}
            for kind, buffers in (("input", input_buffers), ("output", output_buffers))
        )
        self.run_by_name(_named("signature", self._signatures, signature_index), inputs, outputs)

    def run_by_name(
        self, signature_key: str, input_map: Mapping[str, TensorBuffer], output_map: Mapping[str, TensorBuffer]
    ) -> None:
        (graph, inputs), (_, outputs) = (self._ends(signature_key, kind) for kind in ("input", "output"))
        if input_map.keys() != inputs.keys():
            raise _failure(ArgumentError(f"the signature takes the inputs {[*inputs]}, not {[*input_map]}"))
        targets = {outputs[_named("output", outputs, name)]: buffer for name, buffer in output_map.items()}
        graph.allocate()
        for name, buffer in input_map.items():
            own = graph.buffer(inputs[name])
            own[...] = buffer._start(own.size, own.dtype).reshape(own.shape)

        def write_outputs() -> None:
            for index, buffer in targets.items():
                buffer.write(graph.buffer(index))

        return graph.invoke(then=write_outputs)

    def _ends(self, signature: str | int, kind: str) -> tuple[Subgraph, dict[str, int]]:
        info = self._signatures[_named("signature", self._signatures, signature)]
        return self._subgraphs[info.subgraph], info.inputs if kind == "input" else info.outputs

    def _details(self, signature: str | int, kind: str, tensor: str | int) -> Details:
        graph, ends = self._ends(signature, kind)
        graph.allocate()
        details = graph.details(ends[_named(kind, ends, tensor)])
        plain = {"dtype": np.dtype(details["dtype"]).name, "shape": details["shape"].tolist()}
        return {"name": details["name"], "index": details["index"], **plain}

    def _buffer(self, signature: str | int, kind: str, tensor: str | int) -> TensorBuffer:
        details = self._details(signature, kind, tensor)
        return TensorBuffer(np.zeros(details["shape"], details["dtype"]))


def _named(kind: str, known: Mapping[str, object], which: str | int) -> str:
    if which not in (known if isinstance(which, str) else range(len(known))):
        raise _failure(ArgumentError(f"there is no {kind} {shown(which)}; the model has {[*known]}"))
    return which if isinstance(which, str) else [*known][which]


def _requirements(buffer: TensorBuffer) -> dict[str, Any]:
    return {"buffer_size": buffer.array.nbytes, "supported_types": [_HOST_MEMORY]}

"""`OrtValue` and `IOBinding`, over NumPy's arrays."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from pineon.compat._buffers import array_at
from pineon.compat._errors import also, refusal
from pineon.errors import ArgumentError, DTypeError, ShapeError, UnsupportedError
from pineon.graph.onnx_types import DTYPES
from pineon.native.base import Array
from pineon.shapes.arguments import shown

_TYPE_NAMES = {"float32": "float", "float64": "double"}


def type_name(dtype: np.dtype[Any]) -> str:
    return f"tensor({_TYPE_NAMES.get(dtype.name, dtype.name)})"


def _check_device(device_type: str) -> None:
    if device_type.lower() != "cpu":
        raise UnsupportedError(f"device_type must be 'cpu', where pineon runs, not {shown(device_type)}")


def _dtype(element_type: Any) -> np.dtype[Any]:
    """From NumPy's type, or ONNX's number for it."""
    if isinstance(element_type, int) and element_type not in DTYPES:
        raise DTypeError(f"element_type {element_type} is not one of ONNX's that pineon has: {sorted(DTYPES)}")
    return np.dtype(DTYPES[element_type] if isinstance(element_type, int) else element_type)


def _at(address: int, element_type: Any, shape: Sequence[int]) -> OrtValue:
    dtype = _dtype(element_type)
    size = math.prod(shape) * dtype.itemsize
    if size and not address:
        raise ArgumentError(f"buffer_ptr must be the address of {size} bytes, not {shown(address)}")
    return OrtValue(array_at(address, shape, dtype))


class OrtValue:
    __getattr__ = refusal("OrtValue", "as_sparse_tensor ort_value_from_sparse_tensor")

    def __init__(self, array: Array) -> None:
        self._array = array

    @classmethod
    def ortvalue_from_numpy(
        cls, numpy_obj: Array, /, device_type: str = "cpu", device_id: int = 0, vendor_id: int = -1
    ) -> OrtValue:
        _check_device(device_type)
        return cls(np.asarray(numpy_obj, order="C"))

    @classmethod
    def ortvalue_from_numpy_with_onnx_type(cls, data: Array, /, onnx_element_type: int) -> OrtValue:
        return cls.ortvalue_from_numpy(data.view(_dtype(onnx_element_type)))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls, shape: Sequence[int], element_type: Any, device_type: str = "cpu", device_id: int = 0, vendor_id: int = -1
    ) -> OrtValue:
        return cls.ortvalue_from_numpy(np.zeros(shape, _dtype(element_type)), device_type)

    @classmethod
    def from_dlpack(cls, data: Any, /) -> OrtValue:
        return cls.ortvalue_from_numpy(np.from_dlpack(data))

    def numpy(self) -> Array:
        return self._array

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self._array, dtype) if copy else np.asarray(self._array, dtype)

    def __dlpack__(self, **options: Any) -> Any:
        return self._array.__dlpack__(**options)

    def __dlpack_device__(self) -> Any:
        return self._array.__dlpack_device__()

    def shape(self) -> list[int]:
        return list(self._array.shape)

    def data_ptr(self) -> int:
        return self._array.ctypes.data

    def data_type(self) -> str:
        return type_name(self._array.dtype)

    def element_type(self) -> int:
        return next(code for code, dtype in DTYPES.items() if dtype == self._array.dtype)

    def tensor_size_in_bytes(self) -> int:
        return self._array.nbytes

    def device_name(self) -> str:
        return "cpu"

    def is_tensor(self) -> bool:
        return True

    def is_sparse_tensor(self) -> bool:
        return False

    has_value, is_tensor_sequence = is_tensor, is_sparse_tensor

    def update_inplace(self, data: Array | OrtValue) -> None:
        array, own = np.asarray(data), self._array
        if (array.dtype, array.size) != (own.dtype, own.size):
            problem = f"the OrtValue holds {own.dtype} {own.shape}, and cannot take {array.dtype} {array.shape}"
            raise also(ShapeError(problem), RuntimeError)
        own[...] = array.reshape(own.shape)


class IOBinding:
    """Inputs and outputs for `run_with_iobinding`. It reads the bound memory at each run."""

    def __init__(self, session: object) -> None:
        self.inputs: dict[str, OrtValue] = {}
        self.targets: dict[str, OrtValue | None] = {}
        self.results: dict[str, OrtValue] = {}

    def bind_cpu_input(self, name: str, arr_on_cpu: Array) -> None:
        self.inputs[name] = OrtValue.ortvalue_from_numpy(arr_on_cpu)

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self.inputs[name] = ortvalue

    def bind_input(
        self, name: str, device_type: str, device_id: int, element_type: Any, shape: Sequence[int], buffer_ptr: int
    ) -> None:
        _check_device(device_type)
        self.inputs[name] = _at(buffer_ptr, element_type, shape)

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: Any = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        _check_device(device_type)
        if buffer_ptr is not None and (element_type is None or shape is None):
            raise ArgumentError(f"output {shown(name)}: with buffer_ptr, give element_type and shape too")
        self.targets[name] = None if buffer_ptr is None else _at(buffer_ptr, element_type, shape or ())

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self.targets[name] = ortvalue

    def get_outputs(self) -> list[OrtValue]:
        values = {name: target or self.results.get(name) for name, target in self.targets.items()}
        if missing := [name for name, value in values.items() if value is None]:
            raise also(ArgumentError(f"output {shown(missing[0])} has no value until run_with_iobinding"), RuntimeError)
        return [value for value in values.values() if value]

    get_outputs_as_ortvaluevector = get_outputs

    def copy_outputs_to_cpu(self) -> list[Array]:
        return [value.numpy().copy() for value in self.get_outputs()]

    def clear_binding_inputs(self) -> None:
        self.inputs.clear()

    def clear_binding_outputs(self) -> None:
        self.targets.clear()
        self.results.clear()

    def synchronize_inputs(self) -> None:
        """There is no device to wait for."""

    synchronize_outputs = synchronize_inputs

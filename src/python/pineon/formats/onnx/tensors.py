"""ONNX's tensors: their types, and their data in each of the places where it may be kept."""

from __future__ import annotations

from typing import Any

import numpy as np

from pineon.errors import ModelError
from pineon.formats.files import ModelFile, Unreadable
from pineon.formats.onnx.protobuf import Message
from pineon.formats.writer import Refusal, Writer
from pineon.graph.onnx_types import DTYPES
from pineon.graph.problems import quoted
from pineon.native.types import FLOAT16, Array
from pineon.store.region import Region
from pineon.weights.weight import LARGE, nibbles

_NIBBLES = {21: np.dtype("u1"), 22: np.dtype("i1")}
_FOREIGN = {
    8: "string", 14: "complex64", 15: "complex128", 16: "bfloat16", 17: "float8", 18: "float8", 19: "float8",
    20: "float8", 21: "uint4", 22: "int4", 23: "float4", 24: "float8", 25: "uint2", 26: "int2", 27: "float6",
    28: "float6",
}  # fmt: skip

# TensorProto's fields.
_DIMS, _TYPE, _SEGMENT, _FLOATS, _INT32S, _INT64S, NAME, _RAW, _DOUBLES, _UINT64S = 1, 2, 3, 4, 5, 7, 8, 9, 10, 11
_EXTERNAL_DATA, _LOCATION = 13, 14


def dtype_of(code: int) -> np.dtype[Any]:
    if code in DTYPES:
        return DTYPES[code]
    if code in _FOREIGN:
        raise Refusal(f"dtype {_FOREIGN[code]}")
    raise ModelError(f"{code} is not an ONNX data type")


def has_nibbles(tensor: Message) -> bool:
    return tensor.integer(_TYPE) in _NIBBLES


class TensorReader:
    def __init__(self, writer: Writer, file: ModelFile) -> None:
        self.writer = writer
        self._file = file

    def dense(self, tensor: Message, widen_nibbles: bool = False) -> Array:
        """With `widen_nibbles`, 4-bit integers become bytes."""
        name, code, shape = tensor.text(NAME), tensor.integer(_TYPE), tensor.integers(_DIMS)
        dtype = _NIBBLES[code] if code in _NIBBLES and widen_nibbles else dtype_of(code)
        elements = self.writer.count_elements(name, shape)
        count = (elements + 1) // 2 if code in _NIBBLES else elements
        if _SEGMENT in tensor:
            raise Refusal("a tensor stored in segments")
        if tensor.integer(_LOCATION) == 1:
            region = self._external(name, tensor, count * dtype.itemsize)
            raw = region.tensor(0, len(region.data))
        elif _RAW in tensor or (
            dtype == np.float32 and tensor.bytes_in(_FLOATS) >= LARGE and tensor.count(_FLOATS) == 1
        ):
            raw = self._file.main.tensor(*tensor.span(_RAW if _RAW in tensor else _FLOATS))
        else:
            raw = _typed_data(tensor, dtype).view(np.uint8)
        if raw.nbytes != count * dtype.itemsize:
            raise ModelError(
                f"tensor {quoted(name)} holds {raw.nbytes} bytes, "
                f"but {dtype} {tuple(shape)} takes {count * dtype.itemsize}"
            )
        flat = raw != 0 if dtype == np.bool_ else raw.view(dtype)
        if code in _NIBBLES:
            self.writer.allocate(elements)
            flat = nibbles(flat, elements)
        return self.writer.widen(flat).reshape(shape)

    def sparse(self, tensor: Message) -> Array:
        name = tensor.message(1).text(NAME)
        values, indices = (np.asarray(self.dense(tensor.message(field))) for field in (1, 2))
        shape = tensor.integers(3)
        count = self.writer.count_elements(name, shape)
        self.writer.allocate(count * values.itemsize)
        bounds = shape if indices.ndim == 2 else [count]
        if (
            values.ndim != 1
            or indices.dtype.kind != "i"
            or not bounds
            or indices.shape not in (values.shape, (values.size, len(shape)))
            or ((indices < 0) | (indices >= np.array(bounds))).any()
        ):
            raise ModelError(f"the indices of sparse tensor {quoted(name)} do not fit its values and shape")
        dense = np.zeros(bounds, values.dtype)
        dense[tuple(indices.reshape(values.size, len(bounds)).T)] = values
        return dense.reshape(shape)

    def _external(self, name: str, tensor: Message, size: int) -> Region:
        entries = {entry.text(1): entry.text(2) for entry in tensor.messages(_EXTERNAL_DATA)}
        location = entries.get("location", "")
        where = f"tensor {quoted(name)} is kept in {quoted(location)}"
        numbers = entries.get("offset", "0"), entries.get("length", str(size))
        if not all(text.removeprefix("-").isdecimal() and len(text) <= 20 for text in numbers):
            raise ModelError(f"{where}, at an offset or a length that is not a number of 64 bits")
        offset, length = map(int, numbers)
        if offset < 0 or length != size:
            raise ModelError(f"{where}, as {length} bytes at offset {offset}, but its shape takes {size}")
        try:
            return self._file.piece((location, offset, size), self.writer.allocate)
        except Unreadable as reason:
            raise ModelError(f"{where}, which {reason}") from reason.__cause__


def _typed_data(tensor: Message, dtype: np.dtype[Any]) -> Array:
    if dtype == np.float32:
        return tensor.array(_FLOATS, "<f4")
    if dtype == np.float64:
        return tensor.array(_DOUBLES, "<f8")
    field = _INT64S if dtype == np.int64 else _UINT64S if dtype in (np.uint32, np.uint64) else _INT32S
    return tensor.integer_array(field).astype(np.uint16 if dtype == FLOAT16 else dtype)

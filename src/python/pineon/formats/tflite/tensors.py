"""TFLite's tensors: their descriptions, and their data, dense or sparse."""

from __future__ import annotations

from typing import Any

import numpy as np

from pineon.errors import ModelError
from pineon.formats.tflite.flatbuffer import Table
from pineon.formats.writer import Refusal, Writer
from pineon.graph.problems import quoted
from pineon.native.types import Array
from pineon.store.region import Region
from pineon.weights.weight import nibbles

INT4, _RESOURCE = 17, 13
_DTYPES = {
    code: np.dtype(name)
    for code, name in {
        0: "f4", 1: "f2", 2: "i4", 3: "u1", 4: "i8", 6: "?", 7: "i2", 8: "c8", 9: "i1", 10: "f8", 12: "u8", 15: "u4",
        16: "u2", INT4: "i1",
    }.items()
}  # fmt: skip
_QUANTIZABLE = {code for code, dtype in _DTYPES.items() if dtype.kind in "iu" and dtype.itemsize <= 2}
_HELD_OTHERWISE = (1, 8)  # float16 as float32, and complex64 as pairs
_FOREIGN = {
    5: "string", 11: "complex128", 13: "resource", 14: "variant", 18: "bfloat16", 19: "int2", 20: "uint4",
    21: "float8", 22: "float8",
}  # fmt: skip

# The slots of Tensor, and of QuantizationParameters.
_SHAPE, _TYPE, _BUFFER, _NAME, _QUANTIZATION, _VARIABLE, _SPARSITY, _SIGNATURE, _EXTERNAL = 0, 1, 2, 3, 4, 5, 6, 7, 10
_SCALE, _ZERO_POINT, _DETAILS_TYPE, _AXIS = 2, 3, 4, 6


def dtype_of(code: int) -> np.dtype[Any]:
    if code in _DTYPES:
        return _DTYPES[code]
    if code in _FOREIGN:
        raise Refusal(f"dtype {_FOREIGN[code]}")
    raise ModelError(f"{code} is not a TFLite tensor type")


def _place_of(buffer: Table) -> tuple[int, int]:
    """The position and the length of a buffer's data, which newer files keep after the flatbuffer."""
    offset = buffer.scalar(1, "Q")
    return (offset, buffer.scalar(2, "Q")) if offset > 1 else buffer.place(0)


def buffer_bytes(buffer: Table) -> memoryview:
    return buffer.file.span(*_place_of(buffer))


class FileTensor:
    """`shape` is the one that the file stores, which holds only for the inputs' stored shapes."""

    __slots__ = ("axis", "code", "has_details", "index", "name", "scales", "shape", "table", "zero_points")

    def __init__(self, table: Table, index: int) -> None:
        self.table, self.index = table, index
        self.name = table.text(_NAME)
        self.shape = table.integers(_SHAPE)
        self.code: int = table.scalar(_TYPE, "b")
        quantization = table.table(_QUANTIZATION)
        self.scales = quantization.array(_SCALE, "<f4")
        self.zero_points = quantization.array(_ZERO_POINT, "<i8")
        self.axis: int = quantization.scalar(_AXIS, "i")
        self.has_details = quantization.scalar(_DETAILS_TYPE, "B") != 0

    @property
    def dtype(self) -> np.dtype[Any]:
        return dtype_of(self.code)

    @property
    def computed_dtype(self) -> np.dtype[Any] | None:
        """The dtype that the graph must give it, unless that is not the file's own."""
        return None if self.code in _HELD_OTHERWISE else _DTYPES.get(self.code)

    @property
    def is_variable(self) -> bool:
        return bool(self.table.scalar(_VARIABLE, "?"))

    @property
    def is_handle(self) -> bool:
        return self.code == _RESOURCE

    @property
    def shape_signature(self) -> tuple[int, ...]:
        return self.table.integers(_SIGNATURE) or self.shape

    @property
    def quantized(self) -> bool:
        """Old converters give plain integers a scale of zero, and LiteRT ignores the scale of wide ones."""
        scales = self.scales
        return scales.size > 0 and self.code in _QUANTIZABLE and (scales.size > 1 or bool(scales[0] != 0))

    def parameters(self) -> tuple[Array, Array]:
        """The checked scale and zero point: scalars, or vectors along `axis`."""
        scales, zeros, dtype = self.scales, self.zero_points, self.dtype
        low = -(1 << (8 * dtype.itemsize - 1)) if dtype.kind == "i" else 0
        high = low + (1 << 8 * dtype.itemsize)
        if scales.size == 1 and zeros.size <= 1:
            zero = int(zeros[0]) if zeros.size else 0
            if 0 < float(scales[0]) < np.inf and low <= zero < high:
                return scales.reshape(()), np.array(zero, dtype)
        elif (
            0 <= self.axis < len(self.shape)
            and scales.size == self.shape[self.axis]
            and zeros.size in (1, scales.size)
            and 0 <= scales.min() <= scales.max() < np.inf
            and low <= int(zeros.min()) <= int(zeros.max()) < high
        ):
            return scales, np.resize(zeros, scales.size).astype(dtype) if zeros.size == 1 else zeros.astype(dtype)
        raise ModelError(
            f"tensor {quoted(self.name)}, {dtype} {self.shape[:16]}, has an impossible quantisation along axis "
            f"{self.axis}: {scales.size} scales, {scales[:3].tolist()}, and {zeros.size} zero points, "
            f"{zeros[:3].tolist()}"
        )

    def data(self, buffers: list[Table], file: Region, writer: Writer) -> Array | None:
        """The contents of a constant, or None for any other tensor."""
        table = self.table
        if table.scalar(_EXTERNAL, "I"):
            raise Refusal("weights in another file")
        if self.is_variable:
            raise Refusal("a variable tensor")
        index = table.scalar(_BUFFER, "I")
        if index and index >= len(buffers):
            raise ModelError(f"tensor {quoted(self.name)} is in buffer {index}, of {len(buffers)}")
        start, length = _place_of(buffers[index]) if index else (0, 0)
        if start + length > len(file.data):
            raise table.file.outside(start + length)
        sparse = _SPARSITY in table
        if not length and not sparse:
            return None
        count, dtype = writer.count_elements(self.name, self.shape), self.dtype
        if dtype.kind == "c":
            raise Refusal("a complex constant")
        if sparse:
            writer.allocate(count * dtype.itemsize)
            values = file.bytes_in((start, start + length - length % dtype.itemsize)).view(dtype)
            from pineon.formats.tflite.sparsity import densify

            return writer.widen(densify(self.name, self.shape, table.table(_SPARSITY), values, writer))
        size = (count + 1) // 2 if self.code == INT4 else count * dtype.itemsize
        if length < size:
            raise ModelError(f"tensor {quoted(self.name)} holds {length} bytes, but {dtype} {self.shape} takes {size}")
        # Another tensor may have all of a buffer that this one has the start of.
        raw = file.tensor(start, start + size) if size == length else file.bytes_in((start, start + size)).copy()
        if self.code == INT4:
            writer.allocate(count)
            flat = nibbles(raw.view(np.int8), count)
        elif dtype == np.bool_:
            writer.allocate(count)
            flat = raw != 0
        else:
            flat = raw.view(dtype)
        return writer.widen(flat).reshape(self.shape)

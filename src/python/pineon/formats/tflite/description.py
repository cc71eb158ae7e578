"""A TFLite file's own account of its tensors and signatures, for code that mimics LiteRT's interpreter."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from pineon.formats.tflite.flatbuffer import Flatbuffer, Table
from pineon.formats.tflite.tensors import FileTensor
from pineon.formats.writer import Array, Refusal

# The slots of Model, and of SubGraph.
VERSION, CODES, SUBGRAPHS, BUFFERS, METADATA, SIGNATURES = 0, 1, 2, 4, 6, 7
TENSORS, INPUTS, OUTPUTS, OPERATORS = 0, 1, 2, 3


class TensorInfo(NamedTuple):
    index: int  # type: ignore[assignment]
    name: str
    shape: tuple[int, ...]
    shape_signature: tuple[int, ...]
    dtype: np.dtype[Any]
    scales: Array
    zero_points: Array
    quantized_dimension: int


class SignatureInfo(NamedTuple):
    subgraph: int
    inputs: dict[str, int]
    outputs: dict[str, int]


class Description(NamedTuple):
    tensors: list[list[TensorInfo]]  # for each subgraph
    signatures: dict[str, SignatureInfo]


def signatures(model: Table) -> dict[str, SignatureInfo]:
    def tensors(signature: Table, slot: int) -> dict[str, int]:
        return {entry.text(0): entry.scalar(1, "I") for entry in signature.tables(slot)}

    return {
        signature.text(2): SignatureInfo(signature.scalar(4, "I"), tensors(signature, 0), tensors(signature, 1))
        for signature in model.tables(SIGNATURES)
    }


def _info(tensor: FileTensor) -> TensorInfo:
    try:
        dtype = tensor.dtype
    except Refusal:
        dtype = np.dtype(object)
    scales, zero_points = tensor.scales.copy(), tensor.zero_points.astype(np.int32)
    return TensorInfo(
        tensor.index, tensor.name, tensor.shape, tensor.shape_signature, dtype, scales, zero_points, tensor.axis
    )


def describe(data: bytes) -> Description:
    model = Flatbuffer(data).root()
    tensors = [
        [_info(FileTensor(table, index)) for index, table in enumerate(subgraph.tables(TENSORS))]
        for subgraph in model.tables(SUBGRAPHS)
    ]
    return Description(tensors, signatures(model))

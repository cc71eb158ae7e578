"""A TFLite file's own account of its tensors and signatures, as plain data, for the LiteRT look-alike."""

from __future__ import annotations

from typing import Any

import numpy as np

from pineon.formats.tflite.flatbuffer import Flatbuffer, Table
from pineon.formats.tflite.tensors import FileTensor
from pineon.formats.writer import Refusal
from pineon.records import NamedTuple

# The slots of Model, and of SubGraph.
VERSION, CODES, SUBGRAPHS, BUFFERS, METADATA, SIGNATURES = 0, 1, 2, 4, 6, 7
TENSORS, INPUTS, OUTPUTS, OPERATORS = 0, 1, 2, 3


class SignatureInfo(NamedTuple):
    subgraph: int
    inputs: dict[str, int]
    outputs: dict[str, int]


def signatures(model: Table) -> dict[str, SignatureInfo]:
    def tensors(signature: Table, slot: int) -> dict[str, int]:
        return {entry.text(0): entry.scalar(1, "I") for entry in signature.tables(slot)}

    return {
        signature.text(2): SignatureInfo(signature.scalar(4, "I"), tensors(signature, 0), tensors(signature, 1))
        for signature in model.tables(SIGNATURES)
    }


def signatures_in(data: bytes) -> dict[str, SignatureInfo]:
    return signatures(Flatbuffer(data).root())


def tensor_counts(data: bytes) -> list[int]:
    return [subgraph.length(TENSORS) for subgraph in Flatbuffer(data).root().tables(SUBGRAPHS)]


def tensors_in(data: bytes, number: int, only_ends: bool) -> dict[int, tuple[Any, ...]]:
    subgraph = Flatbuffer(data).root().tables(SUBGRAPHS)[number]
    ends = {*subgraph.integers(INPUTS), *subgraph.integers(OUTPUTS)}
    tables = enumerate(subgraph.tables(TENSORS))
    return {index: _info(FileTensor(table, index)) for index, table in tables if index in ends or not only_ends}


def _info(tensor: FileTensor) -> tuple[Any, ...]:
    try:
        dtype = tensor.dtype.str
    except Refusal:
        dtype = "O"
    scales, zero_points = tensor.scales.tobytes(), tensor.zero_points.astype(np.int32).tobytes()
    return tensor.name, tensor.shape, tensor.shape_signature, dtype, scales, zero_points, tensor.axis

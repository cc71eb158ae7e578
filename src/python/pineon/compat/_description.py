"""A TFLite file's own account of its tensors and signatures, which LiteRT's interpreter gives."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from pineon.records import NamedTuple
from pineon.source import FileSource


class TensorInfo(NamedTuple):
    name: str
    shape: tuple[int, ...]
    shape_signature: tuple[int, ...]
    dtype_name: str
    scales: bytes  # float32
    zero_points: bytes  # int32
    quantized_dimension: int

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(self.dtype_name)


class SignatureInfo(NamedTuple):
    subgraph: int
    inputs: dict[str, int]
    outputs: dict[str, int]


class Description:
    """Each piece is read when it is first asked for: most scripts want only a model's ends."""

    def __init__(self, source: FileSource) -> None:
        self._source = source
        self._tensors: dict[tuple[int, int], TensorInfo] = {}
        self.counts: tuple[int, ...] = self._ask("tensor_counts")  # for each subgraph

    @functools.cached_property
    def signatures(self) -> dict[str, SignatureInfo]:
        return {key: SignatureInfo(number, dict(x), dict(y)) for key, (number, x, y) in self._ask("signatures_in")}

    def read_ends(self, subgraph: int) -> None:
        self._tensors |= {
            (subgraph, index): TensorInfo(*info) for index, info in self._ask("tensors_in", subgraph, True)
        }

    def tensor(self, subgraph: int, index: int) -> TensorInfo:
        if (subgraph, index) not in self._tensors:
            self._tensors |= {(subgraph, n): TensorInfo(*info) for n, info in self._ask("tensors_in", subgraph, False)}
        return self._tensors[subgraph, index]

    def _ask(self, question: str, *arguments: int) -> Any:
        def answer() -> Any:
            from pineon.formats.tflite import description

            return getattr(description, question)(self._source.file.data, *arguments)

        return self._source.note((question, arguments), answer)

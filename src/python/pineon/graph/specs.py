"""What a model says about its inputs and outputs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from pineon.records import NamedTuple

if TYPE_CHECKING:
    from pineon.native.quantization import Quantization


class TensorSpec(NamedTuple):
    """An input or an output of a model."""

    name: str
    shape: tuple[int | None, ...] | None  # None for a free size, or in place of the tuple for a free rank
    dtype: np.dtype[Any]
    quantization: Quantization | None = None
    dim_names: tuple[str | None, ...] | None = None  # ONNX's names for the free sizes
    default_shape: tuple[int, ...] | None = None  # the sizes that a TFLite file stores for a free shape
    tensor_index: int | None = None  # the tensor's number in a TFLite file

    def zeros(self, shape: Sequence[int]) -> np.ndarray[Any, Any]:
        """A tensor that stands for 0, which for a quantised one is its zero point."""
        q = self.quantization
        return np.full(shape, q.zero_point if q is not None and q.axis is None else 0).astype(self.dtype)

    def held(self, order: Sequence[int]) -> TensorSpec:
        """As a session holds it, where it is a cache that grows in place."""
        return TensorSpec(held_name(self.name), tuple((self.shape or ())[axis] for axis in order), self.dtype)


class Signature(NamedTuple):
    """A TFLite signature: its own names for the graph's inputs and outputs."""

    inputs: dict[str, str]
    outputs: dict[str, str]


def held_name(name: str) -> str:
    return f"{name}\0"


def is_fixed(specs: Sequence[TensorSpec]) -> bool:
    return all(spec.shape is not None and None not in spec.shape for spec in specs)

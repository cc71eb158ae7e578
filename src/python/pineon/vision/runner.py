"""Runs a model on one of its inputs, with zeros for any others."""

from __future__ import annotations

from collections.abc import Callable, Mapping

import numpy as np

from pineon.errors import ShapeError
from pineon.graph.specs import TensorSpec
from pineon.model import Model
from pineon.native.base import Array
from pineon.ops.quantization import dequantize


class Runner:
    def __init__(self, model: Model, note: Callable[[str], None]) -> None:
        self.model, self._note = model, note
        self._zeros: dict[str, Array] = {}

    def run(self, name: str, tensor: Array) -> dict[str, Array]:
        return self.model.run(self._others(name, tensor.shape) | {name: tensor})

    def other_shapes(self, name: str, shape: tuple[int, ...]) -> dict[str, tuple[int, ...]]:
        return {other: array.shape for other, array in self._others(name, shape).items()}

    def reals(self, outputs: Mapping[str, Array], batch: int = 1) -> list[Array]:
        """In the model's order, as real numbers, and for only the first picture of a batch."""
        arrays = [_real(spec, outputs[spec.name]) for spec in self.model.outputs]
        return arrays if batch == 1 else [y[:1] if self._is_batch(n, y, batch) else y for n, y in enumerate(arrays)]

    def _is_batch(self, number: int, output: Array, batch: int) -> bool:
        """The rows that a suppression keeps may be as many as the pictures by chance."""
        are_kept_rows = output.ndim == 2 and "NonMaxSuppression" in self.model._ends.endings[number].parts
        return output.shape[:1] == (batch,) and not are_kept_rows

    def _others(self, name: str, shape: tuple[int, ...]) -> dict[str, Array]:
        others = [spec for spec in self.model.inputs if spec.name != name]
        masks = {spec.name: _whole_mask(spec, shape) for spec in others if _is_pixel_mask(spec) and len(shape) == 4}
        if missing := [spec for spec in others if spec.name not in masks and spec.name not in self._zeros]:
            self._zeros |= {spec.name: spec.zeros(_usual_shape(spec)) for spec in missing}
            self._note(f"assuming zeros for {', '.join(spec.name for spec in missing)}")
        return self._zeros | masks


def _is_pixel_mask(spec: TensorSpec) -> bool:
    """By which transformers' models are told what is picture and what is padding."""
    return spec.name == "pixel_mask" and len(spec.shape or ()) == 3


def _whole_mask(spec: TensorSpec, picture: tuple[int, ...]) -> Array:
    sizes = zip(spec.shape or (), (picture[0], *picture[2:]), strict=True)
    return np.ones([fixed or free for fixed, free in sizes], spec.dtype)


def _usual_shape(spec: TensorSpec) -> tuple[int, ...]:
    if spec.shape is None or None in spec.shape[1:]:
        raise ShapeError(f"the model has another input, {spec.name!r}, whose size is free, so it cannot be zeros")
    return tuple(1 if n is None else n for n in spec.shape)


def _real(spec: TensorSpec, array: Array) -> Array:
    if spec.quantization is not None and array.dtype.kind in "iu":
        return dequantize(array, spec.quantization)
    return array.astype(np.float32, copy=False) if array.dtype.kind in "fb" else array

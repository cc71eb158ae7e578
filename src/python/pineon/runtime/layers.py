"""A program's steps, as a user sees them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from pineon.records import NamedTuple


class Layer(NamedTuple):
    """One step of a plan. `shape` is its output's, as the plan holds it: images have their channels last."""

    name: str
    op: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    multiply_adds: int
    weight_bytes: int
    kernels: tuple[str, ...]
    padding: tuple[tuple[int, int], ...] | None = None  # (before, after) for each axis of a window
    seconds: float = 0.0


def layers_of(steps: Sequence[Any]) -> list[Layer]:
    """From the extension's account of them."""
    layers = []
    for name, op, pads, turns, operator in steps:
        (shape, dtype), padding = (
            operator.outputs[0],
            pads if pads is None else tuple(zip(pads[::2], pads[1::2], strict=False)),
        )
        counts = turns * operator.multiply_adds, operator.weight_bytes
        layers.append(Layer(name, op, shape, dtype, *counts, tuple(operator.kernels), padding))
    return layers


def timed_layers(programs: Sequence[Any]) -> list[Layer]:
    """Layers that run together are one."""
    timed = []
    for steps, timings in programs:
        layers = layers_of(steps)
        timed += [_together(layers[begin:end])._replace(seconds=seconds) for begin, end, seconds in timings]
    return timed


def _together(layers: Sequence[Layer]) -> Layer:
    if len(layers) == 1:
        return layers[0]
    return layers[-1]._replace(
        name=f"{layers[0].name} .. {layers[-1].name}",
        op="+".join(layer.op for layer in layers),
        multiply_adds=sum(layer.multiply_adds for layer in layers),
        weight_bytes=sum(layer.weight_bytes for layer in layers),
        kernels=tuple(dict.fromkeys(kernel for layer in layers for kernel in layer.kernels)),
        padding=None,
    )

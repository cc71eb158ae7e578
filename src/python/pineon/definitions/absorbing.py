"""The two forms in which a definition offers its node to the layer before it."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping

import numpy as np

from pineon.graph.nodes import Node
from pineon.native.base import Array
from pineon.records import NamedTuple

Constants = Mapping[str, Array]

UNBOUNDED = (-math.inf, math.inf)
ONE, ZERO = np.ones(1), np.zeros(1)


class Affine(NamedTuple):
    """`source * scale + shift`, where each is one number or one for each index of the last axis, and then a clamp."""

    source: str
    scale: Array = ONE
    shift: Array = ZERO
    clamp: tuple[float, float] = UNBOUNDED


class Activation(NamedTuple):
    """One of the functions of `native.layers.Epilogue`."""

    function: str
    slopes: Array | None = None


def always(function: str) -> Callable[[Node, Constants], Activation]:
    return lambda _node, _constants: Activation(function)


def per_channel(constants: Constants, name: str) -> Array | None:
    """A constant that varies along the last axis at most, as a vector."""
    array = constants.get(name)
    return array.ravel().astype(np.float64) if array is not None and math.prod(array.shape[:-1]) == 1 else None

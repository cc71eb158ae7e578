"""The 8-bit tensors at either end of a float operator."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pineon.compiler.rewriting import Editor, Node
from pineon.native.quantized import Grid
from pineon.native.requantization import clamp_steps
from pineon.native.types import EIGHT_BIT, FLOAT32, Array, TensorType
from pineon.records import NamedTuple

BYTES = np.arange(256, dtype=np.uint8)


class Quantized(NamedTuple):
    name: str
    dtype: np.dtype[Any]
    grid: Grid

    def grid_in(self, dtype: np.dtype[Any]) -> Grid:
        """Of the same real values in the other 8-bit dtype, if that is asked for."""
        offset = 0 if dtype == self.dtype else 128 if dtype.kind == "u" else -128
        return Grid(self.grid.scale, self.grid.zero + offset)


class Target(NamedTuple):
    """Where a float result is quantised, and the real clamp on the way."""

    tensor: Quantized
    low: float = -math.inf
    high: float = math.inf

    def steps(self, dtype: np.dtype[Any]) -> tuple[int, int]:
        return clamp_steps(self.tensor.grid_in(dtype), dtype, self.low, self.high)


def number(g: Editor, name: str, default: float = math.nan) -> Any:
    """The value of a constant of one element, `default` for an absent input, and otherwise NaN."""
    array = g.constants.get(name)
    return default if not name else array.item() if array is not None and array.size == 1 else math.nan


def real_values(steps: Array, grid: Grid) -> Array:
    with np.errstate(over="ignore"):
        return np.asarray((steps.astype(FLOAT32) - np.float32(grid.zero)) * np.float32(grid.scale), FLOAT32)


def _whole_tensor(g: Editor, node: Node, integers: str, floats: str) -> Quantized | None:
    dtype, scale, zero = g.types[integers].dtype, number(g, node.inputs[1]), number(g, node.input(2), 0)
    if dtype not in EIGHT_BIT or g.types[floats].dtype != FLOAT32 or not g.types[floats].size:
        return None
    return Quantized(integers, dtype, Grid(scale, zero)) if 0 < scale < math.inf and zero == zero else None


def source_of(g: Editor, name: str) -> Quantized | None:
    """The 8-bit tensor, with one scale, from which a float tensor is dequantised."""
    node = g.producer(name, "DequantizeLinear")
    return None if node is None else _whole_tensor(g, node, node.inputs[0], name)


def result_of(g: Editor, node: Node | None) -> Quantized | None:
    """The 8-bit tensor, with one scale, that a node makes if it is a QuantizeLinear."""
    if node is None or node.op != "QuantizeLinear":
        return None
    return _whole_tensor(g, node, node.outputs[0], node.inputs[0])


def target_of(g: Editor, name: str) -> Target | None:
    """None unless a float tensor goes, through clamps alone, to one QuantizeLinear."""
    low, high = -math.inf, math.inf
    while (node := g.only_reader(name)) and node.op in ("Relu", "Clip") and node.inputs[0] == name:
        least = 0.0 if node.op == "Relu" else number(g, node.input(1), -math.inf)
        most = number(g, node.input(2), math.inf)
        if not least <= most:
            return None
        low, high, name = min(max(low, least), most), min(max(high, least), most), node.outputs[0]
    tensor = result_of(g, node) if node and node.inputs[0] == name else None
    return tensor and Target(tensor, low, high)


def retyped(g: Editor, name: str, dtype: np.dtype[Any], origin: Node) -> str:
    """Moves between int8 and uint8, by 128."""
    if g.types[name].dtype == dtype:
        return name
    if name in g.constants:
        return g.constant(np.asarray(g.constants[name].view(np.uint8) ^ np.uint8(128)).view(dtype))
    table = (BYTES ^ 128).view(dtype)
    return g.add("QuantizedLookup", [name], {"table": table}, origin, TensorType(g.shape(name), dtype))


def deliver(g: Editor, name: str, target: Target, origin: Node) -> None:
    """An 8-bit tensor takes the target's place."""
    tensor = target.tensor
    g.forward(tensor.name, g.reshaped(retyped(g, name, tensor.dtype, origin), g.shape(tensor.name), origin))


def add_like(g: Editor, node: Node, op: str, inputs: Sequence[str], attributes: Mapping[str, Any]) -> str:
    """A node whose output has the shape of `node`'s and the dtype of its own first input."""
    return g.add(op, inputs, attributes, node, TensorType(g.shape(node.outputs[0]), g.types[inputs[0]].dtype))


def dequantized(g: Editor, name: str, grid: Grid, origin: Node) -> str:
    shape, dtype = g.types[name]
    parameters = [g.constant(np.array(grid.scale, FLOAT32)), g.constant(np.array(grid.zero, dtype))]
    return g.add("DequantizeLinear", [name, *parameters], None, origin, TensorType(shape, FLOAT32))

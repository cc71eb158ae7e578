"""Reads element-wise nodes with constant operands as one form, so that passes need not know each spelling."""

from __future__ import annotations

import math

import numpy as np

from pineon.compiler.rewriting.editor import Editor
from pineon.graph.nodes import Node
from pineon.native.base import Array
from pineon.records import NamedTuple

ARITHMETIC = ("Add", "Sub", "Mul", "Div")
UNBOUNDED = (-math.inf, math.inf)
_WIDEST_SCALE = 1e12  # beyond this, folding could overflow where the separate steps do not


class Ramp(NamedTuple):
    """`clip(x * scale + shift, low, high)`"""

    scale: float = 1.0
    shift: float = 0.0
    low: float = -math.inf
    high: float = math.inf

    @property
    def clamps(self) -> bool:
        return (self.low, self.high) != UNBOUNDED

    def then(self, other: Ramp) -> Ramp:
        ends = sorted(bound * other.scale + other.shift for bound in (self.low, self.high))
        low, high = (min(max(end, other.low), other.high) for end in ends)
        return Ramp(self.scale * other.scale, self.shift * other.scale + other.shift, low, high)

    def near(self, other: Ramp) -> bool:
        return all(math.isclose(a, b, rel_tol=1e-5, abs_tol=1e-7) for a, b in zip(self, other, strict=True))


class Affine(NamedTuple):
    """`x * scale + shift`, where each is one number or one for each index of the last axis, and then a clamp."""

    source: str
    scale: Array
    shift: Array
    clamp: tuple[float, float] = UNBOUNDED

    def ramp(self) -> Ramp | None:
        if self.scale.size > 1 or self.shift.size > 1 or not self.scale.item():
            return None
        return Ramp(self.scale.item(), self.shift.item(), *self.clamp)


_ONE, _ZERO = np.ones(1), np.zeros(1)


def is_float32(g: Editor, node: Node) -> bool:
    return g.types[node.outputs[0]].dtype == np.float32


def per_channel(g: Editor, name: str) -> Array | None:
    """A constant that varies along the last axis at most, as a vector."""
    array = g.constants.get(name)
    return array.ravel().astype(np.float64) if array is not None and math.prod(array.shape[:-1]) == 1 else None


def affine_of(g: Editor, node: Node | None) -> Affine | None:
    read = _READERS.get(node.op) if node else None
    if node is None or read is None or not node.outputs[0] or not is_float32(g, node):
        return None
    with np.errstate(all="ignore"):
        affine = read(g, node)
    if affine is None or g.types[affine.source] != g.types[node.outputs[0]] or not affine.clamp[0] < affine.clamp[1]:
        return None
    if affine.scale is _ONE and affine.shift is _ZERO:
        return affine
    numbers = np.concatenate([affine.scale, affine.shift])
    return affine if np.abs(numbers).max() < _WIDEST_SCALE else None


def ramp_of(g: Editor, node: Node | None) -> tuple[str, Ramp] | None:
    """The node's input, and what it does to every element alike."""
    affine = affine_of(g, node)
    ramp = affine and affine.ramp()
    return (affine.source, ramp) if affine and ramp else None


def _arithmetic(g: Editor, node: Node) -> Affine | None:
    first, second = node.inputs
    flipped = first in g.constants
    source, operand = (second, per_channel(g, first)) if flipped else (first, per_channel(g, second))
    if operand is None or (flipped and node.op == "Div"):
        return None
    if node.op in ("Mul", "Div"):
        scale, shift = operand if node.op == "Mul" else 1 / operand, _ZERO
    elif node.op == "Sub":
        scale, shift = (-_ONE, operand) if flipped else (_ONE, -operand)
    else:
        scale, shift = _ONE, operand
    low, high = node.attributes.get("clamp") or UNBOUNDED
    return Affine(source, scale, shift, (low, high))


def _clip(g: Editor, node: Node) -> Affine | None:
    if any(name and name not in g.constants for name in node.inputs[1:]):
        return None
    low, high = (g.constants[node.input(n + 1)].item() if node.input(n + 1) else UNBOUNDED[n] for n in (0, 1))
    return Affine(node.inputs[0], _ONE, _ZERO, (low, high))


def _bound(g: Editor, node: Node) -> Affine | None:
    bounds = [name for name in node.inputs if name in g.constants and g.types[name].size == 1]
    if len(node.inputs) != 2 or len(bounds) != 1:
        return None
    source, bound = node.inputs[1 - node.inputs.index(bounds[0])], g.constants[bounds[0]].item()
    return Affine(source, _ONE, _ZERO, (bound, math.inf) if node.op == "Max" else (-math.inf, bound))


def _relu(g: Editor, node: Node) -> Affine:
    return Affine(node.inputs[0], _ONE, _ZERO, (0.0, math.inf))


def _hard_sigmoid(g: Editor, node: Node) -> Affine:
    get = node.attributes.get
    return Affine(node.inputs[0], _ONE * get("alpha", 0.2), _ONE * get("beta", 0.5), (0.0, 1.0))


def _batch_norm(g: Editor, node: Node) -> Affine | None:
    source, *statistics = node.inputs
    shape = g.shape(source)
    channels_last = node.attributes.get("layout") == "NHWC" or len(shape) == 2
    if not channels_last or node.attributes.get("training_mode") or any(node.outputs[1:]):
        return None
    if any(name not in g.constants or g.shape(name) != shape[-1:] for name in statistics):
        return None
    gain, bias, mean, variance = (g.constants[name].astype(np.float64) for name in statistics)
    scale = gain / np.sqrt(variance + node.attributes.get("epsilon", 1e-5))
    return Affine(source, scale, bias - mean * scale)


_READERS = {
    **dict.fromkeys(ARITHMETIC, _arithmetic),
    "Clip": _clip,
    **dict.fromkeys(("Max", "Min"), _bound),
    "Relu": _relu,
    "HardSigmoid": _hard_sigmoid,
    "BatchNormalization": _batch_norm,
}

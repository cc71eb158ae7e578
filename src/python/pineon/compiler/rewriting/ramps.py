"""Reads element-wise nodes with constant operands as one form, so that passes need not know each spelling."""

from __future__ import annotations

import math

import numpy as np

from pineon.compiler.rewriting.editor import Editor
from pineon.definitions.absorbing import ONE, UNBOUNDED, ZERO, Affine
from pineon.definitions.registry import traits
from pineon.graph.nodes import Node
from pineon.records import NamedTuple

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


def is_float32(g: Editor, node: Node) -> bool:
    return g.types[node.outputs[0]].dtype == np.float32


def affine_of(g: Editor, node: Node | None) -> Affine | None:
    read = traits(node).affine if node else None
    if node is None or read is None or not node.outputs[0] or not is_float32(g, node):
        return None
    with np.errstate(all="ignore"):
        affine = read(node, g.constants, g.shape(node.outputs[0]))
    if affine is None or g.types[affine.source] != g.types[node.outputs[0]] or not affine.clamp[0] < affine.clamp[1]:
        return None
    if affine.scale is ONE and affine.shift is ZERO:
        return affine
    numbers = np.concatenate([affine.scale, affine.shift])
    return affine if np.abs(numbers).max() < _WIDEST_SCALE else None


def as_ramp(affine: Affine) -> Ramp | None:
    """If it does the same to every element."""
    if affine.scale.size > 1 or affine.shift.size > 1 or not affine.scale.item():
        return None
    return Ramp(affine.scale.item(), affine.shift.item(), *affine.clamp)


def ramp_of(g: Editor, node: Node | None) -> tuple[str, Ramp] | None:
    """The node's input, and what it does to every element alike."""
    affine = affine_of(g, node)
    ramp = affine and as_ramp(affine)
    return (affine.source, ramp) if affine and ramp else None


def scaling_of(g: Editor, node: Node | None) -> tuple[str, float] | None:
    """The node's input and a factor, if that is all that it does."""
    step = ramp_of(g, node)
    return (step[0], step[1].scale) if step and step[1] == Ramp(step[1].scale) else None

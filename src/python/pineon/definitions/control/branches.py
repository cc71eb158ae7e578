"""Branches. Both sides of an If are in the graph; the planner skips whatever reads a closed gate."""

from __future__ import annotations

from pineon.definitions.registry import Builder, Tensor, define
from pineon.errors import ShapeError


@define("Gate")
def gate(b: Builder, condition: Tensor, x: Tensor, *, when: bool) -> list[Tensor]:
    if condition.size != 1:
        raise ShapeError(f"a branch's condition is one value, and not of shape {condition.shape}")
    return [x] if bool(b.value(condition).any()) == when else []


@define("Merge")
def merge(b: Builder, taken: Tensor, skipped: Tensor | None = None) -> Tensor:
    """The planner passes only the side that was taken."""
    return taken

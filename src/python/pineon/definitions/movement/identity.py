"""The operator that does nothing."""

from __future__ import annotations

from pineon.definitions.builder import Builder, Tensor
from pineon.definitions.registry import ALL, define


@define("Identity", reads="element", half=ALL, keeps="all")
def identity(b: Builder, x: Tensor) -> Tensor:
    return x

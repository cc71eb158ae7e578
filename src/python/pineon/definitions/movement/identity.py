"""The operator that does nothing."""

from __future__ import annotations

from pineon.definitions.registry import ALL, Builder, Tensor, define


@define("Identity", elementwise=True, half=ALL)
def identity(b: Builder, x: Tensor) -> Tensor:
    return x

"""The bounds that keep a damaged or hostile model from taking the machine."""

from __future__ import annotations

from typing import NamedTuple


class Limits(NamedTuple):
    nodes: int = 100_000
    depth: int = 32
    rank: int = 8
    memory: int = 1 << 30
    multiply_adds: int = 10**12

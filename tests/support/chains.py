"""Joins runs of steps so that they go band by band, and the tensors between them stay in cache."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from pineon import _native
from pineon.native.base import Operator

from support.steps import Operand, Step

_Operands = Sequence[tuple[int, int, int]]


def fuse_chains(steps: Sequence[Step], keep: Collection[int], threads: int) -> list[tuple[Step, range]]:
    """The steps to run, each with the range of `steps` that it stands for. Buffers in `keep` exist whole."""
    return [
        (_step(*chain) if chain else steps[begin], range(begin, end))
        for chain, begin, end in _native.fuse_chains(steps, keep, threads)
    ]


def fuse_chain(steps: Sequence[Step], band_rows: int, *, slabs: bool = False, strips: int = 1) -> Step:
    """All the steps as one, whatever that costs. Only the last one's outputs are written."""
    return _step(*_native.fuse_chain(steps, band_rows, slabs, strips))


def _step(operator: Operator, inputs: _Operands, outputs: _Operands) -> Step:
    return Step(operator, tuple(map(Operand._make, inputs)), tuple(map(Operand._make, outputs)))

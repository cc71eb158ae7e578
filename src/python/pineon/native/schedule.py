"""Chooses the runs of steps that go band by band."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from pineon.native.base import Step


def fuse_chains(steps: Sequence[Step], keep: Collection[int], threads: int) -> list[tuple[Step, range]]:
    """The steps to run, each with the range of `steps` that it stands for. Buffers in `keep` exist whole."""
    return [(step, range(n, n + 1)) for n, step in enumerate(steps)]

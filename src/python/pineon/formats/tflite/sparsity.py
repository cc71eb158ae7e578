"""Makes TFLite's sparse weights dense.

A sparse tensor is a tree with a level for each of its axes and then one for each axis of its blocks, in any order. A
level is dense, or compressed: then each node lists the indices of its children, as a row of a CSR matrix does.
"""

from __future__ import annotations

import math

import numpy as np

from pineon.errors import ModelError
from pineon.formats.tflite.flatbuffer import Table
from pineon.formats.writer import Writer
from pineon.graph.problems import quoted
from pineon.native.types import Array

_INDEX_TYPES = {1: "<i4", 2: "<u2", 3: "u1"}


def densify(name: str, shape: tuple[int, ...], sparsity: Table, values: Array, writer: Writer) -> Array:
    damaged = ModelError(f"the indices of sparse tensor {quoted(name)} do not fit its values and its shape {shape}")

    def indices(level: Table, slot: int) -> Array:
        dtype = _INDEX_TYPES.get(level.scalar(slot, "B"))
        if dtype is None:
            raise damaged
        return level.table(slot + 1).array(0, dtype).astype(np.int64)

    order, blocked, levels = sparsity.integers(0), sparsity.integers(1), sparsity.tables(2)
    rank = len(shape)
    if (
        sorted(order) != list(range(rank + len(blocked)))
        or len(levels) != len(order)
        or len(set(blocked).intersection(range(rank))) != len(blocked)
        or 0 in shape
    ):
        raise damaged
    sizes, strides = list(shape), [math.prod(shape[axis + 1 :]) for axis in range(rank)]
    for block_axis, axis in enumerate(blocked, start=rank):
        block = levels[order.index(block_axis)].scalar(1, "i")
        if block < 1 or shape[axis] % block:
            raise damaged
        sizes.append(block)
        strides.append(strides[axis])
        sizes[axis] //= block
        strides[axis] *= block

    offsets = np.zeros(1, np.int64)  # of each node of the level above, in the dense tensor
    for axis, level in zip(order, levels, strict=True):
        if level.scalar(0, "b") == 0:
            writer.allocate(offsets.nbytes * sizes[axis])
            offsets = (offsets[:, None] + np.arange(sizes[axis] if offsets.size else 0) * strides[axis]).reshape(-1)
            continue
        segments, children = indices(level, 2), indices(level, 4)
        counts = np.diff(segments)
        if (
            segments.size != offsets.size + 1
            or (segments[0], segments[-1]) != (0, children.size)
            or (counts < 0).any()
            or ((children < 0) | (children >= sizes[axis])).any()
        ):
            raise damaged
        offsets = np.repeat(offsets, counts) + children * strides[axis]
    if offsets.size != values.size:
        raise damaged
    dense = np.zeros(math.prod(shape), values.dtype)
    dense[offsets] = values
    return dense.reshape(shape)

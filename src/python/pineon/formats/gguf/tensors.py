"""A GGUF file's tensors as a graph's constants, which stay unread until they are packed."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from pineon.formats.gguf.encodings import BLOCKS, Blocks
from pineon.formats.gguf.header import Tensor
from pineon.native.types import FLOAT16, FLOAT32, Array
from pineon.store.region import Region
from pineon.weights.weight import computed, from_bfloat16

_BLOCKS_AT_ONCE = 1 << 12


def floats(file: Region, tensor: Tensor) -> Array:
    if tensor.encoding in BLOCKS:
        steps, scales, zeros = (np.asarray(x)[..., None] for x in steps_and_grids(file, tensor))
        groups: Array = (steps.reshape(*scales.shape[:2], -1) - zeros) * scales
        return groups.reshape(tensor.shape)
    data = file.tensor(tensor.start, tensor.stop)
    if tensor.encoding == "BF16":
        return from_bfloat16(data.view("<u2").reshape(tensor.shape))
    return data.view(FLOAT16 if tensor.encoding == "F16" else FLOAT32).reshape(tensor.shape).astype(FLOAT32, copy=False)


def steps_and_grids(file: Region, tensor: Tensor) -> tuple[Array, Array, Array]:
    """The steps by row, and the scales and zero points of each group of them."""
    blocks, data = BLOCKS[tensor.encoding], file.tensor(tensor.start, tensor.stop)
    shape = tensor.size // tensor.shape[-1], tensor.shape[-1]
    grids = shape[0], shape[1] // blocks.group

    def part(name: str, find: Callable[[Array], Array], shape: tuple[int, int], dtype: Any) -> Array:
        return computed(name, lambda stored: _of_each(stored, blocks, find, np.empty(shape, dtype)), data, shape, dtype)

    return (
        part("steps", blocks.steps, shape, np.int8),
        part("scales", blocks.nonzero_scales, grids, FLOAT32),
        part("zeros", blocks.zeros, grids, FLOAT32) if blocks.minimums else np.full((1, 1), blocks.zero, FLOAT32),
    )


def _of_each(stored: Array, blocks: Blocks, find: Callable[[Array], Array], result: Array) -> Array:
    records = stored.view(blocks.layout)
    rows = result.reshape(len(records), -1)
    with np.errstate(all="ignore"):
        for first in range(0, len(records), _BLOCKS_AT_ONCE):
            rows[first : first + _BLOCKS_AT_ONCE] = find(records[first : first + _BLOCKS_AT_ONCE])
    return result


def held_bytes(tensor: Tensor) -> int:
    """Once it is packed. Floats replace the file's bytes, and blocks are held beside them."""
    if not (blocks := BLOCKS.get(tensor.encoding)):
        return tensor.size * (2 if tensor.encoding == "F16" else 4)
    grids = tensor.size // blocks.group * (8 if blocks.minimums else 4)
    return tensor.stop - tensor.start + tensor.size // (2 if blocks.bits == 4 else 1) + grids

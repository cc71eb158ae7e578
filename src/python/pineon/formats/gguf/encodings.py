"""How GGUF stores a tensor's values: as floats, or as blocks of small integers, the *steps*, with their scales."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from pineon.native.types import FLOAT32, Array
from pineon.records import NamedTuple

NAMES = {
    0: "F32", 1: "F16", 2: "Q4_0", 3: "Q4_1", 6: "Q5_0", 7: "Q5_1", 8: "Q8_0", 9: "Q8_1", 10: "Q2_K", 11: "Q3_K",
    12: "Q4_K", 13: "Q5_K", 14: "Q6_K", 15: "Q8_K", 16: "IQ2_XXS", 17: "IQ2_XS", 18: "IQ3_XXS", 19: "IQ1_S",
    20: "IQ4_NL", 21: "IQ3_S", 22: "IQ2_S", 23: "IQ4_XS", 24: "I8", 25: "I16", 26: "I32", 27: "I64", 28: "F64",
    29: "IQ1_M", 30: "BF16", 34: "TQ1_0", 35: "TQ2_0", 39: "MXFP4", 40: "NVFP4", 41: "Q1_0", 42: "Q2_0",
}  # fmt: skip
FLOAT_BYTES = {"F32": 4, "F16": 2, "BF16": 2}
# It stands for a scale of 0, beside which a minimum could not be said in steps. No step of it survives rounding.
_NO_SCALE = np.float32(2.0**-70)

_OfBlocks = Callable[[Array], Array]  # a row for each block


class Blocks(NamedTuple):
    """A value is `(step - zero) * scale`, plus a minimum if there is one. Each `group` of steps has its own of both."""

    layout: np.dtype[Any]
    values: int  # in one block
    bits: int
    steps: _OfBlocks
    scales: _OfBlocks
    minimums: _OfBlocks | None = None
    zero: int = 0
    group: int = 32

    def nonzero_scales(self, blocks: Array) -> Array:
        scales = self.scales(blocks)
        return np.where(scales == 0, _NO_SCALE, scales) if self.minimums else scales

    def zeros(self, blocks: Array) -> Array:
        """The minimums, as the step that stands for 0."""
        assert self.minimums is not None
        zeros: Array = -self.minimums(blocks) / self.nonzero_scales(blocks)
        return zeros


def _fields(packed: Array, bits: int, run: int) -> Array:
    """Each `run` of bytes holds that many values in its lowest bits, the next as many in the bits above, and so on."""
    runs = packed.reshape(len(packed), -1, 1, run)
    shifts = np.arange(0, 8, bits, dtype=np.uint8)[:, None]
    fields: Array = runs >> shifts & np.uint8((1 << bits) - 1)
    return fields.reshape(len(packed), -1)


def _steps(low_run: int, high_bits: int = 0, high_run: int = 1) -> _OfBlocks:
    """The low four bits of each step lie apart from the rest."""

    def steps(blocks: Array) -> Array:
        low = _fields(blocks["low"], 4, low_run)
        return low | _fields(blocks["high"], high_bits, high_run) << np.uint8(4) if high_bits else low

    return steps


def _half(field: str) -> _OfBlocks:
    return lambda blocks: blocks[field].astype(FLOAT32)[:, None]


def _six_bit_factors(blocks: Array, which: int) -> Array:
    """Of the scales (0) or of the minimums (1). The last four have their high bits on top of the first four."""
    first, low = blocks["factors"][:, which], blocks["factors"][:, 2] >> np.uint8(4 * which) & np.uint8(15)
    return np.hstack([first & np.uint8(63), low | first >> np.uint8(6) << np.uint8(4)])


_SCALE, _MINIMUM = ("scale", "<f2"), ("minimum", "<f2")
_FACTORS = "factors", "u1", (3, 4)
_scale, _minimum = _half("scale"), _half("minimum")


def _k_scales(blocks: Array) -> Array:
    scales: Array = _scale(blocks) * _six_bit_factors(blocks, 0)
    return scales


def _k_minimums(blocks: Array) -> Array:
    minimums: Array = -_minimum(blocks) * _six_bit_factors(blocks, 1)
    return minimums


def _layout(*fields: Any, **byte_counts: int) -> np.dtype[Any]:
    return np.dtype([*fields, *((name, "u1", (count,)) for name, count in byte_counts.items())])


BLOCKS = {
    "Q8_0": Blocks(_layout(_SCALE, ("steps", "i1", (32,))), 32, 8, lambda blocks: blocks["steps"], _scale),
    "Q4_0": Blocks(_layout(_SCALE, low=16), 32, 4, _steps(16), _scale, zero=8),
    "Q4_1": Blocks(_layout(_SCALE, _MINIMUM, low=16), 32, 4, _steps(16), _scale, _minimum),
    "Q5_0": Blocks(_layout(_SCALE, high=4, low=16), 32, 5, _steps(16, 1), _scale, zero=16),
    "Q5_1": Blocks(_layout(_SCALE, _MINIMUM, high=4, low=16), 32, 5, _steps(16, 1), _scale, _minimum),
    "Q4_K": Blocks(_layout(_SCALE, _MINIMUM, _FACTORS, low=128), 256, 4, _steps(32), _k_scales, _k_minimums),
    "Q5_K": Blocks(
        _layout(_SCALE, _MINIMUM, _FACTORS, high=32, low=128), 256, 5, _steps(32, 1, 32), _k_scales, _k_minimums
    ),
    "Q6_K": Blocks(
        _layout(("low", "u1", (128,)), ("high", "u1", (64,)), ("factors", "i1", (16,)), _SCALE),
        256, 6, _steps(64, 2, 32), lambda blocks: _scale(blocks) * blocks["factors"], zero=32, group=16,
    ),
}  # fmt: skip


def is_supported(encoding: str) -> bool:
    return encoding in BLOCKS or encoding in FLOAT_BYTES


def stored_bytes(encoding: str, count: int) -> int:
    if blocks := BLOCKS.get(encoding):
        return count // blocks.values * blocks.layout.itemsize
    return count * FLOAT_BYTES[encoding]

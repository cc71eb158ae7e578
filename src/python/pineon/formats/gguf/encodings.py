"""How GGUF stores a tensor's values: as floats, or as blocks of small integers with their scales."""

from __future__ import annotations

from pineon.records import NamedTuple

NAMES = {
    0: "F32", 1: "F16", 2: "Q4_0", 3: "Q4_1", 6: "Q5_0", 7: "Q5_1", 8: "Q8_0", 9: "Q8_1", 10: "Q2_K", 11: "Q3_K",
    12: "Q4_K", 13: "Q5_K", 14: "Q6_K", 15: "Q8_K", 16: "IQ2_XXS", 17: "IQ2_XS", 18: "IQ3_XXS", 19: "IQ1_S",
    20: "IQ4_NL", 21: "IQ3_S", 22: "IQ2_S", 23: "IQ4_XS", 24: "I8", 25: "I16", 26: "I32", 27: "I64", 28: "F64",
    29: "IQ1_M", 30: "BF16", 34: "TQ1_0", 35: "TQ2_0", 39: "MXFP4", 40: "NVFP4", 41: "Q1_0", 42: "Q2_0",
}  # fmt: skip
FLOAT_BYTES = {"F32": 4, "F16": 2, "BF16": 2}


class Blocks(NamedTuple):
    """The extension knows what is in them."""

    values: int
    bytes: int


BLOCKS = {
    "Q4_0": Blocks(32, 18), "Q4_1": Blocks(32, 20), "Q5_0": Blocks(32, 22), "Q5_1": Blocks(32, 24),
    "Q8_0": Blocks(32, 34), "Q4_K": Blocks(256, 144), "Q5_K": Blocks(256, 176), "Q6_K": Blocks(256, 210),
}  # fmt: skip


def is_supported(encoding: str) -> bool:
    return encoding in BLOCKS or encoding in FLOAT_BYTES


def stored_bytes(encoding: str, count: int) -> int:
    if blocks := BLOCKS.get(encoding):
        return count // blocks.values * blocks.bytes
    return count * FLOAT_BYTES[encoding]

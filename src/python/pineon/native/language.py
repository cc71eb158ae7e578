"""Products by matrices of blocks on rows that are rounded to 8 bits, and attention over a cache in float16."""

from __future__ import annotations

from collections.abc import Sequence

from pineon.native.base import LayerMaker, Operator, Recipe, borrowing, make, with_packings
from pineon.native.types import FLOAT16, FLOAT32, INT32, INT64, Array, TensorType
from pineon.records import NamedTuple

BLOCK = 32  # values that share a scale
_ROUNDED_WORDS = 10  # of a block
PAGE_TOKENS, _CACHE_PANEL = 128, 8


def rounded_rows(rows: int, depth: int) -> TensorType:
    return TensorType((rows, depth // BLOCK * _ROUNDED_WORDS), INT32)


def round_blocks(x: TensorType, epsilon: float | None = None) -> Operator:
    """Of (rows, depth). With an `epsilon` they are first normed by their RMS, and a second input is the gains."""
    rows, depth = x.shape
    inputs = [x] if epsilon is None else [x, TensorType((depth,), FLOAT32)]
    return make("round_blocks", inputs, [rounded_rows(rows, depth)], epsilon=epsilon)


class Blocks(NamedTuple):
    """An (outputs, depth) matrix, as rows of bytes in one of GGUF's types, or in ONNX's "uint4", "int4" or "uint8".

    Those have (outputs, blocks) float32 scales beside them, and uint8 zero points, counted from the lowest step, unless
    all are the middle one.
    """

    encoding: str
    depth: int
    weights: Array
    scales: Array | None = None
    zeros: Array | None = None


def block_matrix(blocks: Blocks, indices: TensorType | None = None, maker: LayerMaker | None = None) -> Operator:
    """It gives the rows that `indices` pick, in float32, and lends its packing to products."""
    encoding, depth, weights, scales, zeros = blocks
    indices = indices or TensorType((1,), INT64)
    unsigned = "uint4" if encoding == "int4" else encoding
    layout = {
        "encoding": unsigned if zeros is None else f"{unsigned} with zeros",
        "signed": int(encoding == "int4"),
        "block": None if scales is None else depth // scales.shape[1],
    }
    recipe = Recipe("block_matrix", [indices], [TensorType((*indices.shape, depth), FLOAT32)], {**layout})
    return (maker or with_packings())(recipe, {"weights": weights, "scales": scales, "zeros": zeros}, layout)


def block_product(
    inputs: Sequence[TensorType],
    outputs: Sequence[TensorType],
    matrices: Sequence[Operator],
    *,
    biased: Sequence[bool] = (),
    residual: bool = False,
    gate: str | None = None,
) -> Operator:
    """Rounded rows by up to three matrices. Their biases and then any residual follow the rows among the inputs.

    With a `gate`, "silu" or "gelu_tanh", the one output is that of the first product times the second, rounded.
    """
    flags = {"biases": sum(has << n for n, has in enumerate(biased)), "residual": int(residual), "gate": gate}
    layers = {f"matrix{n}": matrix for n, matrix in enumerate(matrices)}
    return borrowing(Recipe("block_product", inputs, outputs, flags), **layers)


def cache_for(tokens: int, heads: int, features: int) -> TensorType:
    """Whole pages, so that most tokens change no size."""
    padded = -(-features // _CACHE_PANEL) * _CACHE_PANEL
    pages = (tokens + PAGE_TOKENS - 1) // PAGE_TOKENS
    return TensorType((pages * (PAGE_TOKENS * heads * (features + padded)),), FLOAT16)


class Rotation(NamedTuple):
    """Of each head, after an RMS norm if there is an `epsilon`, whose gains are then the last input."""

    cached_heads: int = 1
    twins_are_neighbours: bool = False  # and not half a head apart
    epsilon: float | None = None


def extend_cache(inputs: Sequence[TensorType], cache: TensorType, rotation: Rotation) -> Operator:
    """From new keys, their cosines and sines, the count of earlier tokens, the old cache, and new values."""
    return make("extend_cache", inputs, [cache], **rotation._asdict())


def cached_attention(inputs: Sequence[TensorType], rotation: Rotation, *, scale: float, window: int) -> Operator:
    """From queries, their cosines and sines, the count of earlier tokens, and the cache that has their own keys."""
    return make("cached_attention", inputs, inputs[:1], scale=float(scale), window=window, **rotation._asdict())

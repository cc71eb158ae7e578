"""A decoder's steps on new tokens, given the keys and values of the earlier ones. Only the GGUF reader writes these.

The count of earlier tokens is held twice. Steps read it from a tensor, so that it changes no plan. Sizes follow from a
*tally*, which is one longer than the count, and whose elements are never touched.
"""

from __future__ import annotations

from typing import Any

from pineon.definitions._arguments import positions
from pineon.definitions._windows import converted
from pineon.definitions.builder import Builder, Tensor, TensorType, define
from pineon.errors import ShapeError
from pineon.native import language as native
from pineon.native.types import FLOAT32


@define("NewTokens")
def new_tokens(
    b: Builder, tokens: Tensor, count: Tensor, tally: Tensor, *, context: int, vocabulary: int
) -> list[Tensor]:
    """The tokens as a table's indices, their positions as a column of float32, and the new count and tally."""
    old, new = tally.size - 1, tokens.size
    if not new:
        raise ShapeError("there are no tokens")
    if old + new > context:
        raise ShapeError(f"{new} tokens after {old} do not fit the model's context of {context}")
    b.limit_work_for_each(new)
    flat, places = b.reshape(tokens, (new,)), b.apply("Add", positions(b, new), count)
    # A table would count a negative token from the end. This puts it out of range.
    indices = b.apply("Where", b.apply("Less", flat, b.sizes([0])), b.sizes([vocabulary]), flat)
    column, longer = b.reshape(converted(b, places, FLOAT32), (new, 1)), TensorType((tally.size + new,), tally.dtype)
    return [indices, column, b.apply("Add", count, b.sizes([new])), Tensor(longer)]


@define("ExtendCache", changes_dtype=True, overwrites=4, further=native.Rotation)
def extend_cache(
    b: Builder,
    k: Tensor,
    cosines: Tensor,
    sines: Tensor,
    count: Tensor,
    cache: Tensor,
    v: Tensor,
    tally: Tensor,
    gains: Tensor | None = None,
    **rotation: Any,
) -> Tensor:
    """The `count` and the `tally` are from before these tokens."""
    inputs, own = [x for x in (k, cosines, sines, count, cache, v, gains) if x], native.Rotation(**rotation)
    y = native.cache_for(tally.size - 1 + k.shape[0], own.cached_heads, cosines.shape[1])
    return b.emit(lambda: native.extend_cache([x.type for x in inputs], y, own), inputs, y)


@define("CachedAttention", further=native.Rotation)
def cached_attention(b: Builder, q: Tensor, *more: Tensor, scale: float, window: int, **rotation: Any) -> Tensor:
    """Its inputs are those of `native.cached_attention`. A `window` counts the query's key; 0 is none."""
    types, own = [x.type for x in (q, *more)], native.Rotation(**rotation)
    return b.emit(lambda: native.cached_attention(types, own, scale=scale, window=window), [q, *more], q.type)

"""A decoder's steps on new tokens, given a cache of (tokens, heads, features). Only the GGUF reader writes these."""

from __future__ import annotations

from pineon.definitions._arguments import positions
from pineon.definitions._windows import converted
from pineon.definitions.builder import Builder, Tensor, define
from pineon.definitions.layers.attention import attention, by_token
from pineon.errors import ShapeError
from pineon.native.types import FLOAT32


@define("NewTokens")
def new_tokens(b: Builder, tokens: Tensor, cache: Tensor, *, context: int, vocabulary: int) -> list[Tensor]:
    """The tokens as a table's indices, and their positions as float32 (tokens, 1, 1)."""
    old, new = cache.shape[0], tokens.size
    if not new:
        raise ShapeError("there are no tokens")
    if old + new > context:
        raise ShapeError(f"{new} tokens after {old} do not fit the model's context of {context}")
    flat, places = b.reshape(tokens, (new,)), b.apply("Add", positions(b, new), b.sizes([old]))
    # Gather would count a negative token from the end. This puts it out of range.
    indices = b.apply("Where", b.apply("Less", flat, b.sizes([0])), b.sizes([vocabulary]), flat)
    return [indices, b.reshape(converted(b, places, FLOAT32), (new, 1, 1))]


@define("CachedAttention", inline=True)
def cached_attention(
    b: Builder, q: Tensor, k: Tensor, v: Tensor, old_keys: Tensor, old_values: Tensor, *, scale: float, window: int
) -> list[Tensor]:
    """Gives (tokens, all heads' features) and the longer caches. A `window` counts the query's key; 0 is none."""
    keys, values = b.concat([old_keys, k], 0), b.concat([old_values, v], 0)
    q, k, v = (b.apply("Transpose", b.reshape(x, (1, *x.shape)), perm=(0, 2, 1, 3)) for x in (q, keys, values))
    y, *_ = attention(b, q, k, v, is_causal=1, own_key=old_keys.shape[0], scale=scale, left_window_size=window - 1)
    y = by_token(b, y)
    return [b.reshape(y, y.shape[1:]), keys, values]

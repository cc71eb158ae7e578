"""The attention nodes that ONNX Runtime's optimiser and model builder write, in terms of ONNX's own."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import numpy as np

from pineon.definitions._arguments import positions
from pineon.definitions._windows import converted
from pineon.definitions.builder import Builder, Tensor, TensorType, define
from pineon.definitions.layers.attention import attention, by_head, by_token
from pineon.errors import ShapeError
from pineon.native.types import INT64


def _split(b: Builder, x: Tensor, widths: Sequence[int]) -> list[Tensor]:
    if not x.rank or len(widths) != 3 or sum(widths) != x.shape[-1]:
        raise ShapeError(f"shape {x.shape} does not hold Q, K and V of widths {tuple(widths)}")
    return [b.slice(x, -1, *ends) for ends in itertools.pairwise([0, *itertools.accumulate(widths)])]


def _padding_bias(b: Builder, mask: Tensor, q: Tensor, keys: int, hidden: float) -> Tensor:
    """From each sequence's end and perhaps its start, or from flags for each key and perhaps each query."""
    batch, mask = q.shape[0], converted(b, mask, INT64)
    if mask.rank == 1 and mask.size == 3 * batch + 2:  # the offsets that follow the ends are for packed batches
        mask = b.slice(mask, 0, 0, batch)
    if mask.rank == 1 and mask.size in (batch, 2 * batch):
        bounds, columns = b.reshape(mask, (mask.size, 1, 1, 1)), positions(b, keys)
        seen = b.apply("Less", columns, b.slice(bounds, 0, 0, batch))
        if mask.size > batch:
            seen = b.apply("And", seen, b.apply("GreaterOrEqual", columns, b.slice(bounds, 0, batch, 2 * batch)))
    elif mask.rank == 2 and mask.shape[1] == 1 != keys:  # the same for every key, which changes nothing
        return b.filled(TensorType((keys,), q.dtype), 0)
    elif mask.rank in (2, 3) and mask.shape[-1] == keys:
        seen = b.apply(
            "Greater", b.reshape(mask, (mask.shape[0], *(1,) * (4 - mask.rank), *mask.shape[1:])), b.sizes([0])
        )
    else:
        raise ShapeError(f"a mask of shape {mask.shape} does not fit a batch of {batch} with {keys} keys")
    return b.apply("Where", seen, *(b.constant(np.array(value, q.dtype)) for value in (0, hidden)))


@define("MultiHeadAttention", inline=True, extends={1: 6, 2: 7})
def multi_head_attention(
    b: Builder,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    bias: Tensor | None = None,
    mask: Tensor | None = None,
    attention_bias: Tensor | None = None,
    past_key: Tensor | None = None,
    past_value: Tensor | None = None,
    *,
    num_heads: int,
    mask_filter_value: float = -10000.0,
    scale: float = 0.0,
    unidirectional: int = 0,
) -> list[Tensor]:
    if q.rank != 3 or (past_key is None) != (past_value is None):
        raise ShapeError(f"the query needs three axes, not shape {q.shape}, and past keys need past values")
    if bias is not None:
        biases = _split(b, bias, [q.shape[2], q.shape[2], bias.size - 2 * q.shape[2]])
        q, k, v = (b.apply("Add", x, own) if x.rank == 3 else x for x, own in zip((q, k, v), biases, strict=True))
    q, k, v = (by_head(b, name, x, num_heads) for name, x in zip("QKV", (q, k, v), strict=True))
    new = k.shape[2]
    if past_key and past_value:
        k, v = b.concat([past_key, k], 2), b.concat([past_value, v], 2)
    added = mask and _padding_bias(b, mask, q, k.shape[2], mask_filter_value)
    added = b.apply("Add", added, attention_bias) if added and attention_bias else added or attention_bias
    is_causal = int(bool(unidirectional) and q.shape[2] > 1)
    y, *_ = attention(b, q, k, v, added, is_causal=is_causal, own_key=k.shape[2] - new, scale=scale or None)
    return [by_token(b, y), k, v]


@define("PackedAttention", inline=True)
def packed_attention(
    b: Builder,
    projected: Tensor,
    mask: Tensor | None = None,
    past: Tensor | None = None,
    attention_bias: Tensor | None = None,
    *,
    num_heads: int,
    qkv_hidden_sizes: Sequence[int] = (),
    mask_filter_value: float = -10000.0,
    scale: float = 0.0,
    unidirectional: int = 0,
) -> list[Tensor]:
    """Q, K and V lie side by side, and the cache is keys and values stacked."""
    q, k, v = _split(b, projected, qkv_hidden_sizes or [sum(projected.shape[-1:]) // 3] * 3)
    keys, values = (past and b.reshape(b.slice(past, 0, n, n + 1), past.shape[1:]) for n in (0, 1))
    y, *present = multi_head_attention(
        b, q, k, v, None, mask, attention_bias, keys, values, num_heads=num_heads,
        mask_filter_value=mask_filter_value, scale=scale, unidirectional=unidirectional,
    )  # fmt: skip
    return [y, b.concat([b.reshape(x, (1, *x.shape)) for x in present], 0)] if any(b.outputs[1:]) else [y]


@define("RotaryFromPositions", inline=True)
def rotary_from_positions(
    b: Builder,
    x: Tensor,
    places: Tensor,
    cos: Tensor,
    sin: Tensor,
    *,
    interleaved: int = 0,
    num_heads: int = 0,
    rotary_embedding_dim: int = 0,
) -> Tensor:
    """One place stands for that of the first token."""
    if x.rank not in (3, 4) or cos.rank != 2 or not cos.size:
        raise ShapeError(f"caches of shape {cos.shape} do not turn a tensor of shape {x.shape}")
    turned, tokens = rotary_embedding_dim or 2 * cos.shape[1], x.shape[-2]
    if 0 < turned < 2 * cos.shape[1]:  # ONNX Runtime takes wider caches, and reads them as if they were not
        rows = cos.size // (half := max(turned // 2, 1))
        cos, sin = (b.reshape(b.slice(b.reshape(x, (x.size,)), 0, 0, rows * half), (rows, half)) for x in (cos, sin))
    if places.rank < 2:
        places = b.reshape(b.apply("Add", positions(b, tokens), converted(b, places, INT64)), (1, tokens))
    heads = num_heads or x.shape[2] // turned
    return b.apply(
        "RotaryEmbedding", x, cos, sin, places, interleaved=interleaved, num_heads=heads, rotary_embedding_dim=turned
    )


def _own_places(b: Builder, places: Tensor, sequence: int, tokens: int, is_first_prompt: bool) -> Tensor:
    """As ONNX Runtime reads them: every first prompt counts on from the very first, and later rows are dense."""
    flat = b.reshape(places, (places.size,))
    if is_first_prompt:
        return b.slice(flat, 0, 0, 1)
    return b.reshape(b.slice(flat, 0, sequence * tokens, (sequence + 1) * tokens), (1, tokens))


def _first_tokens(b: Builder, cache: Tensor, count: int) -> Tensor:
    """The comparison is a guard, so a cache that is used whole is not copied."""
    return cache if cache.rank == 4 and cache.shape[2] == count else b.slice(cache, 2, 0, count)


def _with_room(b: Builder, cache: Tensor, tokens: int) -> Tensor:
    batch, heads, held, features = cache.shape
    if held == tokens:
        return cache
    return b.concat([cache, b.filled(TensorType((batch, heads, tokens - held, features), cache.dtype), 0)], 2)


@define("GroupQueryAttention", inline=True, extends={1: 5, 2: 6})
def group_query_attention(
    b: Builder,
    q: Tensor,
    last_keys: Tensor,
    total: Tensor,
    k: Tensor | None = None,
    v: Tensor | None = None,
    past_key: Tensor | None = None,
    past_value: Tensor | None = None,
    cos: Tensor | None = None,
    sin: Tensor | None = None,
    places: Tensor | None = None,
    attention_bias: Tensor | None = None,
    *,
    num_heads: int,
    kv_num_heads: int,
    do_rotary: int = 0,
    local_window_size: int = -1,
    rotary_interleaved: int = 0,
    scale: float = 0.0,
    softcap: float = 0.0,
) -> list[Tensor]:
    """Each sequence's new keys end at its entry of `last_keys`, but a first prompt's begin at 0. Zeros follow them."""
    ends, longest = b.ints(last_keys), sum(b.ints(total))
    if q.rank != 3 or len(ends) != q.shape[0] or min(num_heads, kv_num_heads) < 1 or (do_rotary and not (cos and sin)):
        raise ShapeError(f"a query of shape {q.shape} does not fit {len(ends)} lengths, its heads or its rotary caches")
    if k is None or v is None:
        width = q.shape[2] // (num_heads + 2 * kv_num_heads)
        q, k, v = _split(b, q, [width * heads for heads in (num_heads, kv_num_heads, kv_num_heads)])
    q, k, v = by_head(b, "Q", q, num_heads), by_head(b, "K", k, kv_num_heads), by_head(b, "V", v, kv_num_heads)
    new, room = q.shape[2], max(longest, past_key.shape[2] if past_key and past_key.rank == 4 else 0)
    results = []
    for n, end in enumerate(ends):
        old = 0 if new == longest else end + 1 - new
        queries, keys, values = (b.slice(x, 0, n, n + 1) for x in (q, k, v))
        if do_rotary:
            own = _own_places(b, places, n, new, new == longest) if places else b.sizes([old])
            queries, keys = (
                b.apply("RotaryFromPositions", x, own, cos, sin, interleaved=rotary_interleaved)
                for x in (queries, keys)
            )
        keys, values = (
            b.concat([_first_tokens(b, b.slice(past, 0, n, n + 1), old), x], 2) if past else x
            for past, x in ((past_key, keys), (past_value, values))
        )
        bias = attention_bias
        if bias is not None:
            bias = b.slice(b.slice(bias, 0, n, n + 1) if bias.shape[0] > 1 else bias, -1, 0, keys.shape[2])
        y, *_ = attention(
            b, queries, keys, values, bias, is_causal=1, own_key=old, scale=scale or None, softcap=softcap,
            left_window_size=local_window_size - 1 if local_window_size > 0 else -1,
        )  # fmt: skip
        results.append([by_token(b, y), _with_room(b, keys, room), _with_room(b, values, room)])
    return [b.concat(parts, 0) for parts in zip(*results, strict=True)]

"""Attention as one operator, ONNX's node for it, and the rotary position embedding."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import numpy as np

from pineon.definitions._arguments import positions
from pineon.definitions._maths import check_broadcasts_to, check_dtypes, scalar
from pineon.definitions._windows import converted
from pineon.definitions.builder import Builder, Tensor, TensorType, define
from pineon.errors import ShapeError, UnsupportedError
from pineon.native import products as native
from pineon.native.base import Operator
from pineon.native.types import FLOAT16, FLOAT32

Places = tuple[int, ...]  # of the batch, head and token axes
BY_HEAD: Places = 0, 1, 2


@define("FusedAttention")
def fused_attention(
    b: Builder,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    *masks: Tensor,
    scale: float,
    places: Sequence[Places] = (BY_HEAD,) * 4,
    fills: Sequence[bool] = (),
    causal_from: int | None = None,
    undefined: str = "nan",
) -> Tensor:
    """As `native.attention`. All have four axes, and `places` are those of q, k, v and the result."""
    sizes = {place: q.shape[source] for place, source in zip(places[3], places[0], strict=True)}
    y = TensorType((sizes[0], sizes[1], sizes[2], v.shape[3]), FLOAT32)
    shapes = [*(x.shape for x in (q, k, v, *masks)), y.shape]
    layouts = [
        (*own, shape[3]) for own, shape in zip((*places[:3], *[BY_HEAD] * len(masks), places[3]), shapes, strict=True)
    ]
    *merged, result = ((*shape[:2], shape[2] * shape[3]) for shape in shapes)
    inputs, output = [*map(b.reshape, (q, k, v, *masks), merged)], TensorType(result, FLOAT32)

    def make() -> Operator:
        types = [x.type for x in inputs]
        return native.attention(
            types, output, layouts, scale=scale, fills=fills, causal_from=causal_from, undefined=undefined
        )

    return b.reshape(b.emit(make, inputs, output), y.shape)


def by_head(b: Builder, name: str, x: Tensor, heads: int | None) -> Tensor:
    """(batch, heads, tokens, features)"""
    if x.rank == 4:
        return x
    if x.rank != 3 or not heads or heads < 0 or x.shape[2] % heads:
        raise ShapeError(f"{name} of shape {x.shape} does not divide into {heads} heads")
    return b.apply("Transpose", b.reshape(x, (*x.shape[:2], heads, x.shape[2] // heads)), perm=(0, 2, 1, 3))


def by_token(b: Builder, x: Tensor) -> Tensor:
    batch, heads, tokens, features = x.shape
    return b.reshape(b.apply("Transpose", x, perm=(0, 2, 1, 3)), (batch, tokens, heads * features))


def _additive(b: Builder, mask: Tensor, like: Tensor, keys: int) -> Tensor:
    """What a mask adds to the scores. Keys that it is too short for are hidden."""
    hidden = scalar(b, -np.inf, like.dtype)
    is_flags = mask.dtype == np.bool_
    mask = b.apply("Where", mask, scalar(b, 0, like.dtype), hidden) if is_flags else converted(b, mask, like.dtype)
    if not mask.rank:
        return b.apply("Expand", mask, b.sizes([keys]))
    if mask.shape[-1] >= keys:
        return mask
    return b.apply("Pad", mask, b.sizes([0, keys - mask.shape[-1]]), hidden, b.sizes([-1]))


def _seen(b: Builder, queries: int, keys: int, first: Tensor, lengths: Tensor | None, left: int, right: int) -> Tensor:
    """Which keys each query may see. `first` is the position among the keys of the first query's own."""
    columns = positions(b, keys)
    own = b.apply("Add", b.reshape(positions(b, queries), (queries, 1)), first)
    tests = [] if lengths is None else [b.apply("Less", columns, lengths)]
    if left >= 0:
        tests.append(b.apply("GreaterOrEqual", columns, b.apply("Sub", own, b.sizes([min(left, 2**40)]))))
    if right >= 0:
        tests.append(b.apply("LessOrEqual", columns, b.apply("Add", own, b.sizes([min(right, 2**40)]))))
    return functools.reduce(lambda first, second: b.apply("And", first, second), tests)


@define(
    "Attention",
    choices={"qk_matmul_output_mode": (0, 1, 2, 3), "softmax_precision": (1, 10, 11, 16)},
    inline=True,
    extends={1: 4, 2: 5},
)
def attention(
    b: Builder,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    attn_mask: Tensor | None = None,
    past_key: Tensor | None = None,
    past_value: Tensor | None = None,
    nonpad_kv_seqlen: Tensor | None = None,
    *,
    is_causal: int = 0,
    kv_num_heads: int | None = None,
    q_num_heads: int | None = None,
    qk_matmul_output_mode: int = 0,
    scale: float | None = None,
    softcap: float = 0.0,
    softmax_precision: int = 1,
    left_window_size: int = -1,
    right_window_size: int = -1,
    own_key: int | None = None,
) -> list[Tensor]:
    """The softmax is in the inputs' own precision, and never less than float32, whatever `softmax_precision` says.

    `own_key`, which is not ONNX's, is the first query's own key. It is otherwise the first that is not in the past.
    """
    flat = q.rank == 3
    q, k, v = by_head(b, "Q", q, q_num_heads), by_head(b, "K", k, kv_num_heads), by_head(b, "V", v, kv_num_heads)
    if (past_key is None) != (past_value is None) or (past_key and nonpad_kv_seqlen):
        raise ShapeError("past_key and past_value go together, and not with nonpad_kv_seqlen")
    own_key = own_key if own_key is not None else past_key.shape[2] if past_key and past_key.rank == 4 else 0
    if past_key and past_value:
        k, v = b.concat([past_key, k], 2), b.concat([past_value, v], 2)
    (batch, heads, queries, features), (_, groups, keys, _) = q.shape, k.shape
    if not groups or heads % groups or k.shape[:3] != v.shape[:3] or (k.shape[0], k.shape[3]) != (batch, features):
        raise ShapeError(f"by head, Q {q.shape}, K {k.shape} and V {v.shape} do not fit together")
    if not features:
        raise UnsupportedError("Attention with heads of no features")

    check_dtypes(b, "floats", q, k, v)
    scale = features**-0.5 if scale is None else scale
    is_fused = q.dtype in (FLOAT32, FLOAT16) and softcap <= 0 and not any(b.outputs[3:]) and bool(v.size and q.size)
    masks = [_additive(b, attn_mask, q, keys)] if attn_mask else []
    left, right = left_window_size, 0 if is_causal else right_window_size
    only_causal = is_fused and right == 0 and left < 0 and not nonpad_kv_seqlen
    if (nonpad_kv_seqlen or max(left, right) >= 0) and not only_causal:
        lengths = nonpad_kv_seqlen and b.reshape(nonpad_kv_seqlen, (nonpad_kv_seqlen.size, 1, 1, 1))
        first = b.apply("Sub", lengths, b.sizes([queries])) if lengths else b.sizes([own_key])
        masks.append(_additive(b, _seen(b, queries, keys, first, lengths, left, right), q, keys))
    for mask in masks:
        check_broadcasts_to(b, "the mask", mask, (batch, heads, queries, keys))
    if is_fused:
        operands = [converted(b, b.reshape(x, (1,) * (4 - x.rank) + x.shape), FLOAT32) for x in (q, k, v, *masks)]
        causal_from = own_key if only_causal else None
        y = b.apply("FusedAttention", *operands, scale=scale, causal_from=causal_from, undefined="blind")
        y, stages = converted(b, y, q.dtype), list[Tensor]()
    else:
        y, stages = _in_stages(b, q, k, v, masks, scale, softcap)
    return [by_token(b, y) if flat else y, k, v, *stages[qk_matmul_output_mode:][:1]]


def _in_stages(
    b: Builder, q: Tensor, k: Tensor, v: Tensor, masks: Sequence[Tensor], scale: float, softcap: float
) -> tuple[Tensor, list[Tensor]]:
    """The result, and the scores after each stage."""
    (batch, heads, queries, features), (_, groups, keys, _) = q.shape, k.shape
    # The heads that share keys are stacked, so that keys and values need no copies.
    stacked = (batch, groups, heads // groups * queries)
    scaled = b.apply("Mul", q, scalar(b, scale, q.dtype))
    product = b.apply("MatMul", b.reshape(scaled, (*stacked, features)), b.apply("Transpose", k, perm=(0, 1, 3, 2)))
    scores = capped = b.reshape(product, (batch, heads, queries, keys))
    if softcap > 0:
        cap = scalar(b, softcap, q.dtype)
        capped = b.apply("Mul", b.apply("Tanh", b.apply("Div", scores, cap)), cap)
    bias = functools.reduce(lambda first, second: b.apply("Add", first, second), masks) if masks else None
    biased = b.apply("Add", capped, bias) if bias else capped
    weights = b.apply("Softmax", biased, axis=-1)
    if bias:  # a query that may see no key gives zeros
        blind = b.apply("Equal", b.apply("ReduceMax", bias, b.sizes([-1])), scalar(b, -np.inf, q.dtype))
        if not blind.known or b.value(blind).any():
            weights = b.apply("Where", blind, scalar(b, 0, q.dtype), weights)
    y = b.reshape(b.apply("MatMul", b.reshape(weights, (*stacked, keys)), v), (batch, heads, queries, v.shape[3]))
    return y, [scores, capped, biased, weights]


@define("RotaryEmbedding", inline=True)
def rotary_embedding(
    b: Builder,
    x: Tensor,
    cos_cache: Tensor,
    sin_cache: Tensor,
    position_ids: Tensor | None = None,
    *,
    interleaved: int = 0,
    num_heads: int | None = None,
    rotary_embedding_dim: int = 0,
) -> Tensor:
    heads = by_head(b, "X", x, num_heads)
    outer, features = heads.shape[:3], heads.shape[3]
    turned = rotary_embedding_dim or features
    cos, sin = (b.apply("Gather", cache, position_ids) if position_ids else cache for cache in (cos_cache, sin_cache))
    if turned % 2 or cos.rank != 3 or cos.shape != sin.shape or cos.shape[2] != turned // 2:
        raise ShapeError(f"caches of shapes {cos.shape} and {sin.shape} do not turn {turned} features in pairs")
    axis, pairs = (4, (turned // 2, 2)) if interleaved else (3, (2, turned // 2))
    parts = b.reshape(b.slice(heads, 3, 0, turned), outer + pairs)
    real, imaginary = b.slice(parts, axis, 0, 1), b.slice(parts, axis, 1, 2)
    cos, sin = (b.reshape(wave, (wave.shape[0], 1, wave.shape[1], *real.shape[3:])) for wave in (cos, sin))
    first = b.apply("Sub", b.apply("Mul", real, cos), b.apply("Mul", imaginary, sin))
    second = b.apply("Add", b.apply("Mul", real, sin), b.apply("Mul", imaginary, cos))
    y = b.concat([b.reshape(b.concat([first, second], axis), (*outer, turned)), b.slice(heads, 3, turned, features)], 3)
    return by_token(b, y) if x.rank == 3 else y

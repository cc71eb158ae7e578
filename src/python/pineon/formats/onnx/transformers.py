"""The attention and embedding nodes that ONNX Runtime's optimiser and model builder leave in files."""

from __future__ import annotations

import numpy as np

from pineon.formats.onnx.rules import Rules
from pineon.formats.writer import Refusal, Writer
from pineon.graph.nodes import Node
from pineon.native.types import INT64

RULES = Rules()


def _refuse(node: Node, inputs: dict[int, str], **usual: object) -> None:
    """Takes out the attributes that must have their `usual` values."""
    for name, value in usual.items():
        if (given := node.attributes.pop(name, value)) != value:
            raise Refusal(f"{name}={given}")
    if names := [name for position, name in inputs.items() if node.input(position)]:
        raise Refusal(names[0])


def _renamed(node: Node, op: str, inputs: list[str]) -> Node:
    return Node(op, inputs, node.outputs, node.attributes, node.name)


@RULES.add("com.microsoft.Attention")
def _attention(w: Writer, node: Node, opset: int) -> Node:
    _refuse(node, {6: "past_sequence_length"}, do_rotary=0, past_present_share_buffer=0, rotary_embedding_dim=0)
    projected = w.apply("MatMul", *node.inputs[:2])
    projected = w.apply("Add", projected, node.input(2)) if node.input(2) else projected
    return _renamed(node, "PackedAttention", [projected, *node.inputs[3:6]])


@RULES.add("com.microsoft.QAttention")
def _quantized_attention(w: Writer, node: Node, opset: int) -> Node:
    _refuse(node, {}, do_rotary=0, past_present_share_buffer=0)
    projected = w.apply("MatMulIntegerToFloat", *map(node.input, (0, 1, 3, 4, 6, 7, 2)))
    return _renamed(node, "PackedAttention", [projected, node.input(5), node.input(8)])


@RULES.add("com.microsoft.MultiHeadAttention")
def _multi_head_attention(w: Writer, node: Node, opset: int) -> Node:
    _refuse(node, {8: "past_sequence_length", 9: "cache_indirection"})
    if not (node.input(1) and node.input(2)):
        raise Refusal("packed inputs")
    return _renamed(node, "MultiHeadAttention", node.inputs[:8])


@RULES.add("com.microsoft.GroupQueryAttention")
def _group_query_attention(w: Writer, node: Node, opset: int) -> Node:
    if node.attributes.pop("smooth_softmax", 0) == 1:
        raise Refusal("smooth_softmax=1")
    _refuse(node, {11: "head_sink"}, qk_output=0)
    return _renamed(node, "GroupQueryAttention", [*map(node.input, (0, 5, 6, 1, 2, 3, 4, 7, 8, 9, 10))])


@RULES.add("com.microsoft.RotaryEmbedding")
def _rotary_embedding(w: Writer, node: Node, opset: int) -> Node:
    _refuse(node, {}, is_packed_batching=0, scale=1.0)
    return _renamed(node, "RotaryFromPositions", node.inputs)


@RULES.add("SimplifiedLayerNormalization")
def _simplified_norm(w: Writer, node: Node, opset: int) -> Node:
    return _renamed(node, "RMSNormalization", node.inputs)


@RULES.add("com.microsoft.EmbedLayerNormalization")
def _embedding(w: Writer, node: Node, opset: int) -> None:
    tokens, segments, words, by_place, by_segment, scale, bias, mask, places = map(node.input, range(9))
    if not places:
        length = w.apply("Gather", w.apply("Shape", tokens), w.constant(1, INT64))
        places = w.apply("Range", w.constant(0, INT64), length, w.constant(1, INT64))
    total = w.apply("Add", w.apply("Gather", words, tokens), w.apply("Gather", by_place, places))
    if segments:
        total = w.apply("Add", total, w.apply("Gather", by_segment, segments))
    y, lengths, embedded = [*node.outputs, "", ""][:3]
    w.add("LayerNormalization", (total, scale, bias), [y], epsilon=node.attributes.get("epsilon", 1e-12))
    if lengths:
        seen = w.apply("Equal", mask, w.constant(1, np.int32)) if mask else w.apply("Less", tokens, tokens)
        w.add("ReduceSum", (w.apply("Cast", seen, to=np.dtype(np.int32)), w.ints(1)), [lengths], keepdims=0)
    if embedded:
        w.add("Identity", [total], [embedded])

"""ONNX's random operators, as the IR's two."""

from __future__ import annotations

from typing import Any

import numpy as np

from pineon.errors import ModelError
from pineon.formats.onnx.rules import Rules
from pineon.formats.onnx.tensors import dtype_of
from pineon.formats.writer import Writer
from pineon.graph.nodes import Node
from pineon.native.types import FLOAT16, FLOAT32

RULES = Rules()


def _dtype(node: Node) -> np.dtype[Any] | None:
    dtype = dtype_of(node.attributes["dtype"]) if "dtype" in node.attributes else None
    return FLOAT32 if dtype is not None and dtype == FLOAT16 else dtype


@RULES.add("RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike")
def _random(w: Writer, node: Node, opset: int) -> str:
    get, normal = node.attributes.get, "Normal" in node.op
    if not node.inputs and "shape" not in node.attributes:
        raise ModelError("it has no shape")
    inputs = (w.apply("Shape", node.inputs[0]), node.inputs[0]) if node.inputs else (w.ints(*get("shape", ())),)
    shift = get("mean" if normal else "low", 0.0)
    scale = get("scale", 1.0) if normal else get("high", 1.0) - shift
    return w.random("Random", *inputs, seed=get("seed"), normal=normal, scale=scale, shift=shift, dtype=_dtype(node))


@RULES.add("Bernoulli")
def _bernoulli(w: Writer, node: Node, opset: int) -> str:
    p, dtype, seed = node.input(0), _dtype(node), node.attributes.get("seed")
    draws = w.random("Random", w.apply("Shape", p), p, seed=seed, normal=False, scale=1.0, shift=0.0, dtype=None)
    hits = w.apply("Less", draws, p)
    return w.apply("CastLike", hits, p) if dtype is None else w.apply("Cast", hits, to=dtype)


@RULES.add("Multinomial")
def _multinomial(w: Writer, node: Node, opset: int) -> str:
    get = node.attributes.get
    return w.random(
        "Multinomial", node.input(0), w.ints(get("sample_size", 1)), seed=get("seed"), dtype=dtype_of(get("dtype", 6))
    )

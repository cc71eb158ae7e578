"""Writes a decoder's nodes: from new tokens, and the keys and values of the earlier ones, to logits."""

from __future__ import annotations

import numpy as np

from pineon.formats.gguf.architectures import Decoder, Reach
from pineon.formats.gguf.encodings import BLOCKS
from pineon.formats.gguf.header import Tensor
from pineon.formats.gguf.tensors import floats, steps_and_grids
from pineon.formats.writer import Writer
from pineon.graph.nodes import Variable
from pineon.native.types import FLOAT32, INT64
from pineon.store.region import Region

TABLE, ROTATION_FACTORS = "token_embd.weight", "rope_freqs.weight"


class Network:
    """Inside, tensors are (tokens, features), or (tokens, heads, features)."""

    def __init__(self, w: Writer, decoder: Decoder, file: Region, tensors: dict[str, Tensor]) -> None:
        self._w, self._decoder, self._file, self._tensors = w, decoder, file, tensors
        self._architecture = decoder.architecture
        self._constants: dict[str, list[str]] = {}
        self._waves: dict[Reach, tuple[str, str]] = {}
        self._positions = w.fresh("positions")

    def states(self, tokens: str) -> str:
        """What the last layer makes of each token."""
        w, decoder = self._w, self._decoder
        caches = [[self._cache(f"blk.{n}.{kind}") for kind in ("keys", "values")] for n in range(len(decoder.layers))]
        w.origin = "tokens"
        indices, sizes = w.fresh(), {"context": decoder.context, "vocabulary": self._tensors[TABLE].shape[0]}
        w.add("NewTokens", (tokens, caches[0][0].before), (indices, self._positions), **sizes)
        x = self._embedded(indices)
        for n, (reach, (keys, values)) in enumerate(zip(decoder.layers, caches, strict=True)):
            attended = self._attention(f"blk.{n}", self._norm(f"blk.{n}.attn_norm", x), reach, keys, values)
            x = self._added(x, attended, f"blk.{n}.post_attention_norm")
            gated = self._gated_product(f"blk.{n}", self._norm(f"blk.{n}.ffn_norm", x))
            x = self._added(x, gated, f"blk.{n}.post_ffw_norm")
        return x

    def logits(self, states: str) -> str:
        w, cap = self._w, self._decoder.logit_cap
        y = self._product("output", self._norm("output_norm", states))
        return w.apply("Mul", w.apply("Tanh", w.apply("Div", y, w.real(cap))), w.real(cap)) if cap else y

    def _cache(self, name: str) -> Variable:
        empty = self._w.constant(np.empty((0, self._decoder.kv_heads, self._decoder.head), FLOAT32))
        self._w.graph.variables.append(cache := Variable(name, name, self._w.fresh(name), empty, grows=True))
        return cache

    def _embedded(self, tokens: str) -> str:
        w, table = self._w, self._tensors[TABLE]
        x = w.apply("BlockGather" if table.encoding in BLOCKS else "Gather", *self._matrix(TABLE), tokens)
        return w.apply("Mul", x, w.real(self._decoder.width**0.5)) if self._architecture.scales_embeddings else x

    def _attention(self, layer: str, x: str, reach: Reach, keys: Variable, values: Variable) -> str:
        w, decoder = self._w, self._decoder
        q, k, v = (
            w.apply("Reshape", self._product(f"{layer}.attn_{kind}", x), w.ints(0, -1, decoder.head)) for kind in "qkv"
        )
        if self._architecture.norms_heads:
            q, k = self._norm(f"{layer}.attn_q_norm", q), self._norm(f"{layer}.attn_k_norm", k)
        w.origin = f"{layer}.attention"
        inputs, y = (self._rotated(q, reach), self._rotated(k, reach), v, keys.before, values.before), w.fresh()
        w.add(
            "CachedAttention", inputs, (y, keys.after, values.after), scale=decoder.attention_scale, window=reach.window
        )
        return self._product(f"{layer}.attn_output", y)

    def _rotated(self, x: str, reach: Reach) -> str:
        """Each feature times a cosine, plus its twin times a sine."""
        w, features = self._w, np.arange(self._decoder.head)
        twins = features ^ 1 if self._architecture.rotates_neighbours else np.roll(features, len(features) // 2)
        if reach not in self._waves:
            pairs = features // 2 if self._architecture.rotates_neighbours else np.minimum(features, twins)
            speeds = self._rotation_speeds(reach)[pairs] * np.sign(features - twins)
            angles = w.apply("Mul", self._positions, w.constant(speeds, FLOAT32))
            self._waves[reach] = w.apply("Cos", angles), w.apply("Sin", angles)
        cosines, sines = self._waves[reach]
        swapped = w.apply("Gather", x, w.constant(twins, INT64), axis=2)
        return w.apply("Add", w.apply("Mul", x, cosines), w.apply("Mul", swapped, sines))

    def _rotation_speeds(self, reach: Reach) -> np.ndarray[tuple[int, ...], np.dtype[np.float64]]:
        """Each pair's, in radians for a position."""
        speeds = reach.rotation_base ** -np.linspace(0, 1, self._decoder.head // 2, endpoint=False) / reach.stretch
        if factors := self._tensors.get(ROTATION_FACTORS):
            speeds /= np.asarray(floats(self._file, factors))
        return speeds

    def _gated_product(self, layer: str, x: str) -> str:
        w, gate = self._w, self._product(f"{layer}.ffn_gate", x)
        if self._architecture.gates_by_gelu:
            gate = w.apply("Gelu", gate, approximate="tanh")
        else:
            gate = w.apply("Mul", gate, w.apply("Sigmoid", gate))
        return self._product(f"{layer}.ffn_down", w.apply("Mul", gate, self._product(f"{layer}.ffn_up", x)))

    def _added(self, x: str, result: str, norm: str) -> str:
        return self._w.apply("Add", self._norm(norm, result) if self._architecture.norms_results else result, x)

    def _norm(self, name: str, x: str) -> str:
        self._w.origin = name
        return self._w.apply("RMSNormalization", x, self._floats(f"{name}.weight"), epsilon=self._decoder.epsilon)

    def _product(self, name: str, x: str) -> str:
        w, matrix = self._w, f"{name}.weight" if f"{name}.weight" in self._tensors else TABLE
        w.origin, tensor = name, self._tensors[matrix]
        if blocks := BLOCKS.get(tensor.encoding):
            y = w.apply(
                "BlockProduct", x, *self._matrix(matrix), depth=tensor.shape[1], block=blocks.group, paired=False
            )
        else:
            y = w.apply("Gemm", x, *self._matrix(matrix), transB=1)
        return w.apply("Add", y, self._floats(f"{name}.bias")) if f"{name}.bias" in self._tensors else y

    def _matrix(self, name: str) -> list[str]:
        """Its floats; or its steps, scales and zero points."""
        if name not in self._constants:
            tensor = self._tensors[name]
            parts = steps_and_grids(self._file, tensor) if tensor.encoding in BLOCKS else [floats(self._file, tensor)]
            self._constants[name] = [*map(self._w.constant, parts)]
        return self._constants[name]

    def _floats(self, name: str) -> str:
        return self._w.constant(floats(self._file, self._tensors[name]))

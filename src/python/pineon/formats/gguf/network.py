"""Writes a decoder's nodes: from new tokens, and the keys and values of the earlier ones, to logits."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from pineon.formats.gguf.architectures import Decoder, Reach
from pineon.formats.gguf.header import Tensor
from pineon.formats.gguf.matrices import TABLE, Matrices
from pineon.formats.writer import Writer
from pineon.graph.nodes import Variable
from pineon.graph.text import counters
from pineon.native.language import cache_for
from pineon.native.types import FLOAT16, FLOAT32, Array
from pineon.store.region import Region

ROTATION_FACTORS = "rope_freqs.weight"
_USUAL_CONTEXT = 4096  # up to which a cache never moves


class Network:
    """Inside, tensors are (tokens, features)."""

    def __init__(self, w: Writer, decoder: Decoder, file: Region, tensors: Mapping[str, Tensor]) -> None:
        self._w, self._decoder, self._tensors = w, decoder, tensors
        self._architecture, self._matrices = decoder.architecture, Matrices(w, file, tensors, decoder.epsilon)
        self._waves: dict[tuple[float, float], tuple[str, str]] = {}
        self._positions = w.fresh("positions")
        (count, none), (tally, one) = counters(0).items()
        self._count, self._tally = self._variable(count, none), self._variable(tally, one, is_free=True)

    def states(self, tokens: str, *, only_last: bool) -> str:
        """What the last layer makes of each token, or of the last one alone."""
        w, decoder, count, tally = self._w, self._decoder, self._count, self._tally
        w.origin, indices = "tokens", w.fresh()
        w.add(
            "NewTokens", (tokens, count.before, tally.before), (indices, self._positions, count.after, tally.after),
            context=decoder.context, vocabulary=self._tensors[f"{TABLE}.weight"].shape[0],
        )  # fmt: skip
        x = self._matrices.embedded(indices)
        x = w.apply("Mul", x, w.real(decoder.width**0.5)) if self._architecture.scales_embeddings else x
        for n, reach in enumerate(decoder.layers):
            x = self._layer(f"blk.{n}", x, reach, only_last and n == len(decoder.layers) - 1)
        return x

    def last_row(self, x: str) -> str:
        return self._w.apply("Gather", x, self._w.ints(-1))

    def logits(self, states: str) -> str:
        w, cap = self._w, self._decoder.logit_cap
        (y,) = self._matrices.products(states, ["output"], "output_norm")
        return w.apply("Mul", w.apply("Tanh", w.apply("Div", y, w.real(cap))), w.real(cap)) if cap else y

    def _variable(self, name: str, initial: Array, *, is_free: bool = False, room: int = 0) -> Variable:
        w = self._w
        w.graph.variables.append(variable := Variable(name, name, w.fresh(name), w.constant(initial), is_free, room))
        return variable

    def _layer(self, layer: str, x: str, reach: Reach, only_last: bool) -> str:
        """A product adds the residual itself, unless its result is normed first."""
        matrices, norms_results = self._matrices, self._architecture.norms_results

        def added(y: str, norm: str) -> str:
            return self._w.apply("Add", matrices.normed(y, f"{layer}.{norm}"), x) if norms_results else y

        attended = self._attention(layer, x, reach)
        if only_last:
            x, attended = self.last_row(x), self.last_row(attended)
        (y,) = matrices.products(attended, [f"{layer}.attn_output"], residual="" if norms_results else x)
        x = added(y, "post_attention_norm")
        by_gelu = self._architecture.gates_by_gelu
        y = matrices.gated(x, layer, f"{layer}.ffn_norm", "" if norms_results else x, by_gelu=by_gelu)
        return added(y, "post_ffw_norm")

    def _attention(self, layer: str, x: str, reach: Reach) -> str:
        w, decoder, matrices = self._w, self._decoder, self._matrices
        q, k, v = matrices.products(x, [f"{layer}.attn_{kind}" for kind in "qkv"], f"{layer}.attn_norm")
        query_gains, key_gains = (matrices.vector(f"{layer}.attn_{kind}_norm.weight") for kind in "qk")
        room = cache_for(min(decoder.context, _USUAL_CONTEXT), decoder.kv_heads, decoder.head).nbytes
        # It starts with one element, since a size of 0 would be compiled apart.
        cache = self._variable(f"{layer}.cache", np.zeros(1, FLOAT16), is_free=True, room=room)
        rotation = {
            "cached_heads": decoder.kv_heads,
            "twins_are_neighbours": self._architecture.rotates_neighbours,
            "epsilon": decoder.epsilon if self._architecture.norms_heads else None,
        }
        places = *self._cosines_and_sines(reach), self._count.before
        w.origin = f"{layer}.attention"
        w.add("ExtendCache", (k, *places, cache.before, v, self._tally.before, key_gains), [cache.after], **rotation)
        reaching = {"scale": decoder.attention_scale, "window": reach.window}
        return w.apply("CachedAttention", q, *places, cache.after, query_gains, **reaching, **rotation)

    def _cosines_and_sines(self, reach: Reach) -> tuple[str, str]:
        """A feature is rotated by taking it times its cosine, plus its twin times its sine."""
        w, features, key = self._w, np.arange(self._decoder.head), (reach.rotation_base, reach.stretch)
        if key not in self._waves:
            neighbours = self._architecture.rotates_neighbours
            twins = features ^ 1 if neighbours else np.roll(features, len(features) // 2)
            pairs = features // 2 if neighbours else np.minimum(features, twins)
            speeds = self._rotation_speeds(reach)[pairs] * np.sign(features - twins)
            w.origin = "rotation"
            angles = w.apply("Mul", self._positions, w.constant(speeds, FLOAT32))
            self._waves[key] = w.apply("Cos", angles), w.apply("Sin", angles)
        return self._waves[key]

    def _rotation_speeds(self, reach: Reach) -> np.ndarray[tuple[int, ...], np.dtype[np.float64]]:
        """Each pair's, in radians for a position."""
        speeds = reach.rotation_base ** -np.linspace(0, 1, self._decoder.head // 2, endpoint=False) / reach.stretch
        if ROTATION_FACTORS in self._tensors:
            speeds /= np.asarray(self._matrices.floats(ROTATION_FACTORS))
        return speeds

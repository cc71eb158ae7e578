"""The architectures that pineon knows, and what a file's keys say of one."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from pineon.errors import ModelError
from pineon.formats.gguf.keys import Keys, spelled
from pineon.native.language import PAGE_TOKENS, cache_for
from pineon.records import NamedTuple

_ANY: Any = object()
# Keys that change nothing, as long as they have these values.
_IDLE_KEYS = {
    "vocab_size": _ANY,  # the table of embeddings has it
    "rope.scaling.finetuned": _ANY,
    "rope.scaling.original_context_length": _ANY,  # only YaRN reads it
    "rope.scaling.attn_factor": 1,
    "tensor_data_layout": "Meta AI original pth",
    "attention.causal": True,
    "attention.clamp_kqv": 0,
    "attention.max_alibi_bias": 0,
    "attention.sliding_window": 0,
    "expert_count": 0,
    "expert_used_count": 0,
    "pooling_type": 0,
    "use_parallel_residual": False,
}


class Architecture(NamedTuple):
    """How a decoder differs from the plainest: RMS norms, rotated queries and keys, and a product gated by SiLU."""

    rotates_neighbours: bool = False  # and not each feature of a head's first half with its twin in the second
    norms_heads: bool = False  # of queries and keys
    norms_results: bool = False  # of attention and of the gated product
    scales_embeddings: bool = False  # by the root of the width
    gates_by_gelu: bool = False
    window_period: int = 0  # only one layer in so many sees past the sliding window, unless the file says otherwise
    idle_keys: Mapping[str, Any] = {}
    # Files do not state the scale of attention. With so many layers it follows the width per head, and not the head.
    layers_scaled_by_width: int = 0


ARCHITECTURES = {
    "llama": Architecture(rotates_neighbours=True),
    "qwen2": Architecture(idle_keys={"use_parallel_residual": _ANY}),  # early converters set it by mistake
    "qwen3": Architecture(norms_heads=True),
    "gemma3": Architecture(
        norms_heads=True, norms_results=True, scales_embeddings=True, gates_by_gelu=True, window_period=6,
        layers_scaled_by_width=62,
    ),
}  # fmt: skip


class Reach(NamedTuple):
    """How one layer attends."""

    window: int  # 0 if it sees all
    rotation_base: float
    stretch: float  # positions are divided by it


class Decoder(NamedTuple):
    """An architecture with one file's numbers."""

    architecture: Architecture
    context: int
    width: int
    inner: int
    heads: int
    kv_heads: int
    head: int
    epsilon: float
    logit_cap: float  # 0 for none
    layers: list[Reach]

    @property
    def attention_scale(self) -> float:
        is_by_width = len(self.layers) == self.architecture.layers_scaled_by_width
        return float((self.width / self.heads if is_by_width else self.head) ** -0.5)

    @property
    def token_bytes(self) -> int:
        """Of all the layers' keys and values."""
        return len(self.layers) * cache_for(1, self.kv_heads, self.head).nbytes // PAGE_TOKENS

    def matrices(self, vocabulary: int) -> dict[str, tuple[int, int]]:
        """The outputs and the depth of each. Any may have a bias, and a file with no `output` ties it to its table."""
        queries, keys = self.heads * self.head, self.kv_heads * self.head
        own = {
            "attn_q": (queries, self.width),
            "attn_k": (keys, self.width),
            "attn_v": (keys, self.width),
            "attn_output": (self.width, queries),
            "ffn_gate": (self.inner, self.width),
            "ffn_up": (self.inner, self.width),
            "ffn_down": (self.width, self.inner),
        }
        return self._in_each_layer(own) | {"output": (vocabulary, self.width)}

    def norms(self) -> dict[str, int]:
        own = {"attn_norm": self.width, "ffn_norm": self.width}
        if self.architecture.norms_heads:
            own |= {"attn_q_norm": self.head, "attn_k_norm": self.head}
        if self.architecture.norms_results:
            own |= {"post_attention_norm": self.width, "post_ffw_norm": self.width}
        return self._in_each_layer(own) | {"output_norm": self.width}

    def _in_each_layer(self, own: Mapping[str, Any]) -> dict[str, Any]:
        return {f"blk.{layer}.{name}": shape for layer in range(len(self.layers)) for name, shape in own.items()}


def decoder_of(keys: Keys, name: str, most_layers: int) -> Decoder:
    architecture = ARCHITECTURES[name]
    width, heads = (keys.integer(f"{name}.{key}", least=1) for key in ("embedding_length", "attention.head_count"))
    kv_heads = keys.integer(f"{name}.attention.head_count_kv", heads, least=1)
    head = keys.integer(f"{name}.attention.key_length", width // heads)
    if heads % kv_heads or head % 2 or not head:
        raise ModelError(f"{heads} heads of {head} features cannot be rotated in pairs and share {kv_heads} of keys")
    count = keys.integer(f"{name}.block_count", least=1, most=most_layers)
    return Decoder(
        architecture,
        context=keys.integer(f"{name}.context_length", least=1),
        width=width,
        inner=keys.integer(f"{name}.feed_forward_length", least=1),
        heads=heads,
        kv_heads=kv_heads,
        head=head,
        epsilon=keys.real(f"{name}.attention.layer_norm_rms_epsilon"),
        logit_cap=keys.real(f"{name}.final_logit_softcapping", 0),
        layers=_reaches(keys, name, count),
    )


def _reaches(keys: Keys, name: str, count: int) -> list[Reach]:
    stretch = keys.real(f"{name}.rope.scaling.factor", keys.real(f"{name}.rope.scale_linear", 0)) or 1
    is_stretched = keys.values.get(f"{name}.rope.scaling.type", "linear") == "linear"
    far = Reach(0, keys.real(f"{name}.rope.freq_base", 10_000), stretch if is_stretched else 1)
    if not (period := ARCHITECTURES[name].window_period):
        return [far] * count
    near = Reach(
        keys.integer(f"{name}.attention.sliding_window", 0), keys.real(f"{name}.rope.freq_base_swa", 10_000), 1
    )
    if keys.is_list(pattern := f"{name}.attention.sliding_window_pattern"):
        slides = keys.numbers(pattern, count).tolist()
    else:
        period = keys.integer(pattern, period)
        slides = [not period or (layer + 1) % period for layer in range(count)]
    return [near if near.window and each else far for each in slides]


def ignored_keys(keys: Keys, name: str, decoder: Decoder) -> Iterator[str]:
    """Those of the architecture that `decoder_of` did not read, and that might change the answer."""
    idle = _IDLE_KEYS | {**decoder.architecture.idle_keys}
    idle |= {"attention.value_length": decoder.head, "rope.dimension_count": decoder.head}
    for key, value in keys.unread(f"{name}.").items():
        allowed = ("none", "linear") if key == "rope.scaling.type" else (idle.get(key),)
        if idle.get(key) is not _ANY and (isinstance(value, np.ndarray) or value not in allowed):
            yield f"the key {name}.{key} = {spelled(value)}"

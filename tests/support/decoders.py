"""Seeded decoders that cover what GGUF's keys can ask for, and their logits by a definition in float64."""

import numpy as np
from pineon.formats.gguf.header import read_header
from pineon.graph.limits import bounds_of

from support.gguf_files import decoder, values_of

TOKENS = np.random.default_rng(1).integers(0, 264, 70).tolist()


def _llama3():
    file = decoder("llama", tied=False)
    lengths = 2 * np.pi * 50_000 ** (np.arange(8) / 8)  # of waves. Those over 32 positions are stretched eight times
    smooth = np.clip((32 / lengths - 1) / 3, 0, 1)
    file.put("rope_freqs.weight", 1 / ((1 - smooth) / 8 + smooth))
    return file


_WINDOW = {"attention.sliding_window": 9}
_STRETCH = {"rope.scaling.type": "linear", "rope.scaling.factor": 4.0}
CASES = {
    "llama": lambda: decoder("llama"),
    "llama3": _llama3,
    "stretched llama": lambda: decoder("llama", keys=_STRETCH),
    "qwen2": lambda: decoder("qwen2", tied=False),
    "qwen3": lambda: decoder("qwen3", head=32),
    "gemma3": lambda: decoder("gemma3", layers=7, head=32, keys=_WINDOW | _STRETCH),
    "capped gemma3": lambda: decoder(
        "gemma3", keys=_WINDOW | {"attention.sliding_window_pattern": 2, "final_logit_softcapping": 2.0}
    ),
}


def weights_of(data):
    tensors = read_header(data, bounds_of()).tensors
    return {name: values_of(x.encoding, x.shape, data[x.start : x.stop]) for name, x in tensors.items()}


def logits(file, tokens):
    name, tensors = file.keys["general.architecture"], weights_of(bytes(file))
    keys = {key.removeprefix(f"{name}."): value for key, value in file.keys.items()}
    head, places, is_gemma = keys["attention.key_length"], np.arange(len(tokens)), name == "gemma3"

    def linear(part, x):
        return x @ tensors.get(f"{part}.weight", tensors["token_embd.weight"]).T + tensors.get(f"{part}.bias", 0)

    def norm(part, x):
        scale = tensors.get(f"{part}_norm.weight")
        return x if scale is None else x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-5) * scale

    def rotated(x, base, stretch):
        speeds = base ** (-np.arange(0, head, 2) / head) / tensors.get("rope_freqs.weight", 1) / stretch
        first, second = (x[..., ::2], x[..., 1::2]) if name == "llama" else np.split(x, 2, -1)
        turned = (first + 1j * second) * np.exp(1j * places[:, None, None] * speeds)
        return np.concatenate([turned.real, turned.imag], -1)

    x = tensors["token_embd.weight"][tokens].astype(float) * (keys["embedding_length"] ** 0.5 if is_gemma else 1)
    for n in range(keys["block_count"]):
        slides = keys.get("attention.sliding_window") and (n + 1) % keys.get("attention.sliding_window_pattern", 6)
        rotation = (10_000, 1) if slides else (keys["rope.freq_base"], keys.get("rope.scaling.factor", 1))
        y = norm(f"blk.{n}.attn", x)
        q, k, v = (linear(f"blk.{n}.attn_{each}", y).reshape(len(x), -1, head) for each in "qkv")
        q, k = rotated(norm(f"blk.{n}.attn_q", q), *rotation), rotated(norm(f"blk.{n}.attn_k", k), *rotation)
        k, v, sharing = k.astype(np.float16), v.astype(np.float16), q.shape[1] // k.shape[1]
        age = places[:, None] - places
        seen = (age >= 0) & (age < (keys["attention.sliding_window"] if slides else len(x)))
        scores = np.exp(np.einsum("qhd,khd->hqk", q, k.repeat(sharing, 1)) / head**0.5) * seen
        y = np.einsum("hqk,khd->qhd", scores / scores.sum(-1, keepdims=True), v.repeat(sharing, 1)).reshape(len(x), -1)
        x = x + norm(f"blk.{n}.post_attention", linear(f"blk.{n}.attn_output", y))
        gate, up = (linear(f"blk.{n}.ffn_{each}", norm(f"blk.{n}.ffn", x)) for each in ("gate", "up"))
        opening = 2 * np.sqrt(2 / np.pi) * (gate + 0.044715 * gate**3) if is_gemma else gate
        x = x + norm(f"blk.{n}.post_ffw", linear(f"blk.{n}.ffn_down", gate / (1 + np.exp(-opening)) * up))
    y, cap = linear("output", norm("output", x)), keys.get("final_logit_softcapping")
    return cap * np.tanh(y / cap) if cap else y

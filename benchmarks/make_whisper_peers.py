"""Converts openai/whisper-tiny to 8 bits for whisper.cpp and CTranslate2: `make_whisper_peers.py FOLDER`."""

from __future__ import annotations

import struct
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from ctranslate2.converters import TransformersConverter
from numpy.typing import NDArray
from transformers import WhisperForConditionalGeneration, WhisperProcessor

CHECKPOINT, WORDS = "openai/whisper-tiny", 50257
FLOAT32, FLOAT16, Q8_0, MOSTLY_Q8_0, BLOCK = 0, 1, 8, 2007, 32  # ggml's codes
RENAMED = {
    "layers": "blocks", "self_attn_layer_norm": "attn_ln", "encoder_attn_layer_norm": "cross_attn_ln",
    "final_layer_norm": "mlp_ln", "encoder.layer_norm": "encoder.ln_post", "decoder.layer_norm": "decoder.ln",
    "self_attn": "attn", "encoder_attn": "cross_attn", "q_proj": "query", "k_proj": "key", "v_proj": "value",
    "out_proj": "out", "fc1": "mlp.0", "fc2": "mlp.2", "embed_positions.weight": "positional_embedding",
    "embed_tokens": "token_embedding",
}  # fmt: skip


def _ints(*numbers: int) -> bytes:
    return struct.pack(f"<{len(numbers)}i", *numbers)


def _stored(name: str, x: NDArray[Any]) -> tuple[int, bytes]:
    if x.ndim == 3:
        return FLOAT16, x.astype(np.float16).tobytes()
    if x.ndim == 1 or not name.endswith("weight"):
        return FLOAT32, x.tobytes()
    blocks = x.reshape(-1, BLOCK)
    scales = np.maximum(np.abs(blocks).max(1, keepdims=True) / 127, 1e-20)
    steps = np.rint(blocks / scales).astype(np.int8)
    return Q8_0, np.hstack([scales.astype(np.float16).view(np.int8), steps]).tobytes()


def _ggml() -> Iterator[bytes]:
    model = WhisperForConditionalGeneration.from_pretrained(CHECKPOINT).model
    processor: Any = WhisperProcessor.from_pretrained(CHECKPOINT, use_fast=False)
    c = model.config
    yield b"lmgg" + _ints(c.vocab_size, c.max_source_positions, c.d_model, c.encoder_attention_heads, c.encoder_layers)
    yield _ints(c.max_target_positions, c.d_model, c.decoder_attention_heads, c.decoder_layers, c.num_mel_bins)
    filters = processor.feature_extractor.mel_filters.T.astype(np.float32)
    yield _ints(MOSTLY_Q8_0, *filters.shape) + filters.tobytes() + _ints(WORDS)
    for word in processor.tokenizer.convert_ids_to_tokens(range(WORDS)):
        spelled = bytes(processor.tokenizer.byte_decoder[letter] for letter in word)
        yield _ints(len(spelled)) + spelled
    for name, tensor in model.state_dict().items():
        for old, new in RENAMED.items():
            name = name.replace(old, new)
        x = tensor.numpy()[:, None] if "conv" in name and name.endswith("bias") else tensor.numpy()
        kind, data = _stored(name, x)
        yield _ints(x.ndim, len(name), kind, *x.shape[::-1]) + name.encode() + data


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    TransformersConverter(CHECKPOINT).convert(str(folder / "ctranslate2"), quantization="int8", force=True)
    (folder / "ggml.bin").write_bytes(b"".join(_ggml()))

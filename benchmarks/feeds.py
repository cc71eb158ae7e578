"""The inputs of the voice and text workloads. Each function gives those of call `n`, at a size of its own if it can."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Feed = dict[str, NDArray[Any]]

# "The timer is set for five minutes."
_PHONEMES = 41, 59, 3, 32, 120, 14, 74, 25, 59, 88, 3, 74, 38, 3, 31, 120, 61, 32, 3, 19, 54, 122, 3, 19, 120, 14, 74
# Each one's width, remembered frames, heads and convolution's length.
_ZIPFORMER_STACKS = (
    (192, 128, 4, 31), (256, 64, 4, 31), (256, 32, 4, 15), (256, 16, 8, 15), (256, 32, 4, 15), (256, 64, 4, 31),
)  # fmt: skip


def noise(*shape: int) -> NDArray[np.float32]:
    return np.resize(np.random.default_rng(0).standard_normal(4099, np.float32), shape)


def _sentence(n: int) -> Feed:
    tokens = np.arange(2000, 2008 + 2 * n)[None]
    return {"input_ids": tokens, "attention_mask": np.ones_like(tokens), "token_type_ids": np.zeros_like(tokens)}


def _token(n: int) -> Feed:
    feed: Feed = {"input_ids": np.array([[400]]), "encoder_hidden_states": noise(1, 1500, 384)}
    for layer in range(4):
        for side, length in (("decoder", 6 + n), ("encoder", 1500)):
            feed |= {f"past_key_values.{layer}.{side}.{part}": noise(1, 6, length, 64) for part in ("key", "value")}
    return feed | {"use_cache_branch": np.array([True])}


def _clip(n: int) -> Feed:
    return {"input": noise(250 + 7 * n, 576) / 10, "h": noise(1, 1, 128) * 0, "c": noise(1, 1, 128) * 0}


def _frame(n: int) -> Feed:
    return {"input": noise(1, 576) / 10, "state": noise(2, 1, 128) * 0, "sr": np.array(16000)}


def _phonemes(n: int) -> Feed:
    spoken = np.resize(_PHONEMES, 26 if n == 1 else 12 + 3 * n)
    sentence = np.array([[1, 0, *(each for phoneme in spoken for each in (phoneme, 0)), 2]])
    return {"input": sentence, "input_lengths": np.array([sentence.size]), "scales": np.array([0, 1, 0], np.float32)}


def _window(n: int) -> Feed:
    return {"serving_default_input_1:0": noise(1, 76 + 8 * n, 32, 1)[:, 8 * n :] + 6}


def _chunk(n: int) -> Feed:
    """A third of a second for the small streaming Zipformer, and its 74 states. It has two layers to a stack."""
    feed: Feed = {"x": noise(1, 45, 80)}
    for layer in range(2 * len(_ZIPFORMER_STACKS)):
        width, frames, heads, kernel = _ZIPFORMER_STACKS[layer // 2]
        shapes = {"key": (frames, 1, 32 * heads), "nonlin_attn": (1, 1, frames, width * 3 // 4)}
        shapes |= dict.fromkeys(("val1", "val2"), (frames, 1, 12 * heads))
        shapes |= dict.fromkeys(("conv1", "conv2"), (1, width, kernel // 2))
        feed |= {f"cached_{state}_{layer}": noise(*shape) / 4 for state, shape in shapes.items()}
    return feed | {"embed_states": noise(1, 128, 3, 19), "processed_lens": np.array([160 + 16 * n])}


def _utterance(n: int) -> Feed:
    frames = 450 + 50 * n if n else 100
    return {"audio_signal": noise(1, 128, frames), "length": np.array([frames])}


def _page(n: int) -> Feed:
    return {"x": noise(1, 3, 192 + 32 * (n // 2), 320 + 32 * ((n + 1) // 2))}


FEEDS: dict[str, Callable[[int], Feed]] = {
    "piper": _phonemes,
    **dict.fromkeys(("minilm", "minilm_int8"), _sentence),
    "whisper_encoder": lambda n: {"input_features": noise(1, 80, 3000) / 2},
    "whisper_token": _token,
    "zipformer": _chunk,
    "parakeet": _utterance,
    "birdnet": lambda n: {"INPUT": noise(1, 144000)},
    "vit_tiny": lambda n: {"image": noise(1, 3, 224, 224)},
    "silero_clip": _clip,
    "silero_frame": _frame,
    "wake_embedding": _window,
    "wake_head": lambda n: {"serving_default_x.1:0": noise(1, 16, 96)},
    "micro_wake": lambda n: {"serving_default_input_audio:0": (noise(1, 3, 40) * 30).astype(np.int8)},
    "ocr_det": _page,
}

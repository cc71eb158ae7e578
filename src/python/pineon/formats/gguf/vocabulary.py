"""What a GGUF file says of text: its tokens, its chat templates and how to sample. It is plain data, for a cache."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from pineon.errors import ModelError
from pineon.formats.gguf.architectures import decoder_of
from pineon.formats.gguf.header import read_header
from pineon.formats.gguf.keys import Keys, spelled
from pineon.graph.limits import Bounds
from pineon.graph.problems import Problems, quoted
from pineon.graph.text import NORMAL, TextDescription, Vocabulary
from pineon.native.types import FLOAT32, Array

# The file's name for a way of cutting text into words, and ours.
_WORDS = {
    "gpt-2": "gpt2", "smollm": "gpt2 and digits", "starcoder": "gpt2 and digits", "refact": "gpt2 and digits",
    "llama-bpe": "llama3", "llama3": "llama3", "llama-v3": "llama3", "falcon3": "llama3",
    "qwen2": "qwen2", "deepseek-r1-qwen": "qwen2",
}  # fmt: skip
_SAMPLING = {
    "temp": "temperature", "top_k": "top_k", "top_p": "top_p", "min_p": "min_p", "penalty_repeat": "repeat_penalty",
    "penalty_last_n": "repeat_window",
}  # fmt: skip
_IDLE_SAMPLING = "mirostat_tau", "mirostat_eta", "xtc_threshold"  # they tune samplers that are refused if they are on
_SAMPLER_ORDER = "penalties", "top_k", "top_p", "min_p", "temperature"
_IDLE_SAMPLERS = "dry", "top_n_sigma", "typ_p", "xtc"  # each is off by default
_LARGEST = 1 << 31
_PREFIX = "tokenizer.ggml."


def read_text_description(data: bytes, limits: Bounds) -> TextDescription:
    header = read_header(data, limits)
    keys = header.keys
    problems = Problems()
    _check_tokenizer(keys, problems)
    sampling = _sampling(keys, problems)
    if problems:
        raise problems.error()
    templates = keys.text("tokenizer.chat_template", ""), keys.text("tokenizer.chat_template.tool_use", "")
    decoder = decoder_of(keys, keys.text("general.architecture"), most_layers=len(header.tensors))
    return TextDescription(vocabulary_of(keys), *templates, sampling, header.tensor_bytes(), decoder.token_bytes)


def vocabulary_of(keys: Keys) -> Vocabulary:
    tokens, is_scored = keys.texts(f"{_PREFIX}tokens"), keys.text(f"{_PREFIX}model") == "llama"
    count, words = len(tokens), "" if is_scored else _WORDS[keys.text(f"{_PREFIX}pre")]

    def token(name: str, default: int = -1) -> int:
        number = keys.integer(f"{_PREFIX}{name}_token_id", default, most=count - 1)
        return number if number < count else -1

    start, end = token("bos", 1 if is_scored else -1), token("eos", 2 if is_scored else -1)
    adds_start = keys.flag(f"{_PREFIX}add_bos_token", is_scored or words == "llama3")
    if adds_start and start < 0:
        raise ModelError(f"the file starts each text with a token, and lacks the key '{_PREFIX}bos_token_id'")
    with np.errstate(all="ignore"):
        kinds = keys.numbers(f"{_PREFIX}token_type", count, np.full(count, NORMAL)).astype(np.uint8)
        scores = keys.numbers(f"{_PREFIX}scores", count).astype(FLOAT32) if is_scored else None
    return Vocabulary(
        tokens,
        kinds,
        scores,
        merges=() if is_scored else keys.texts(f"{_PREFIX}merges"),
        words=words,
        adds_space=keys.flag(f"{_PREFIX}add_space_prefix", is_scored) and is_scored,
        adds_start=adds_start,
        start=start,
        end=end,
        other_ends=[number for number in (token("eot"), token("eom")) if number >= 0],
        banned=_tokens_in(keys.numbers(f"{_PREFIX}suppress_tokens", default=np.empty(0, int)), count),
    )


def _tokens_in(numbers: Array, count: int) -> Sequence[int]:
    return [int(number) for number in numbers.tolist() if 0 <= number < count]


def _check_tokenizer(keys: Keys, problems: Problems) -> None:
    model, words = keys.text(f"{_PREFIX}model"), keys.text(f"{_PREFIX}pre", "")
    if model not in ("llama", "gpt2"):
        problems.add(f"the tokenizer {quoted(model)}")
    elif model == "gpt2" and words not in _WORDS:
        problems.add(f"the pre-tokenizer {quoted(words)}" if words else "a file that does not name its pre-tokenizer")
    for key in ("remove_extra_whitespaces", "normalizer.lowercase", "normalizer.strip_accents"):
        if keys.flag(_PREFIX + key, False):
            problems.add(f"the key {_PREFIX}{key} = True")
    if f"{_PREFIX}precompiled_charsmap" in keys.values:
        problems.add(f"the key {_PREFIX}precompiled_charsmap")


def _sampling(keys: Keys, problems: Problems) -> list[tuple[str, Any]]:
    defaults = []
    for key, value in keys.unread("general.sampling.").items():
        is_number = type(value) in (int, float)
        if key in _SAMPLING and is_number:
            least = 0 if key in ("temp", "top_k") else value  # llama.cpp takes any below 0 for 0
            defaults.append((_SAMPLING[key], min(max(value, least), _LARGEST)))
        elif not (key in _IDLE_SAMPLING or (is_number and not value) or (key == "sequence" and _is_our_order(value))):
            problems.add(f"the key general.sampling.{key} = {spelled(value)}")
    return defaults


def _is_our_order(sequence: object) -> bool:
    return tuple(name for name in str(sequence).split(";") if name not in _IDLE_SAMPLERS) == _SAMPLER_ORDER

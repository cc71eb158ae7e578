"""Tokens against llama.cpp's."""

import random

import numpy as np
import pineon
import pytest
from pineon.formats.gguf.header import read_header
from pineon.formats.gguf.vocabulary import vocabulary_of
from pineon.graph.limits import bounds_of
from pineon.language.tokenizer import Tokenizer
from support import gguf_files, language_files

pytestmark = pytest.mark.host

FAMILIES = "llama-spm", "llama-bpe", "qwen2", "gpt-2", "starcoder", "refact"
PARTS = (
    " ", "  ", "\n", "\r\n", "\t", "the", "The", "I'LL", "it's", "'re", "12345", "3.14", "²½", "é", "e\u0301",
    "你好", "ไทย", "😀", "...", "?!", "\xa0", "\u2003", "<|im_end|>", "<|eot_id|>", "<|endoftext|>", "</", "Ġ", "_x",
    "aaaaaaa", "Việt",
)  # fmt: skip


def tokenizer_of(path):
    return Tokenizer(vocabulary_of(read_header(path.read_bytes(), bounds_of()).keys))


@pytest.mark.slow
@pytest.mark.parametrize("family", FAMILIES)
def test_llama_cpps_own_cases(family):
    path, texts, tokens = (language_files.sample(f"ggml-vocab-{family}.gguf{end}") for end in ("", ".inp", ".out"))
    texts, tokenizer = texts.read_bytes().decode().split("\n__ggml_vocab_test__\n")[:-1], tokenizer_of(path)
    expected = [[*map(int, line.split())] for line in tokens.read_text().splitlines()]
    assert len(texts) > 40
    assert [*map(tokenizer.encode, texts)] == expected
    assert [*map(tokenizer.decode, expected)] == texts


@pytest.mark.slow
@pytest.mark.parametrize("family", [*FAMILIES[:3], "smollm2"])
def test_a_jumble_has_llama_cpps_tokens_and_no_control_token(family):
    is_ours = family == "smollm2"
    path = language_files.path("smollm2.f16.gguf") if is_ours else language_files.sample(f"ggml-vocab-{family}.gguf")
    text, tokenizer = "".join(random.Random(0).choices(PARTS, k=3000)), tokenizer_of(path)
    tokens = tokenizer.encode(text)
    assert tokens == language_files.their_tokens(path, text)
    assert tokenizer.decode(tokens) == text
    assert {*tokens}.isdisjoint(tokenizer.controls.numbers.values())


def byte_pairs(pre="qwen2"):
    tokens = ["<|im_end|>", *"abcĠÃ©<|>", "ab", "bc", "Ġab", "abc", "12", "1", "2"]
    text = {
        "tokenizer.ggml.model": "gpt2",
        "tokenizer.ggml.tokens": tokens,
        "tokenizer.ggml.token_type": np.int32([3] + [1] * (len(tokens) - 1)),
        "tokenizer.ggml.merges": ["b c", "a b", "Ġ ab", "1 2", "x y", "", "c c"],
        "tokenizer.ggml.bos_token_id": 0,
    }
    model = pineon.language.load(bytes(gguf_files.decoder(text=text).but({"tokenizer.ggml.pre": pre})))
    return model, lambda text: [tokens[token] for token in model.encode(text)]


def test_byte_pairs_merge_in_order_and_within_words():
    model, spelled = byte_pairs()
    assert spelled("abc abé12") == ["a", "bc", "Ġab", "Ã", "©", "1", "2"]
    assert byte_pairs("llama-bpe")[1]("abc12") == ["abc", "12"]
    assert model.decode(model.encode("abc abé")) == "abc abé"
    with pytest.raises(pineon.ArgumentError, match=r"U\+007A, for which the model has no token"):
        model.encode("abz")


@pytest.mark.parametrize(("pre", "message"), [("tekken", "pre-tokenizer 'tekken'"), (None, "does not name")])
def test_an_unknown_way_to_cut_words_is_not_guessed(pre, message):
    with pytest.raises(pineon.UnsupportedError, match=message):
        byte_pairs(pre)

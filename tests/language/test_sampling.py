import collections

import numpy as np
import pineon
import pytest
from pineon.language.sampling import Sampler, Sampling
from support.gguf_files import FIRST_PIECE, decoder, reciter

DRAWS = 1500


def chances(logits, temperature, top_k, top_p, min_p):
    order = np.argsort(-logits)[: top_k or None]
    p = np.exp(logits[order].astype(float))
    p /= p.sum()
    is_kept = (np.cumsum(p) - p < top_p) & (p >= min_p * p[0])
    p = p[is_kept] ** (1 / temperature)
    return dict(zip(order[is_kept].tolist(), p / p.sum(), strict=True))


@pytest.mark.parametrize("size", [50, 2500])
@pytest.mark.parametrize("options", [(0.8, 40, 0.95, 0.05), (3, 5, 1, 0), (2, 0, 0.5, 0), (5, 0, 1, 0.2), (1, 1, 1, 0)])
def test_tokens_are_drawn_with_the_chances_of_the_definition(size, options):
    logits = (3 * np.random.default_rng(size).standard_normal(size)).astype(np.float32)
    logits[-1] = logits.max() + 0.1  # past the last whole row of columns
    sampler = Sampler(Sampling(None, *options, seed=0), ())
    counts, expected = collections.Counter(sampler.choose(logits, ()) for _ in range(DRAWS)), chances(logits, *options)
    assert counts.keys() == expected.keys()
    assert max(abs(counts[token] / DRAWS - chance) for token, chance in expected.items()) < 0.04


@pytest.mark.parametrize(
    ("logits", "earlier", "window", "chosen"),
    [([3, 2], [0], 64, 1), ([-2, -3], [0], 64, 1), ([5, 2], [0, 0], 64, 0), ([3, 2, 0], [0, 2], 1, 0),
     ([3, 2, 0], [0, 2], -1, 1), ([3, 2], [0], 0, 0)],
)  # fmt: skip
def test_recent_tokens_are_penalised_once(logits, earlier, window, chosen):
    sampler = Sampler(Sampling(temperature=0, repeat_penalty=2, repeat_window=window), ())
    assert sampler.choose(np.float32(logits), earlier) == chosen


def tokens(model, **options):
    return model.generate("a", max_tokens=8, **options).tokens


def test_a_seed_repeats_an_answer_and_the_file_gives_the_defaults():
    model = pineon.language.load(bytes(decoder()))
    assert tokens(model, seed=1) == tokens(model, seed=1) != tokens(model, seed=2)
    keys = {"general.sampling.top_k": 1, "general.sampling.mirostat": 0, "general.sampling.mirostat_tau": 5.0}
    narrow = pineon.language.load(bytes(decoder().but(keys)))
    assert tokens(narrow, seed=1) == tokens(model, temperature=0) != tokens(model, seed=1)
    assert tokens(narrow, seed=1, top_k=40) == tokens(model, seed=1)


@pytest.mark.parametrize(
    "keys",
    [
        {"general.sampling.mirostat": 2},
        {"general.sampling.sequence": "temperature;top_k"},
        {"tokenizer.ggml.remove_extra_whitespaces": True},
    ],
)
def test_what_the_file_asks_of_text_is_never_ignored(keys):
    with pytest.raises(pineon.UnsupportedError, match=next(iter(keys))):
        pineon.language.load(bytes(decoder().but(keys)))


def test_a_files_top_k_may_be_past_any_vocabulary_or_negative():
    tops = np.uint64(2**63), np.int32(-1), 0
    models = (pineon.language.load(bytes(decoder().but({"general.sampling.top_k": top}))) for top in tops)
    assert len({tuple(tokens(model, seed=1)) for model in models}) == 1


def test_the_files_suppressed_tokens_never_come():
    file = reciter("a1", "b2").but({"tokenizer.ggml.suppress_tokens": np.int32([FIRST_PIECE + 1])})
    assert FIRST_PIECE + 1 not in tokens(pineon.language.load(bytes(file)))

"""GGUF files through `pineon.load`, against a definition in float64."""

import copy
import itertools
import pickle

import numpy as np
import pineon
import pytest
from support import decoders, gguf_files
from support.decoders import TOKENS

CUTS = 0, 30, 31, 32, 50, 51


def last_logits(session):
    return np.concatenate([session(np.int64([TOKENS[first:end]])) for first, end in itertools.pairwise(CUTS)])


def check(file):
    expected = decoders.logits(file, TOKENS[: CUTS[-1]])[np.array(CUTS[1:]) - 1]
    assert expected.std() > 0.3
    np.testing.assert_allclose(last_logits(pineon.load(bytes(file)).session()), expected, atol=2e-4)


@pytest.mark.parametrize("case", decoders.CASES)
def test_each_architecture(case):
    check(decoders.CASES[case]())


@pytest.mark.parametrize("tied", [True, False])
@pytest.mark.parametrize("encoding", gguf_files.ENCODINGS)
def test_each_encoding(encoding, tied):
    check(gguf_files.decoder("qwen2", encoding, layers=1, width=256, inner=256, head=64, tied=tied))


def test_a_list_may_say_which_layers_slide():
    file = decoders.CASES["capped gemma3"]()
    listed = file.but({"gemma3.attention.sliding_window_pattern": np.array([True, False])})
    np.testing.assert_array_equal(*(last_logits(pineon.load(bytes(each)).session()) for each in (file, listed)))


def test_the_model_describes_itself():
    model = pineon.load(bytes(gguf_files.decoder()))
    assert [spec[:3] for spec in (*model.inputs, *model.outputs)] == [
        ("tokens", (1, None), np.int64),
        ("logits", (1, 264), np.float32),
    ]
    assert (model.format, model.metadata["llama.rope.freq_base"]) == ("gguf", "50000")


def test_every_tokens_logits_may_be_asked_for():
    file = gguf_files.decoder()
    logits = pineon.load(bytes(file), outputs=["all_logits"])(np.int64([TOKENS]))
    np.testing.assert_allclose(logits, decoders.logits(file, TOKENS), atol=2e-4)
    with pytest.raises(pineon.ArgumentError, match="no such tensor; it has 'logits'"):
        pineon.load(bytes(file), outputs=["logit"])


def test_sessions_are_apart_and_can_be_copied_and_reset():
    session = pineon.load(bytes(gguf_files.decoder())).session()
    first = session(np.int64([[5, 6, 7]]))
    other = copy.copy(session)
    second = session(np.int64([[8]]))
    session.reset()
    np.testing.assert_array_equal(session(np.int64([[5, 6, 7]])), first)
    np.testing.assert_array_equal(other(np.int64([[8]])), second)


@pytest.mark.parametrize(
    ("tokens", "message"),
    [([[264]], "264"), ([[3, -1]], "out of range"), ([[]], "no tokens"), ([[1] * 255], "255 tokens after 2 .* of 256")],
)
def test_wrong_tokens_are_refused_and_change_nothing(tokens, message):
    model = pineon.load(bytes(gguf_files.decoder()))
    session, other = model.session(), model.session()
    session(np.int64([[5, 6]])), other(np.int64([[5, 6]]))
    with pytest.raises(pineon.Error, match=message):
        session(np.int64(tokens))
    np.testing.assert_array_equal(session(np.int64([[7]])), other(np.int64([[7]])))


@pytest.mark.parametrize("encoding", ["F16", "BF16", "Q4_K"])
def test_threads_a_pickle_and_the_cache_change_no_bit(encoding, tmp_path):
    path = gguf_files.decoder("qwen3", encoding, layers=1, width=256, inner=256, head=64).save(tmp_path / "m.gguf")
    model = pineon.load(path, threads=1, cache=tmp_path / "cache")
    first = model.session()(np.int64([TOKENS[:30]]))
    cached = pineon.load(path, threads=3, cache=tmp_path / "cache")
    path.unlink()
    expected = last_logits(model.session())
    assert cached.cached
    np.testing.assert_array_equal(first[0], expected[0])
    for other in (cached, pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(last_logits(other.session()), expected)

"""GGUF files through `pineon.load`, against a definition in float64."""

import copy
import itertools
import pickle

import numpy as np
import pineon
import pytest
from pineon import _native
from pineon.compiler.compiler import Compiler
from support import decoders, gguf_files
from support.decoders import TOKENS

CUTS = 0, 30, 31, 32, 50, 51


def last_logits(session):
    return np.concatenate([session(np.int64([TOKENS[first:end]])) for first, end in itertools.pairwise(CUTS)])


def check(file, error=1e-3):
    expected = decoders.logits(file, TOKENS[: CUTS[-1]])[np.array(CUTS[1:]) - 1]
    assert expected.std() > 0.3
    np.testing.assert_allclose(last_logits(pineon.load(bytes(file)).session()), expected, atol=error)


@pytest.mark.parametrize("case", decoders.CASES)
def test_each_architecture(case):
    check(decoders.CASES[case]())


@pytest.mark.parametrize("tied", [True, False])
@pytest.mark.parametrize("encoding", gguf_files.ENCODINGS)
def test_each_encoding(encoding, tied):
    """Blocks meet rows that are rounded to 8 bits."""
    file = gguf_files.decoder("qwen2", encoding, layers=1, width=256, inner=256, head=64, tied=tied)
    check(file, 0.08 if encoding in gguf_files.BLOCKS else 1e-3)


@pytest.mark.parametrize("architecture", ["llama", "qwen3", "gemma3"])
@pytest.mark.parametrize("floats", [(), ("attn_k", "ffn_up"), ("ffn_down", "attn_output")])
def test_blocks_and_floats_in_one_layer(architecture, floats):
    file, rng = gguf_files.decoder(architecture, "Q8_0", layers=1), np.random.default_rng(2)
    for name in (f"blk.0.{part}.weight" for part in floats):
        shape = file.tensors[name][1]
        file.tensors[name] = gguf_files.noise(rng, "F16", shape, shape[1] ** -0.5)
    check(file, 0.1)


@pytest.mark.parametrize(("head", "heads"), [(2, (1, 1)), (6, (6, 2)), (20, (9, 1)), (40, (3, 3))])
@pytest.mark.parametrize(("architecture", "window"), [("llama", 0), ("gemma3", 150)])
def test_heads_of_any_size_over_several_pages(architecture, window, head, heads):
    keys = {"context_length": 400, "attention.sliding_window": window}
    file, tokens = gguf_files.decoder(architecture, layers=1, head=head, heads=heads, keys=keys), TOKENS * 5
    logits = pineon.load(bytes(file), outputs=["all_logits"])(np.int64([tokens]))
    np.testing.assert_allclose(logits, decoders.logits(file, tokens), atol=4e-3)


@pytest.mark.parametrize("encoding", ["F32", "F16", "BF16", "Q4_1", "Q8_0"])
@pytest.mark.parametrize("architecture", ["qwen2", "gemma3"])
def test_the_bits_do_not_depend_on_how_a_prompt_is_cut(isa, architecture, encoding):
    keys = {"context_length": 400, "attention.sliding_window": 140 * (architecture == "gemma3")}
    model = pineon.load(bytes(gguf_files.decoder(architecture, encoding, keys=keys)), outputs=["all_logits"])
    tokens = np.int64([TOKENS * 4])
    whole, session = model.session()(tokens), model.session()
    parts = np.split(tokens, [1, 3, 6, 13, 22, 127, 128, 129, 131, 257, 270, 279], axis=1)
    np.testing.assert_array_equal(np.concatenate([*map(session, parts)]), whole)


def test_the_last_tokens_logits_are_the_same_alone():
    data, tokens = bytes(gguf_files.decoder("gemma3", "Q4_0")), np.int64([TOKENS])
    every, last = pineon.load(data, outputs=["all_logits", "logits"])(tokens)
    np.testing.assert_array_equal(last, every[-1:])
    np.testing.assert_array_equal(pineon.load(data)(tokens), last)


def test_one_trace_serves_every_prompt_and_token(monkeypatch):
    traces, variant = [], Compiler.variant
    monkeypatch.setattr(Compiler, "variant", lambda *given: traces.append(given[1]) or variant(*given))
    session = pineon.load(bytes(gguf_files.decoder(encoding="Q4_0"))).session()
    for count in (30, 1, 1, 64, 2, 100, 1):
        session(np.int64([[5] * count]))
    assert traces.count(("plain",)) == 1


def test_a_token_lays_out_no_plan_until_a_page_is_full():
    session, laid_out = pineon.load(bytes(gguf_files.decoder(encoding="Q4_0"))).session(), []
    for _ in range(140):
        before = _native.plans_made()
        session(np.int64([[5]]))
        laid_out.append(_native.plans_made() > before)
    assert np.flatnonzero(laid_out).tolist() == [0, 1, 128, 129]


def test_the_limit_on_work_holds_for_each_token():
    data, tokens = bytes(gguf_files.decoder(encoding="Q4_0")), np.int64([TOKENS])
    assert pineon.load(data, limits=pineon.Limits(multiply_adds=200_000))(tokens).shape == (1, 264)
    with pytest.raises(pineon.LimitError, match="multiply-adds"):
        pineon.load(data, limits=pineon.Limits(multiply_adds=50_000))(tokens)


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
    np.testing.assert_allclose(logits, decoders.logits(file, TOKENS), atol=1e-3)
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

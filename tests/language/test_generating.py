"""`generate`, `logits` and the reuse of earlier tokens. None of it needs a package."""

import concurrent.futures

import numpy as np
import pineon
import pytest
from support import decoders, gguf_files
from support.decoders import TOKENS
from support.gguf_files import FIRST_BYTE, FIRST_PIECE, decoder, reciter

FILE = decoder(tied=False)
# It never chooses a control token, so only their length ends its answers.
FILE.put("output.weight", decoders.weights_of(bytes(FILE))["output.weight"] * (np.arange(264)[:, None] >= FIRST_BYTE))
GREEDY = {"temperature": 0, "max_tokens": 6}


def load(file=FILE, **options):
    return pineon.language.load(bytes(file), **options)


@pytest.fixture(scope="module")
def shared():
    return load()


@pytest.fixture
def model(shared):
    return shared.session()


def greedy(prompt, count=6):
    tokens = [*prompt]
    for _ in range(count):
        tokens.append(int(decoders.logits(FILE, tokens)[-1].argmax()))
    return tokens[len(prompt) :]


def test_logits_are_those_of_the_definition(model):
    logits = model.logits(TOKENS)
    assert logits.dtype == np.float32
    np.testing.assert_allclose(logits, decoders.logits(FILE, TOKENS), atol=2e-4)
    assert model.logits([]).shape == (0, 264)


def test_greedy_tokens_are_those_of_the_definition(model):
    answer = model.generate(TOKENS, **GREEDY)
    assert "".join(answer) == answer.text == model.decode(answer.tokens)
    assert (answer.tokens, answer.reason, answer.prompt_tokens, answer.reused_tokens) == (
        greedy(TOKENS),
        "length",
        70,
        0,
    )


def test_a_text_starts_with_its_token_only_if_the_file_asks():
    assert load().generate("ab", **GREEDY).tokens == greedy([1, FIRST_PIECE + 1, FIRST_PIECE + 2])
    plain = load(FILE.but({"tokenizer.ggml.add_bos_token": False}))
    assert plain.generate("ab", **GREEDY).tokens == greedy([FIRST_PIECE + 1, FIRST_PIECE + 2])
    with pytest.raises(pineon.ArgumentError, match="the prompt is empty"):
        plain.generate("")


@pytest.mark.parametrize(
    ("second", "reused"), [([*TOKENS[:60], 9, 8], 60), (TOKENS, 69), (TOKENS[:5], 4), ([9, *TOKENS], 0)]
)
def test_a_call_computes_only_what_it_does_not_share(model, second, reused):
    assert model.generate(TOKENS, **GREEDY).tokens
    model.logits([3, 4])
    steps = []
    answer = model.generate(second, progress=lambda *step: steps.append(step), **GREEDY)
    assert (answer.tokens, answer.reused_tokens) == (greedy(second), reused)
    assert (steps[0], steps[-1]) == ((0, len(second) - reused), (len(second) - reused,) * 2)
    assert model.session().generate(second, **GREEDY).reused_tokens == 0


def test_answers_may_take_turns_and_threads(model):
    prompts = TOKENS[:9], TOKENS[:5], TOKENS[20:30]
    answers = [model.generate(prompt, **GREEDY) for prompt in prompts]
    for answer in answers * 2:
        answer.advance()
    with concurrent.futures.ThreadPoolExecutor(3) as pool:
        [*pool.map(list, answers)]
    assert [answer.tokens for answer in answers] == [*map(greedy, prompts)]


def test_ctrl_c_just_after_a_call_loses_nothing(model, monkeypatch):
    call = pineon.Session.__call__

    def interrupted(session, tokens):
        call(session, tokens)
        raise KeyboardInterrupt

    answer = model.generate(TOKENS, **GREEDY)
    answer.advance()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(pineon.Session, "__call__", interrupted)
        answer.advance()
    assert (len(answer.tokens), answer.reason) == (1, None)
    assert [*answer]
    assert answer.tokens == greedy(TOKENS)


def test_pieces_are_whole_characters():
    model = load(reciter("Caf", b"\xc3", b"\xa9", " ", b"\xf0", b"\x9f", b"\x98", b"\x80"))
    assert [*(answer := model.generate("x"))] == ["Caf", "é", " ", "😀"]
    assert (answer.reason, len(answer.tokens)) == ("stop", 8)
    assert model.generate("x", max_tokens=2).text == "Caf\N{REPLACEMENT CHARACTER}"


@pytest.mark.parametrize(
    ("stop", "pieces"),
    [
        ("two", ["one", " "]),
        (["ee", "e tw"], ["on"]),
        ("e twin", ["on", "e two", " thre", "e"]),
        (["one"], []),
    ],
)
def test_no_piece_holds_any_of_a_stop(stop, pieces):
    answer = load(reciter("one", " t", "wo", " three")).generate("x", stop=stop)
    assert ([*answer], answer.text, answer.reason) == (pieces, "".join(pieces), "stop")


def test_the_context_ends_an_answer_and_refuses_a_prompt_at_once():
    model = load(context=10)
    answer = model.generate(TOKENS[:8], temperature=0)
    assert (answer.tokens, answer.reason) == (greedy(TOKENS[:8], 3), "length")
    assert (model.generate(TOKENS[:8], max_tokens=0).tokens, load().context) == ([], 256)
    for call in (model.generate, model.logits):
        with pytest.raises(pineon.ArgumentError, match="the prompt has 11 tokens, and the context holds 10"):
            call(TOKENS[:11])
    with pytest.raises(pineon.ArgumentError, match="the prompt has 10,000,000 characters"):
        model.generate("a" * 10**7)


def test_a_context_past_the_memory_is_refused_with_what_fits():
    long, limits = FILE.but({"llama.context_length": 10**6}), pineon.Limits(memory=1_200_000)
    with pytest.raises(pineon.LimitError, match=r"4,096 tokens takes 1,048,576.* room for a context of 3,194"):
        load(long, limits=limits)
    assert load(long, limits=limits, context=3000).generate(TOKENS, **GREEDY).tokens == greedy(TOKENS)


def test_the_cache_has_the_vocabulary_too(tmp_path):
    path = FILE.save(tmp_path / "model.gguf")
    first = pineon.language.load(path, cache=tmp_path / "cache")
    text = first.generate("a b", **GREEDY).text
    second = pineon.language.load(path, cache=tmp_path / "cache")
    assert (first.cached, second.cached, second.generate("a b", **GREEDY).text) == (False, True, text)
    np.testing.assert_array_equal(second.logits(TOKENS), first.logits(TOKENS))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.encode(b"a"), "text must be a str, not bytes"),
        (lambda model: model.encode("a\udc80"), r"surrogate U\+DC80 at 1"),
        (lambda model: model.decode([1, 264]), r"tokens\[1\] must be from 0 to 263, not 264"),
        (lambda model: model.logits([-1]), r"tokens\[0\] must be"),
        (lambda model: model.generate([1.0]), r"tokens\[0\] must be"),
        (lambda model: model.generate(None), "tokens must be a list of integers"),
        (lambda model: model.generate("a", temprature=0), "no option 'temprature'"),
        (lambda model: model.generate("a", temperature=float("nan")), "temperature must be a number from 0"),
        (lambda model: model.generate("a", top_p=95), "top_p must be a number from 0 to 1, not 95"),
        (lambda model: model.generate("a", max_tokens=-1), "max_tokens must be an integer of at least 0"),
        (lambda model: model.generate("a", stop=""), "stop must be a text that is not empty"),
        (lambda model: model.generate("a", progress=True), "progress must be a function"),
    ],
)
def test_wrong_arguments_are_named(model, call, message):
    with pytest.raises(pineon.ArgumentError, match=message):
        call(model)


@pytest.mark.parametrize(
    ("data", "message"), [(b"<html>", "an HTML page"), (b"\x08\x09" * 9, "pineon.load reads ONNX")]
)
def test_what_is_no_gguf_file_is_named(data, message):
    with pytest.raises(pineon.ModelError, match=f"not a GGUF file: .*{message}"):
        pineon.language.load(data)


def test_weights_that_give_nan_are_an_error():
    file = FILE.but({})
    file.put("output_norm.weight", np.full(64, np.nan))
    with pytest.raises(pineon.ModelError, match="best logit is nan"):
        [*load(file).generate("a")]


def test_scored_pieces_merge_the_best_first_and_fall_back_on_bytes():
    text = gguf_files.vocabulary(["bc", "ab", "aa", "a", "b", "c", " ", "<s", "<", "s", ">"], wholes=["<b>"])
    model = load(decoder(text=text | {"tokenizer.ggml.add_space_prefix": True}))
    spelled = [text["tokenizer.ggml.tokens"][token] for token in model.encode("abc aaa<s>é<b>")]
    assert spelled == ["▁", "a", "bc", "▁", "aa", "a", "<s", ">", "<0xC3>", "<0xA9>", "<b>"]
    assert model.decode(model.encode(" abc <s>é")) == " abc <s>é"
    assert model.decode([1, FIRST_BYTE + 10]) == "<s>\n"

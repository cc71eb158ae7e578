"""`pineon chat`, and `inspect` and `bench` of a GGUF file."""

import io
import json
import re
import sys

import pineon
import pytest
from support.gguf_files import decoder, reciter

pytestmark = pytest.mark.host


@pytest.fixture
def model(tmp_path):
    return reciter("Yes", "\n\t", "\x1b[2J", "sir").save(tmp_path / "model.gguf")


@pytest.fixture
def feed(monkeypatch):
    def feed(data, is_terminal=False):
        stdin = io.TextIOWrapper(io.BytesIO(data), "utf-8")
        stdin.isatty = lambda: is_terminal
        monkeypatch.setattr(sys, "stdin", stdin)

    return feed


def test_an_answer_stays_text_and_its_speeds_follow(command, model):
    out, err = command("chat", model, "Hello")
    assert out == "Yes\n\t\\x1b[2Jsir\n"
    assert re.fullmatch(r"pineon: read 25 tokens at [\d.]+ a second; wrote 4 at [\d.]+ a second\n", err)
    assert "cut off" in command("chat", model, "Hello", "--max-tokens", 1)[1]


def test_a_pipe_is_the_prompt_however_it_was_saved(command, model, feed):
    given = command("chat", model, "é\nb", "--system", "Be brief.", "--stop", "sir", "--json")
    feed("\ufeffé\r\nb\r\n".encode())
    piped = command("chat", model, "--system", "Be brief.", "--json")
    assert (given["text"], given["reason"]) == ("Yes\n\t\x1b[2J", "stop")
    assert piped["prompt_tokens"] == given["prompt_tokens"] == 43


@pytest.mark.parametrize(("data", "message"), [(b"\n", "the prompt is empty"), (b"a\xe9", "not UTF-8, at byte 1")])
def test_a_pipe_that_holds_no_prompt(command, model, feed, data, message):
    feed(data)
    assert message in command("chat", model, status=1)[1]


def test_a_conversation_survives_ctrl_c_and_a_question_that_is_too_long(capsys, model, feed, monkeypatch):
    advance, calls = pineon.language.Answer.advance, iter(range(100))

    def interrupted(answer):
        if next(calls) == 1:
            raise KeyboardInterrupt
        return advance(answer)

    monkeypatch.setattr(pineon.language.Answer, "advance", interrupted)
    feed(b"Hello\n\n" + b"a" * 300 + b"\nHello\n/clear\nHello\n", is_terminal=True)
    assert pineon.cli.main(["chat", str(model), "--json"]) == 0
    out, err = capsys.readouterr()
    first, second, third = map(json.loads, out.splitlines())
    assert (first["text"], first["reason"], second["reason"]) == ("Yes", None, "stop")
    assert (second["reused_tokens"], second["prompt_tokens"], third["prompt_tokens"]) == (25, 54, 25)
    assert "the context holds 256 tokens; the conversation is as it was" in err


def test_inspect_lists_layers_or_what_is_missing(command, tmp_path):
    report = command("inspect", decoder().save(tmp_path / "good.gguf"), "--json")
    assert (report["format"], report["inputs"][0]["shape"]) == ("gguf", [1, 1])
    assert report["multiply_adds"] >= 2 * 64 * (192 + 3 * 96) + 64 * 264
    out, _ = command("inspect", decoder(keys={"expert_count": 8}).save(tmp_path / "bad.gguf"), status=3)
    assert "It needs:\n  the key llama.expert_count = 8" in out


def test_bench_times_a_prompt_and_an_answer(command, model):
    report = command("bench", model, "--runs", 2, "--profile", "--json")
    assert (report["runs"], report["prompt_tokens"], [*report["tokens_a_second"]]) == (2, 64, ["prompt", "answer"])
    assert report["profile"]
    assert "tokens a second, for 8 of them" in command("bench", model, "--shape", "1x8")[0]

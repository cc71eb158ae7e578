"""`pineon chat`."""

from __future__ import annotations

import argparse
import sys
from typing import Any

from pineon import language
from pineon.cli import console
from pineon.cli.console import CommandError
from pineon.cli.models import naming_the_file
from pineon.errors import ArgumentError, escaped
from pineon.language import Answer, LanguageModel

_SAMPLING = "max_tokens", "temperature", "top_k", "top_p", "min_p", "repeat_penalty", "stop", "seed"
_CLEAR = "/clear"

Messages = list[dict[str, Any]]


class _Screen:
    """Text goes out as it comes. Progress is shown only before that, since it erases its line."""

    def __init__(self, is_json: bool) -> None:
        self._is_json, self._has_text = is_json, False

    def show(self, piece: str, answer: Answer) -> None:
        if piece and not self._is_json:
            if not self._has_text:
                console.erase_progress()
            self._has_text = True
            print("".join(each if each in "\n\t" else escaped(each) for each in piece), end="", flush=True)
        elif not self._has_text:
            console.show_progress(len(answer.tokens), None, "tokens so far")

    def end(self, answer: Answer) -> None:
        if self._is_json:
            console.say_json(_report(answer), indent=None)
        else:
            print(flush=True)
            console.note(_speeds(answer))


def _report(answer: Answer) -> dict[str, Any]:
    names = "text", "thinking", "tokens", "reason", "prompt_tokens", "reused_tokens", "prompt_seconds", "answer_seconds"
    return {name: getattr(answer, name) for name in names}


def _rate(count: int, seconds: float) -> str:
    return f" at {count / seconds:.1f} a second" if count > 0 and seconds else ""


def _speeds(answer: Answer) -> str:
    if not answer.prompt_seconds:
        return "interrupted in the prompt"
    new, made = answer.prompt_tokens - answer.reused_tokens, len(answer.tokens)
    read = f"read {new} tokens{_rate(new, answer.prompt_seconds)}"
    reused = f", after {answer.reused_tokens} that it had" if answer.reused_tokens else ""
    ending = {"length": "; cut off by --max-tokens or --context", None: "; interrupted"}.get(answer.reason, "")
    return f"{read}{reused}; wrote {made}{_rate(made - 1, answer.answer_seconds)}{ending}"


def _answer(model: LanguageModel, messages: Messages, options: argparse.Namespace) -> Answer:
    """Ctrl-C leaves it with no reason."""
    answer = iter(
        model.chat(
            messages,
            template={"enable_thinking": False} if options.no_thinking else None,
            progress=lambda done, total: console.show_progress(done, total, "reading the prompt"),
            **{name: getattr(options, name) for name in _SAMPLING},
        )
    )
    screen = _Screen(options.json)
    try:
        while answer.reason is None:
            screen.show(answer.advance(), answer)
    except KeyboardInterrupt:
        pass
    screen.end(answer)
    return answer


def _converse(model: LanguageModel, opening: Messages, options: argparse.Namespace) -> None:
    console.note(f"Ctrl-C ends an answer, {_CLEAR} starts afresh, and Ctrl-D leaves")
    messages = opening
    while True:
        print("> ", end="", file=sys.stderr, flush=True)
        if not (line := str(sys.stdin.buffer.readline(), sys.stdin.encoding, "surrogateescape")):
            return print(file=sys.stderr)
        if line.strip() == _CLEAR:
            messages = opening
        elif line.strip():
            asked = [*messages, {"role": "user", "content": line.strip()}]
            try:
                messages = [*asked, _answer(model, asked, options).message]
            except ArgumentError as error:
                console.note(f"error: {error}; the conversation is as it was")
            except KeyboardInterrupt:
                console.note("interrupted; the conversation is as it was")


def _piped_prompt() -> str:
    try:
        return str(sys.stdin.buffer.read(), "utf-8-sig").replace("\r\n", "\n").strip()
    except UnicodeDecodeError as error:
        raise CommandError(f"the prompt on standard input is not UTF-8, at byte {error.start}") from None


def main(options: argparse.Namespace) -> int:
    prompt = _piped_prompt() if options.prompt is None and not sys.stdin.isatty() else options.prompt
    if prompt == "":
        raise CommandError("the prompt is empty; give it as an argument, or on standard input")
    with naming_the_file(options.model):
        model = language.load(options.model, context=options.context, threads=options.threads, cache=options.cache)
    opening = [] if options.system is None else [{"role": "system", "content": options.system}]
    if prompt is None:
        _converse(model, opening, options)
        return 0
    return 0 if _answer(model, [*opening, {"role": "user", "content": prompt}], options).reason else console.INTERRUPTED

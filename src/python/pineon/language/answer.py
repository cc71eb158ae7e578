"""`Answer`: what a model writes, made as it is read."""

from __future__ import annotations

import codecs
import time
from typing import Any

from pineon.language.context import Context, Progress
from pineon.language.sampling import Sampler, Sampling
from pineon.language.tokenizer import Tokenizer
from pineon.language.transcript import Transcript


class Answer:
    """Iterate over it for pieces of text. Its attributes are those of what has been made so far.

    To read one before the iteration has begun makes the whole answer.
    """

    def __init__(
        self,
        context: Context,
        tokenizer: Tokenizer,
        prompt: list[int],
        sampling: Sampling,
        transcript: Transcript,
        progress: Progress | None,
        starts_text: bool,
    ) -> None:
        self.prompt_tokens = len(prompt)
        self._context, self._tokenizer, self._transcript, self._progress = context, tokenizer, transcript, progress
        self._sampler = Sampler(sampling, tokenizer.vocabulary.banned)
        self._characters = codecs.getincrementaldecoder("utf-8")("replace")
        self._tokens = prompt
        self._added_space = b" " if starts_text and tokenizer.vocabulary.adds_space else b""
        # The last token needs no place in the context.
        self._most = context.length + 1 - len(prompt)
        self._most = self._most if sampling.max_tokens is None else min(self._most, sampling.max_tokens)
        self._reason = None if self._most else "length"
        self._has_begun = False
        self._reused = 0
        self._prompt_seconds = self._answer_seconds = 0.0

    def __iter__(self) -> Answer:
        self._has_begun = True
        return self

    def __next__(self) -> str:
        while self._reason is None:
            if piece := self.advance():
                return piece
        raise StopIteration

    def advance(self) -> str:
        """Makes one token, unless the answer has ended. Gives the new text, of which thinking, say, makes none."""
        self._has_begun = True
        if self._reason is not None:
            return ""
        start, is_first = time.perf_counter(), len(self._tokens) == self.prompt_tokens
        logits, reused = self._context.logits_after(self._tokens, self._progress if is_first else None)
        piece = self._take(self._sampler.choose(logits, self._tokens))
        if is_first:
            self._reused = reused
            self._prompt_seconds += time.perf_counter() - start
        else:
            self._answer_seconds += time.perf_counter() - start
        return piece

    def _take(self, token: int) -> str:
        if token in self._tokenizer.ends:
            written, reason = b"", "stop"
        else:
            self._tokens.append(token)
            written, self._added_space = self._tokenizer.bytes_of(token).removeprefix(self._added_space), b""
            reason = "length" if len(self._tokens) - self.prompt_tokens == self._most else ""
        piece = self._transcript.add(self._characters.decode(written, final=bool(reason)), is_last=bool(reason))
        self._reason = "stop" if self._transcript.has_stopped else reason or None
        return piece

    def _made(self) -> Answer:
        if not self._has_begun:
            for _ in self:
                pass
        return self

    @property
    def text(self) -> str:
        return self._made()._transcript.text

    @property
    def thinking(self) -> str:
        return self._made()._transcript.thinking.strip()

    @property
    def tool_calls(self) -> list[dict[str, Any]]:
        """Each has a "name" and "arguments"."""
        return [*self._made()._transcript.tool_calls]

    @property
    def message(self) -> dict[str, Any]:
        """To append to the messages, for the next turn."""
        calls = [{"type": "function", "function": call} for call in self.tool_calls]
        return {"role": "assistant", "content": self.text} | ({"tool_calls": calls} if calls else {})

    @property
    def tokens(self) -> list[int]:
        """Without the one that ended it."""
        return self._made()._tokens[self.prompt_tokens :]

    @property
    def reason(self) -> str | None:
        """Why it ended: "stop" or "length". None until then."""
        return self._made()._reason

    @property
    def reused_tokens(self) -> int:
        """Those of the prompt that an earlier call had computed."""
        return self._made()._reused

    @property
    def prompt_seconds(self) -> float:
        """Up to the first token."""
        return self._made()._prompt_seconds

    @property
    def answer_seconds(self) -> float:
        """For the tokens after the first."""
        return self._made()._answer_seconds

    def __repr__(self) -> str:
        return f"<pineon.language.Answer {self._transcript.text!r}, {self._reason or 'unfinished'}>"

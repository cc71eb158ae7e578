"""Text to tokens and back."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable, Iterator, Mapping

from pineon.errors import ArgumentError, ModelError
from pineon.graph.text import BYTE, CONTROL, NORMAL, UNKNOWN, UNUSED, WHOLE, Vocabulary
from pineon.language import byte_pairs, scored_pieces

# Files often name only one of the tokens that end an answer, and some do not mark these as control tokens.
_ENDS = (
    "<|endoftext|>", "<|im_end|>", "<|end_of_text|>", "<|eot_id|>", "<|eom_id|>", "<|end|>", "<end_of_turn>", "<eos>",
)  # fmt: skip
_TURNS = "<|im_start|>", "<start_of_turn>"
_LONGEST = 256  # characters in a token. It bounds the work that a file can ask for
_BYTE_TOKENS = {f"<0x{byte:02X}>": byte for byte in range(256)}


def check_unicode(text: str) -> None:
    try:
        text.encode()
    except UnicodeEncodeError as error:
        code = ord(text[error.start])
        raise ArgumentError(f"the text is not Unicode: it has the surrogate U+{code:04X} at {error.start}") from None


class Finder:
    """Finds some tokens in a text, the longest first. Gemma has thousands, and a regex of all is slow to compile."""

    def __init__(self, numbers: Mapping[str, int]) -> None:
        self.numbers = numbers
        self._lengths = sorted({*map(len, numbers)}, reverse=True)
        if numbers and self._lengths[0] > _LONGEST:
            raise ModelError(f"a special token has {self._lengths[0]} characters, and {_LONGEST} is the most")
        self._first = re.compile("|".join(re.escape(first) for first in {token[0] for token in numbers}) or "(?!)")

    def split(self, text: str) -> Iterator[str | int]:
        """The tokens' numbers, and the texts between them."""
        done = 0
        for place in (first.start() for first in self._first.finditer(text)):
            candidates = (text[place : place + length] for length in self._lengths)
            if place >= done and (token := next((each for each in candidates if each in self.numbers), None)):
                if place > done:
                    yield text[done:place]
                yield self.numbers[token]
                done = place + len(token)
        if done < len(text):
            yield text[done:]


class Tokenizer:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        tokens, self._kinds = vocabulary.tokens, vocabulary.kinds.tolist()
        named = {tokens.index(name): name for name in {*_ENDS, *_TURNS}.intersection(tokens)}
        ends = {vocabulary.end, *vocabulary.other_ends, *(n for n, name in named.items() if name in _ENDS)}
        self.ends = ends - {-1}
        for number in {*self.ends, *named, vocabulary.start} - {-1}:
            self._kinds[number] = CONTROL
        self.controls = Finder(self._numbers(CONTROL, UNKNOWN))
        self._wholes = Finder(self._numbers(WHOLE))
        self.longest = min(max(map(len, tokens)), _LONGEST)

    def prepare(self) -> None:
        """Builds now what the first text would."""
        self._merger  # noqa: B018

    def encode(self, text: str) -> list[int]:
        """It gives no control token, whatever the text."""
        check_unicode(text)
        tokens, space = [], " " * self.vocabulary.adds_space
        for part in self._wholes.split(text):
            tokens += [part] if isinstance(part, int) else self._merger.encode(space + part)
        return tokens

    def started(self, tokens: list[int]) -> list[int]:
        """With the token that starts a text, if the model wants one."""
        start = [self.vocabulary.start] if self.vocabulary.adds_start else []
        return tokens if tokens[:1] == start else start + tokens

    def decode(self, tokens: Iterable[int]) -> str:
        text = str(b"".join(map(self.bytes_of, tokens)), "utf-8", "replace")
        return text.removeprefix(" ") if self.vocabulary.adds_space else text

    def bytes_of(self, number: int) -> bytes:
        """They may be part of a character."""
        token, kind = self.vocabulary.tokens[number], self._kinds[number]
        if kind == NORMAL:
            return byte_pairs.bytes_of(token) if self.vocabulary.scores is None else scored_pieces.bytes_of(token)
        if kind == BYTE and token in _BYTE_TOKENS:
            return bytes([_BYTE_TOKENS[token]])
        return b"" if kind == UNUSED else token.encode()

    @functools.cached_property
    def _merger(self) -> byte_pairs.BytePairs | scored_pieces.ScoredPieces:
        own = self.vocabulary
        if own.scores is None:
            return byte_pairs.BytePairs(self._numbers(NORMAL), own.merges, own.words)
        byte_tokens = {_BYTE_TOKENS[token]: n for token, n in self._numbers(BYTE).items() if token in _BYTE_TOKENS}
        return scored_pieces.ScoredPieces(self._numbers(NORMAL), own.scores.tolist(), byte_tokens)

    def _numbers(self, *kinds: int) -> dict[str, int]:
        pairs = enumerate(zip(self.vocabulary.tokens, self._kinds, strict=True))
        return {token: number for number, (token, kind) in pairs if kind in kinds and token}

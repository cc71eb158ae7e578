"""Byte-level BPE, as Llama 3, Qwen and SmolLM have it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from pineon.errors import ArgumentError
from pineon.language.extra import require

_LETTERS = r"'(?:[sStTmMdD]|[rRvV][eE]|[lL][lL])|[^\r\n\p{L}\p{N}]?\p{L}+"
_OTHERS = r" ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
_GPT2 = r"'(?:[stmd]|[rv]e|ll)| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"


# Each pattern cuts what those before it have left into words, and no merge joins two words.
_PATTERNS = {
    "gpt2": [_GPT2],
    "gpt2 and digits": [r"\p{N}", _GPT2],
    "llama3": [_LETTERS + r"|\p{N}{1,3}|" + _OTHERS],
    "qwen2": [_LETTERS + r"|\p{N}|" + _OTHERS],
}

# Tokens spell a visible byte by its Latin-1 character, and the others by the characters from U+0100 on.
_INVISIBLE = [*range(0x21), *range(0x7F, 0xA1), 0xAD]
_CHARACTERS = [chr(0x100 + _INVISIBLE.index(byte) if byte in _INVISIBLE else byte) for byte in range(256)]
_BYTES = {character: bytes([byte]) for byte, character in enumerate(_CHARACTERS)}


def bytes_of(token: str) -> bytes:
    return b"".join(_BYTES.get(character) or character.encode() for character in token)


def _pairs(merges: Sequence[str], numbers: Mapping[str, int]) -> Iterator[tuple[str, str]]:
    """Those that join ordinary tokens into an ordinary token."""
    for merge in merges:
        left, _, right = merge.partition(" ")
        if left in numbers and right in numbers and left + right in numbers:
            yield left, right


class BytePairs:
    def __init__(self, numbers: Mapping[str, int], merges: Sequence[str], words: str) -> None:
        require("tokenizers", "this model's vocabulary")
        from tokenizers import Regex, Tokenizer, models, pre_tokenizers

        # Llama 3 takes a word that is a token as it is, even where its merges would not get there.
        self._tokenizer = Tokenizer(models.BPE(numbers, [*_pairs(merges, numbers)], ignore_merges=words == "llama3"))
        cuts = [pre_tokenizers.Split(Regex(pattern), "isolated") for pattern in _PATTERNS[words]]
        spelling = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
        self._tokenizer.pre_tokenizer = pre_tokenizers.Sequence([*cuts, spelling])
        self._lacking = {byte for byte, character in enumerate(_CHARACTERS) if character not in numbers}

    def encode(self, text: str) -> list[int]:
        if not self._lacking.isdisjoint(text.encode()):  # `tokenizers` would drop it
            character = next(each for each in text if not self._lacking.isdisjoint(each.encode()))
            raise ArgumentError(f"the text has the character U+{ord(character):04X}, for which the model has no token")
        return list(self._tokenizer.encode(text, add_special_tokens=False).ids)

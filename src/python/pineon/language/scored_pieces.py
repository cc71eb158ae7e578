"""SentencePiece's BPE, as Llama 2 and Gemma have it: the neighbours whose join has the best score merge first.

`tokenizers` takes only a list of merges, and to work that out from Gemma's scores would take a Pi many seconds.
"""

from __future__ import annotations

import heapq
from collections.abc import Mapping, Sequence

from pineon.errors import ArgumentError

_SPACE = "\N{LOWER ONE EIGHTH BLOCK}"


def bytes_of(token: str) -> bytes:
    return token.replace(_SPACE, " ").encode()


class ScoredPieces:
    def __init__(self, numbers: Mapping[str, int], scores: Sequence[float], byte_tokens: Mapping[int, int]) -> None:
        self._numbers, self._scores, self._byte_tokens = numbers, scores, byte_tokens

    def encode(self, text: str) -> list[int]:
        return [token for piece in self._merged(text.replace(" ", _SPACE)) for token in self._tokens_of(piece)]

    def _merged(self, text: str) -> list[str]:
        ends = {start: start + 1 for start in range(len(text))}  # of each piece so far
        starts = {end: start for start, end in ends.items()}
        joins: list[tuple[float, int, int, int]] = []

        def offer(middle: int) -> None:
            if middle in starts and middle in ends:
                start, end = starts[middle], ends[middle]
                if (token := self._numbers.get(text[start:end])) is not None:
                    heapq.heappush(joins, (-self._scores[token], start, middle, end))

        for middle in range(1, len(text)):
            offer(middle)
        while joins:
            _, start, middle, end = heapq.heappop(joins)
            if ends.get(start) == middle and ends.get(middle) == end:  # neither has joined another since
                del ends[middle], starts[middle]
                ends[start], starts[end] = end, start
                offer(start)
                offer(end)
        return [text[start:end] for start, end in ends.items()]

    def _tokens_of(self, piece: str) -> list[int]:
        if piece in self._numbers:
            return [self._numbers[piece]]
        if not all(byte in self._byte_tokens for byte in piece.encode()):
            raise ArgumentError(f"the text has the character U+{ord(piece):04X}, for which the model has no token")
        return [self._byte_tokens[byte] for byte in piece.encode()]

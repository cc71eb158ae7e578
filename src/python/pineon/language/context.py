"""A session, and the tokens whose keys and values it holds."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from pineon.errors import ArgumentError
from pineon.graph.text import counters
from pineon.native.types import INT64, Array
from pineon.session import Session

Progress = Callable[[int, int], object]
# It bounds the arena and the wait for progress, and is enough to hide each call's logits.
_TOKENS_AT_ONCE = 128


def too_long(caller: str, size: str, context: int) -> ArgumentError:
    return ArgumentError(f"{caller}: the prompt has {size}, and the context holds {context:,} tokens")


def in_batches(tokens: Sequence[int]) -> Iterator[list[int]]:
    return ([*tokens[first : first + _TOKENS_AT_ONCE]] for first in range(0, len(tokens), _TOKENS_AT_ONCE))


def _shared(held: list[int], wanted: list[int]) -> int:
    if wanted[: len(held)] == held:
        return len(held)
    return next((n for n, pair in enumerate(zip(held, wanted, strict=False)) if pair[0] != pair[1]), len(wanted))


class Context:
    def __init__(self, session: Session, length: int) -> None:
        self.length = length
        self._session, self._lock = session, threading.Lock()
        self._tokens: list[int] = []
        self._may_hold_more = False  # than `_tokens`, as after a Ctrl-C between a call and the note of it

    def logits_after(self, tokens: list[int], progress: Progress | None = None) -> tuple[Array, int]:
        """With how many of the tokens it did not have to compute."""
        with self._lock:
            reused = min(_shared(self._tokens, tokens), len(tokens) - 1)
            self._keep(reused)
            for batch in in_batches(tokens[reused:]):
                if progress:
                    progress(len(self._tokens) - reused, len(tokens) - reused)
                self._may_hold_more = True
                logits = self._session(np.array([batch], INT64))
                self._tokens += batch
                self._may_hold_more = False
        if progress:
            progress(len(tokens) - reused, len(tokens) - reused)
        return logits[0], reused

    def _keep(self, count: int) -> None:
        if self._may_hold_more or count < len(self._tokens):
            self._may_hold_more = True
            del self._tokens[count:]
            self._session.set_variables(counters(count))

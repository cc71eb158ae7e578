"""What a language model says of text. It is plain data, which a cache entry keeps."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pineon.native.types import Array
from pineon.records import NamedTuple

# Kinds of token. A WHOLE one is found in a text before that is cut into words, and a CONTROL one is never found there.
NORMAL, UNKNOWN, CONTROL, WHOLE, UNUSED, BYTE = range(1, 7)


class Vocabulary(NamedTuple):
    """It has either `scores`, as SentencePiece's do, or the `merges` and the `words` of a byte-level BPE."""

    tokens: Sequence[str]
    kinds: Array
    scores: Array | None
    merges: Sequence[str]  # each is two tokens with a space between
    words: str  # the name of the way to cut text before merging
    adds_space: bool  # before a text
    adds_start: bool
    start: int  # -1 for none, as is `end`
    end: int
    other_ends: Sequence[int]
    banned: Sequence[int]


class TextDescription(NamedTuple):
    vocabulary: Vocabulary
    template: str  # "" for none
    template_for_tools: str
    sampling: Sequence[tuple[str, Any]]  # the file's defaults
    weight_bytes: int
    token_bytes: int  # of keys and values


def counters(tokens: int) -> dict[str, Array]:
    """The variables of a language model that holds so many tokens. Setting them to fewer cuts its caches back."""
    return {"count": np.array([tokens], np.int64), "tally": np.zeros(tokens + 1, np.uint8)}


def trained_context(metadata: Mapping[str, str]) -> int:
    """The most tokens that a GGUF model was trained for."""
    return int(metadata[f"{metadata['general.architecture']}.context_length"])

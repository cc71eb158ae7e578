"""Lets a caller stop its own run from elsewhere. A run calls `check` as often as it looks for Ctrl-C."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from contextvars import ContextVar

_check = ContextVar[Callable[[], None] | None]("check", default=None)


def check() -> None:
    if own := _check.get():
        own()


@contextlib.contextmanager
def checking(own: Callable[[], None]) -> Iterator[None]:
    """`own` raises to stop the run."""
    own()
    token = _check.set(own)
    try:
        yield
    finally:
        _check.reset(token)

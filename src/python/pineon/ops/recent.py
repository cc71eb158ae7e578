"""Keeps what recent calls planned, so that a call with the same arguments plans nothing."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import numpy as np

from pineon import _native

_T = TypeVar("_T")
_KEPT = 64
_MOST_BYTES = 1 << 16  # larger weights take longer to pack than to plan, and are not worth keeping
_PLAIN = {int, str, type(None)}

_kept: dict[Hashable, Any] = {}


class _Unusual(Exception):
    pass


def _key(value: Any) -> Any:
    """Equal only for values that every check treats alike, which 1, 1.0 and True are not."""
    kind = type(value)
    if kind is tuple and _PLAIN.issuperset(map(type, value)):
        return value
    if kind is tuple or kind is list:
        return tuple([item if type(item) in _PLAIN else _key(item) for item in value])
    if isinstance(value, np.dtype):
        return np.dtype, value
    if kind is bool or kind is float:
        return kind, repr(value)
    if kind is np.ndarray and value.nbytes <= _MOST_BYTES and not value.dtype.hasobject:
        return kind, value.shape, value.dtype, value.tobytes()
    if isinstance(value, np.number):
        return kind, value.tobytes()
    raise _Unusual


def recent(plan: Callable[[], _T], *arguments: object) -> _T:
    """What `plan` gives, which `arguments` must decide entirely."""
    global _kept
    try:
        key = _key(arguments), _native.cpu()
    except (_Unusual, RecursionError):
        return plan()
    planned: _T | None = _kept.get(key)
    if planned is None:
        planned = plan()
        _kept = dict([*_kept.items(), (key, planned)][-_KEPT:])  # replaced whole, so that threads need no lock
    return planned

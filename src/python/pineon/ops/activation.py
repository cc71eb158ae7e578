"""The `activation=` option."""

from __future__ import annotations

import math
from typing import SupportsFloat

from pineon.errors import ArgumentError
from pineon.native.layers import Epilogue
from pineon.shapes.arguments import items_of, option, shown

Activation = str | tuple[SupportsFloat | None, SupportsFloat | None] | None

_NAMED = {
    "relu": Epilogue(low=0.0),
    "relu6": Epilogue(low=0.0, high=6.0),
    "sigmoid": Epilogue("sigmoid"),
    "hard_swish": Epilogue("hard_swish"),
    "silu": Epilogue("silu"),
}


def _bound(value: object, default: float) -> float:
    """NaN for what is not a number."""
    try:
        return default if value is None else math.nan if isinstance(value, str | bytes) else float(value)  # type: ignore[arg-type]
    except (TypeError, ValueError, OverflowError):
        return math.nan


def epilogue_of(op: str, activation: object) -> Epilogue:
    if activation is None:
        return Epilogue()
    bounds = items_of(activation)
    if bounds is None:
        return _NAMED[option(op, "activation", activation, tuple(_NAMED))]
    if len(bounds) == 2 and (low := _bound(bounds[0], -math.inf)) <= (high := _bound(bounds[1], math.inf)):
        return Epilogue(low=low, high=high)
    raise ArgumentError(f"{op}: a clamp must be two numbers (low, high) with low <= high, not {shown(activation)}")

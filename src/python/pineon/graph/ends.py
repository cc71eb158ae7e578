"""What a graph does first and last, as plain data that outlives it.

A final Softmax, or a scaling of the input, says what no run's values can.
"""

from __future__ import annotations

import math
from typing import Any

from pineon.records import NamedTuple

Interval = tuple[float, float]
LAYER = "Layer"  # stands for any operator with weights, with its bias


class Start(NamedTuple):
    """What happens to a picture on its way to the first layer."""

    gain: float = 1.0  # it becomes `gain * x + offset`, averaged over its channels
    offset: float = 0.0
    steps: tuple[float, int, str] | None = None  # the scale, zero point and dtype that it is first rounded to
    filter_channels: int = 0  # of the first convolution
    filter_norm: float = 0.0  # the median length of its filters, or 0 where that is not known
    is_reused: bool = False  # by more than one operator
    has_uneven_strides: bool = False  # anywhere in the graph


class Ending(NamedTuple):
    """How an output is made."""

    # The last operator that changes values, for each run of the parts that are joined. "TopK:1" is its second output.
    parts: tuple[str, ...] = ()
    operators: tuple[str, ...] = ()  # all that follow the last layers
    bounds: Interval = (-math.inf, math.inf)  # whatever the input


class Ends(NamedTuple):
    starts: tuple[Start, ...]  # for each input
    endings: tuple[Ending, ...]  # for each output

    @classmethod
    def of(cls, plain: Any) -> Ends:
        starts, endings = plain
        return cls(tuple(Start(*start) for start in starts), tuple(Ending(*ending) for ending in endings))

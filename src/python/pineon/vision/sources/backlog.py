"""Keeps a live source's packets in step with the clock."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterable, Iterator
from typing import Any

_LONGEST_LAG = 0.5  # seconds
_SURE_WAIT = 0.02  # longer than another thread holds ours up
_JUMP_BACK, _JUMP_ON = 1.0, 10.0  # that show a clock which was set anew


def timely(
    packets: Iterable[tuple[Any, bool]], step: float, holds_back: bool, unwanted: threading.Event
) -> Iterator[tuple[Any, bool]]:
    """Where even decoding is too slow, packets would pile up unseen. So it then distrusts all up to a timely key frame.

    `step` is a frame's time. It `holds_back` packets that come early, as a recording's do.
    """
    stamp: float | None = None
    origin: float | None = None  # when a packet stamped 0 was due
    is_skipping, asked = False, time.monotonic()
    for packet, is_whole in packets:
        if packet is not None:
            now, last = time.monotonic(), stamp
            stamp = (last or 0) + step if packet.dts is None else float(packet.dts * packet.time_base)
            had_to_wait = now - asked > min(_SURE_WAIT, step / 2)  # so nothing has piled up
            if origin is None or last is None or had_to_wait or not -_JUMP_BACK < stamp - last < _JUMP_ON:
                origin = now - stamp
            lag = now - stamp - origin
            if lag < 0 and holds_back:
                unwanted.wait(-lag)
            elif lag < 0:
                origin = now - stamp
            is_skipping = lag > _LONGEST_LAG or (is_skipping and not (packet.is_keyframe and lag < _LONGEST_LAG / 2))
        yield packet, is_whole and not is_skipping
        asked = time.monotonic()

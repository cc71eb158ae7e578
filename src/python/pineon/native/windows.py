"""What native code requires of a window."""

from __future__ import annotations

from pineon.native.checks import check_extents
from pineon.shapes.windows import Window, dilated


def check_window(op: str, window: Window) -> Window:
    spans = map(dilated, window.kernel, window.dilation)
    check_extents(
        op, stride=window.stride, dilation=window.dilation, kernel=spans, padding=window.before + window.after
    )
    return window

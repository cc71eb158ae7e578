"""Rearranges weights into the order that native convolutions pack from."""

from __future__ import annotations

from pineon.native.base import Array


def channels_last_weights(w: Array, layout: str, transposed_groups: int | None = None) -> Array:
    """`(O, kh, kw, C/G)`. Pass the groups of a transposed convolution, whose NCHW weights are `(C, O/G, ...)`."""
    if layout == "NHWC":
        return w
    if transposed_groups is None:
        return w.transpose(0, 2, 3, 1)
    grouped = w.reshape(transposed_groups, -1, *w.shape[1:]).transpose(0, 2, 3, 4, 1)
    return grouped.reshape(-1, *grouped.shape[2:])

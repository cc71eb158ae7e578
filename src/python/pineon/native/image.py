"""The operator that turns a camera frame into a tensor."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from pineon.native.base import Array, Operator, TensorType, make
from pineon.native.resize import tables
from pineon.native.taps import Taps
from pineon.records import NamedTuple


class Plane(NamedTuple):
    """Where one component's samples are, in bytes."""

    offset: int
    row_stride: int
    step: int
    row_shift: int = 0  # 1 where two rows of pixels share a row of samples


class Frame(NamedTuple):
    height: int
    width: int
    nbytes: int
    planes: tuple[Plane, ...]  # the pixels, or Y, U and V


class Values(NamedTuple):
    """How bytes become the tensor's values."""

    normalize: str  # "none", "shift" for int8's `byte - 128`, or "affine"
    affine: Array  # float32 (pivot, scale, bias) for each channel: `(byte - pivot) * scale + bias`
    fill: Array | None  # for each channel, in the tensor's dtype; None leaves the border unwritten


def _format(frame: Frame, channels: Sequence[int], matrix: Sequence[int] | None) -> dict[str, Any]:
    return {
        "height": frame.height,
        "width": frame.width,
        "planes": [number for plane in frame.planes for number in plane],
        "channels": list(channels),
        "matrix": None if matrix is None else np.array(matrix, np.uint8),
    }


def prepare(
    frame: Frame,
    tensor: TensorType,
    rows: Taps,
    columns: Taps,
    values: Values,
    *,
    corner: tuple[int, int],
    transposed: bool,
    channels: Sequence[int],
    matrix: Sequence[int] | None,
) -> Operator:
    """Takes the frame's bytes, flat. `tensor` is (planes, height, width, channels of a plane).

    The taps are bilinear and follow the frame's axes; with `transposed`, its rows become the tensor's columns. The
    picture's top left is at `corner`. `channels` picks bytes from a pixel, which for YUV is the RGB that `matrix`
    gives. Three of them become grey if the tensor has one channel.
    """
    return make(
        "prepare",
        [TensorType((frame.nbytes,), np.dtype(np.uint8))],
        [tensor],
        corner=corner,
        transposed=int(transposed),
        **_format(frame, channels, matrix),
        **tables(rows.paired(), columns.paired()),
        **values._asdict(),
    )


def warp(
    frame: Frame,
    tensor: TensorType,
    values: Values,
    *,
    fill: Sequence[int],
    repeats_edges: bool,
    channels: Sequence[int],
    matrix: Sequence[int] | None,
) -> Operator:
    """As `prepare`, with three `channels` and a byte of `fill` for each, but it samples where its second input says.

    That is a 3x3 projection from the tensor's x, y and 1 to the frame, and the picture's top, left, height and width.
    """
    return make(
        "warp",
        [TensorType((frame.nbytes,), np.dtype(np.uint8)), TensorType((13,), np.dtype(np.float32))],
        [tensor],
        normalize=values.normalize,
        affine=values.affine,
        fill=np.array(fill, np.uint8),
        repeats_edges=int(repeats_edges),
        **_format(frame, channels, matrix),
    )

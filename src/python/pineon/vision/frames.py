"""A frame as it came from its source."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from pineon.image import frames, prepare
from pineon.native.base import Array
from pineon.records import NamedTuple
from pineon.shapes.arguments import Pair


class Encoding(NamedTuple):
    """As the options of `prepare`."""

    format: str = "RGB"
    width: int | None = None
    matrix: str | None = None
    full_range: bool | None = None


@dataclass(eq=False, repr=False)
class Frame:
    """It stands for its upright RGB `pixels`, which are made when first read: `np.asarray(frame)` gives them too."""

    data: Array  # in the source's own format
    encoding: Encoding = Encoding()  # noqa: RUF009
    rotation: int = 0  # the degrees clockwise that make it upright
    number: int = 0  # in its stream, counting those that were dropped
    time: float = 0.0  # seconds from the stream's start

    @property
    def stored_extent(self) -> Pair:
        return _extent(self.data.shape, self.encoding)

    @property
    def shape(self) -> tuple[int, int, int]:
        height, width = self.stored_extent[:: -1 if self.rotation % 180 else 1]
        return height, width, 3

    @functools.cached_property
    def pixels(self) -> Array:
        if self.encoding == Encoding() and not self.rotation:
            return self.data
        batch, _ = prepare(self.data, self.shape[:2], rotate=self.rotation, dtype="uint8", **self.encoding._asdict())
        return np.asarray(batch[0])

    @property
    def __array_interface__(self) -> dict[str, Any]:
        return self.pixels.__array_interface__

    def __getitem__(self, index: Any) -> Any:
        return self.pixels[index]

    def __repr__(self) -> str:
        return f"<pineon.vision.Frame {self.number} at {self.time:.3f} s, {self.shape[1]}x{self.shape[0]}>"


@functools.lru_cache(maxsize=16)
def _extent(shape: tuple[int, ...], encoding: Encoding) -> Pair:
    height, width, *_ = frames.describe("vision", shape, None, frames.format_of(encoding.format), encoding.width)
    return height, width

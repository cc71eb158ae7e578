"""From frames to answers: classes, boxes, keypoints, masks and maps, in the frame's own pixels."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pineon.vision.errors import StreamError, UnknownTaskError
    from pineon.vision.frames import Frame
    from pineon.vision.reader import Reader, load
    from pineon.vision.results import Result

__all__ = ["Frame", "Reader", "Result", "StreamError", "UnknownTaskError", "load"]

# Imported on first use, so that the command line can list the tasks without NumPy.
_MODULES = {"Frame": "frames", "Reader": "reader", "load": "reader", "Result": "results"}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'pineon.vision' has no attribute {name!r}")
        return getattr(importlib.import_module(f"pineon.vision.{_MODULES.get(name, 'errors')}"), name)


def __dir__() -> list[str]:
    return __all__

"""From frames to answers: classes, boxes, keypoints, masks and maps, in the frame's own pixels."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pineon.lazy import importer

if TYPE_CHECKING:
    from pineon.vision.coco import COCO
    from pineon.vision.errors import StreamError, UnknownTaskError
    from pineon.vision.frames import Frame
    from pineon.vision.reader import Reader, load
    from pineon.vision.results import Result
    from pineon.vision.sources import frames_of

__all__ = ["COCO", "Frame", "Reader", "Result", "StreamError", "UnknownTaskError", "frames_of", "load"]

# Imported on first use, so that the command line can list the tasks without NumPy.
_MODULES = {
    "coco": ("COCO",),
    "errors": ("StreamError", "UnknownTaskError"),
    "frames": ("Frame",),
    "reader": ("Reader", "load"),
    "results": ("Result",),
    "sources": ("frames_of",),
}

if not TYPE_CHECKING:
    __getattr__, __dir__ = importer(__name__, _MODULES)

"""What a model found in one frame."""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from pineon.errors import ArgumentError, escaped
from pineon.native.base import Array
from pineon.vision.frames import Frame
from pineon.vision.instances import Instances
from pineon.vision.names import OBJECT_TASKS
from pineon.vision.scene import Map, Scene

if TYPE_CHECKING:
    import supervision
    from PIL import Image


@dataclass(eq=False, repr=False)
class Result:
    """All is in the frame's pixels, and best first. What the task does not have is None."""

    task: str
    outputs: dict[str, Array]  # the model's own, by name
    names: Mapping[int, str] = field(default_factory=dict)  # by class number
    scores: Array | None = None
    classes: Array | None = None
    boxes: Array | None = None  # (N, 4): x0, y0, x1, y1
    corners: Array | None = None  # (N, 4, 2)
    keypoints: Array | None = None  # (N, K, 3): x, y, score
    vector: Array | None = None  # (N,) float32
    frame: Frame | None = None
    _scene: Scene | None = None
    _instances: Instances | None = None
    _map: Map | None = None
    _top: int = 5

    @functools.cached_property
    def labels(self) -> Array | None:
        """(N,) strings. A class that has no name is "class 7"."""
        return None if self.classes is None else np.array([*map(self._label, self.classes.tolist())], object)

    @functools.cached_property
    def masks(self) -> Array | None:
        """(N, H, W) bool."""
        return self._instances.masks() if self._instances else None

    @functools.cached_property
    def map(self) -> Array | None:
        """(H, W): class numbers, fractions or depth. For a picture, the model's own, in uint8 at its own size."""
        if not (self._map and self._scene):
            return None
        if self.task == "picture":
            return self._scene.picture_part(self._map.values)
        return self._scene.over_frame(self._map)

    def draw(self) -> Image.Image:
        """The frame with what was found drawn on it, as a Pillow image."""
        if self.vector is not None:
            raise ArgumentError("draw: there is nothing to draw for an embedding")
        if self.task == "raw" or self.frame is None:
            raise ArgumentError("draw: there is nothing to draw for raw outputs; choose a task")
        try:
            from pineon.vision import drawing
        except ImportError:
            raise ArgumentError("draw: that needs Pillow: pip install pillow") from None
        if self.map is None:
            assert self.classes is not None and self.scores is not None
            found = [(n, self._label(n), score) for n, score in zip(self.classes.tolist(), self.scores, strict=True)]
            if self.boxes is None:
                return drawing.captioned(self.frame.pixels, [(0, *found[0][1:])])
            return drawing.objects(self.frame.pixels, found, self.boxes, self.corners, self.keypoints, self._instances)
        if self.task != "mask":
            return drawing.depth(self.map) if self.task == "depth" else drawing.picture(self.map)
        if self.map.dtype.kind == "f":
            return drawing.cut_out(self.frame.pixels, self.map)
        shares = [(n, self._label(n), share) for n, share in self._shares().items() if n]
        return drawing.captioned(self.frame.pixels, shares, self.map)

    def to_supervision(self) -> supervision.Detections:
        """The objects, for that package's trackers, zones and annotators. Its `data` has what it has no field for."""
        if self.boxes is None or self.labels is None:
            raise ArgumentError(f"to_supervision: only objects are detections, and this result's task is {self.task!r}")
        try:
            import supervision
        except ImportError:
            raise ArgumentError("to_supervision: that needs the package: pip install supervision") from None
        data = {"class_name": self.labels.astype(str), "xyxyxyxy": self.corners, "keypoints": self.keypoints}
        given: dict[str, Any] = {name: values for name, values in data.items() if values is not None}
        return supervision.Detections(self.boxes.copy(), self.masks, self.scores, self.classes, data=given)

    def to_json(self) -> dict[str, Any]:
        """Plain data for `json.dumps`: the `task`, and `found`, with an entry for each object or class."""
        if self.task == "mask":
            shares = [{"class": n, "label": self.names.get(n), "share": each} for n, each in self._shares().items()]
            return {"task": self.task, "found": shares}
        if self.vector is not None:
            return {"task": self.task, "found": [], "vector": _finite(self.vector.tolist())}
        columns: dict[str, Any] = {}
        if self.classes is not None and self.scores is not None:
            numbers = self.classes.tolist()
            scores = _finite(self.scores.tolist())
            columns = {"class": numbers, "label": [*map(self.names.get, numbers)], "score": scores}
        for key, values in (("box", self.boxes), ("corners", self.corners), ("keypoints", self.keypoints)):
            if values is not None:
                scale = np.array([10, 10, 1000] if key == "keypoints" else 10)
                columns[key] = _finite((np.round(values.astype(np.float64) * scale) / scale).tolist())
        if self._instances:
            columns["area"] = [int(self._instances.patch(n)[1].sum()) for n in range(len(self._instances.boxes))]
        found = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
        return {"task": self.task, "found": found}

    def __str__(self) -> str:
        lines = []
        for found in self.to_json()["found"]:
            place = "  at ({:.0f}, {:.0f}) to ({:.0f}, {:.0f})".format(*found["box"]) if "box" in found else ""
            fraction = found.get("share", found.get("score"))
            amount = f"{math.nan if fraction is None else fraction:6.1%}{' of the picture' if 'share' in found else ''}"
            lines.append(f"{amount}  {escaped(self._label(found['class']))}{place}")
        if self.task == "depth" and self._map:
            lines.append(f"depth from {self._map.values.min():.4g} to {self._map.values.max():.4g}")
        if self.vector is not None:
            lines.append(f"an embedding of {len(self.vector)} values")
        return "\n".join(lines) or ("nothing found" if self.task in OBJECT_TASKS else self.task)

    def __repr__(self) -> str:
        count = "" if self.scores is None else f": {len(self.scores)} found"
        return f"<pineon.vision.Result {self.task}{count}>"

    def _label(self, number: int) -> str:
        return self.names.get(number) or f"class {number}"

    def _shares(self) -> dict[int, float]:
        """Of the picture, for the classes that cover most of it."""
        assert self._map and self._scene
        values = self._scene.picture_part(self._map.values)
        if values.dtype.kind == "f":
            return {1: float((values > 0.5).mean())}
        numbers, counts = np.unique(values, return_counts=True)
        largest = np.argsort(-counts, kind="stable")[: self._top]
        return {int(numbers[n]): float(counts[n] / values.size) for n in largest}


def _finite(value: Any) -> Any:
    """JSON has no NaN."""
    return [*map(_finite, value)] if isinstance(value, list) else value if math.isfinite(value) else None

"""How a frame becomes a model's input: by the options, else by metadata, else by its family, else by a guess."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from pineon.errors import ShapeError
from pineon.graph.specs import TensorSpec
from pineon.image import Preparer
from pineon.image.options import image_layout
from pineon.image.placement import place
from pineon.model import Model
from pineon.native.base import Array
from pineon.shapes.arguments import Pair, pair
from pineon.shapes.resizing import Region, region_of
from pineon.vision.families import FAMILIES
from pineon.vision.families.base import Outline, Recipe
from pineon.vision.frames import Frame
from pineon.vision.names import NORMALIZATIONS, Levels
from pineon.vision.scene import Scene

OPTIONS = ("size", "to", "roi", "rotate", "mirror", "fit", "fill", "mean", "std", "layout")
# For a model that takes any size. Most halve their input five times.
_LONGEST_SIDE, _SIDE_STEP = 640, 32
_IMAGENET_OUTPUTS = ((1000,), (1001,))
_ONNX_PIXEL_RANGES = {"nominalrange_0_255": "none", "normalized_0_1": "unit", "normalized_1_1": "signed"}


def _onnx_property(model: Model, name: str) -> str:
    return next((value.lower() for key, value in model.metadata.items() if key.lower() == name.lower()), "")


def _stated_levels(model: Model) -> tuple[Levels, Levels] | None:
    if name := _ONNX_PIXEL_RANGES.get(_onnx_property(model, "Image.NominalPixelRange")):
        return NORMALIZATIONS[name]
    try:
        mean, std = (tuple(map(float, model.metadata[key].split(","))) for key in ("mean", "std"))
    except (KeyError, ValueError):
        return None
    usable = {len(mean), len(std)} <= {1, 3} and all(map(math.isfinite, mean + std)) and 0 not in std
    return (mean, std) if usable else None


def _filling_levels(spec: TensorSpec) -> tuple[Levels, Levels]:
    """Whatever an 8-bit input's steps stand for, pixels fill their range."""
    q = spec.quantization
    scale, zero = (q.scale, q.zero_point) if q is not None and q.axis is None else (1, 0)
    return (zero + 128 * (spec.dtype == np.int8),), (1 / scale,)


def _guessed_levels(model: Model, spec: TensorSpec, layout: str) -> tuple[Levels, Levels]:
    if "caffe" in _onnx_property(model, "onnx.producer_name"):
        return NORMALIZATIONS["none"]
    if layout == "NHWC":  # from TensorFlow
        return NORMALIZATIONS["signed"]
    is_imagenet = any((y.shape or ())[1:2] in _IMAGENET_OUTPUTS for y in model.outputs[:1])
    return NORMALIZATIONS["imagenet" if is_imagenet and (spec.shape or ())[1] == 3 else "unit"]


class _Fed(NamedTuple):
    """For frames of one kind: an input whose border is drawn, and what fills in the rest."""

    key: object
    tensor: Array
    prepare: Preparer
    scene: Scene


class Feeder:
    def __init__(self, model: Model, options: Mapping[str, Any], run: Callable[[str, Array], Sequence[Array]]) -> None:
        images = [(spec, layout) for spec in model.inputs if (layout := image_layout(spec.shape))]
        if not images:
            shapes = ", ".join(str(spec.shape) for spec in model.inputs) or "nothing"
            raise ShapeError(f"the model takes {shapes}, which is not a photo")
        spec, layout = images[0]
        layout = options.get("layout", layout)
        self.spec, shape = spec, spec.shape or ()
        self.is_grey = shape[1 if layout == "NCHW" else 3] == 1
        self._fixed = (shape[2], shape[3]) if layout == "NCHW" else (shape[1], shape[2])
        blank = [size or 1 for size in shape]
        shapes_out = [y.shape or () for y in model.outputs]
        outline = Outline(shapes_out, self._fixed, model.metadata, lambda: run(spec.name, np.zeros(blank, spec.dtype)))
        known = next(filter(None, (family.recipe(outline) for family in FAMILIES)), None)
        recipe = known or Recipe(*_guessed_levels(model, spec, layout))
        # Where the levels come from: "options", "metadata", "family" or "assumed".
        self.source = "metadata" if recipe.is_stated else "family" if known else "assumed"
        (mean, std), self._enlarges = recipe[:2], recipe.is_stated
        if "mean" in options or "std" in options:
            mean, std, self.source = options.get("mean", (0,)), options.get("std", (1,)), "options"
        elif (spec.dtype.kind == "f" or spec.quantization) and (stated := _stated_levels(model)):
            (mean, std), self.source = stated, "metadata"
        elif spec.dtype.kind != "f" and not (known and spec.quantization):
            mean, std = _filling_levels(spec)
        to = "BGR" if _onnx_property(model, "Image.BitmapPixelFormat") == "bgr8" else recipe.to
        self.options = {"to": to, "fit": recipe.fit, "fill": recipe.fill, **options, "mean": mean, "std": std}
        is_native = spec.dtype in (np.float32, np.float16, np.uint8, np.int8)
        like = spec if is_native else spec._replace(dtype=np.dtype(np.float32), quantization=None)
        self._shared = {"like": like, "layout": layout, "threads": model.threads}
        self._spares: list[_Fed] = []
        Preparer(**{**self.options, **self._shared, "size": self.size_for((_SIDE_STEP, _SIDE_STEP))})  # checks them

    def __str__(self) -> str:
        mean, std = (",".join(f"{n:g}" for n in np.ravel(self.options[name])) for name in ("mean", "std"))
        return f"{self.options['to']} with --mean {mean} --std {std} --fit {self.options['fit']}"

    def size_for(self, extent: Pair) -> Pair:
        if "size" in self.options:
            return pair("vision.load", "size", self.options["size"])
        scale = _LONGEST_SIDE / max(extent if self._enlarges else (*extent, _LONGEST_SIDE))
        whole = math.ceil if self.options["fit"] == "letterbox" else round
        free = [max(whole(round(n * scale) / _SIDE_STEP), 1) * _SIDE_STEP for n in extent]
        return self._fixed[0] or free[0], self._fixed[1] or free[1]

    def scene_for(self, extent: Pair, size: Pair | None = None) -> Scene:
        roi, turn = (
            region_of("vision", "roi", self.options.get("roi"), extent),
            int(self.options.get("rotate", 0) % 360),
        )
        size = size or self.size_for((roi.width, roi.height) if turn % 180 else (roi.height, roi.width))
        return Scene(extent, size, place(roi, size, self.options["fit"], turn, self.options.get("mirror", False)))

    def feed(
        self, frame: Frame, run: Callable[[str, Array], dict[str, Array]], size: Pair | None = None
    ) -> tuple[dict[str, Array], Scene]:
        """Threads that call it at once each take an input of their own."""
        key = frame.data.shape, frame.encoding, frame.rotation, size
        try:
            fed: _Fed | None = self._spares.pop()
        except IndexError:
            fed = None
        if fed and fed.key == key:
            fed.prepare(frame.data, out=fed.tensor)
        else:
            fed = self._first(frame, size, key)
        outputs = run(self.spec.name, fed.tensor if fed.tensor.dtype == self.spec.dtype else self._widened(fed.tensor))
        self._spares.append(fed)
        return outputs, fed.scene

    def _first(self, frame: Frame, size: Pair | None, key: object) -> _Fed:
        scene = self.scene_for(frame.shape[:2], size)
        options = {**self.options, **self._shared, **frame.encoding._asdict(), "size": scene.size}
        options["rotate"] = options.get("rotate", 0) + frame.rotation
        if frame.rotation and options.get("roi") is not None:
            top, left, height, width = options["roi"]
            turning = place(Region(0, 0, *frame.stored_extent), scene.extent, "stretch", frame.rotation, False)
            x0, y0, x1, y1 = map(round, turning.to_source([left, top, left + width, top + height]).tolist())
            options["roi"] = Region(y0, x0, y1 - y0, x1 - x0)
        tensor, _ = Preparer(**options)(frame.data)
        options["fill"] = None
        return _Fed(key, tensor, Preparer(**options), scene)

    def _widened(self, tensor: Array) -> Array:
        """For an input such as MoveNet's int32."""
        q = self.spec.quantization
        steps = tensor / q.scale + q.zero_point if q else tensor
        return (steps if self.spec.dtype.kind == "f" else np.rint(steps)).astype(self.spec.dtype)


def zeros(spec: TensorSpec, shape: tuple[int, ...]) -> Array:
    """An input that stands for 0, which for a quantised one is its zero point."""
    q = spec.quantization
    return np.full(shape, q.zero_point if q is not None and q.axis is None else 0).astype(spec.dtype)

"""How a photo becomes a model's input: by the options, else by the model's metadata, else by a stated guess."""

from __future__ import annotations

import argparse
import math
from pathlib import Path
from typing import NamedTuple

from pineon.cli.answers import Scene
from pineon.cli.arguments import NORMALIZATIONS
from pineon.cli.console import CommandError, shape_text
from pineon.cli.yolo import are_yolo_shapes, export_of
from pineon.graph.specs import TensorSpec
from pineon.image import prepare
from pineon.image.options import image_layout
from pineon.image.placement import place
from pineon.model import Model
from pineon.native.base import Array
from pineon.shapes import Region

# For a model that takes any size. Most halve their input five times.
_LONGEST_SIDE, _SIDE_STEP = 640, 32
_YOLO_GREY = 114
_IMAGENET_OUTPUTS = ((1000,), (1001,))
_ONNX_PIXEL_RANGES = {"nominalrange_0_255": "none", "normalized_0_1": "unit", "normalized_1_1": "signed"}


class Normalization(NamedTuple):
    mean: tuple[float, ...]
    std: tuple[float, ...]
    source: str  # "options", "metadata" or "assumed"

    def __str__(self) -> str:
        mean, std = (",".join(f"{number:g}" for number in numbers) for numbers in self[:2])
        return f"--mean {mean} --std {std}"


def _onnx_property(model: Model, name: str) -> str:
    return next((value.lower() for key, value in model.metadata.items() if key.lower() == name.lower()), "")


def _from_metadata(model: Model) -> Normalization | None:
    if name := _ONNX_PIXEL_RANGES.get(_onnx_property(model, "Image.NominalPixelRange")):
        return Normalization(*NORMALIZATIONS[name], "metadata")
    if export_of(model.metadata).task:
        return Normalization(*NORMALIZATIONS["unit"], "metadata")
    try:
        mean, std = (tuple(map(float, model.metadata[key].split(","))) for key in ("mean", "std"))
    except (KeyError, ValueError):
        return None
    usable = {len(mean), len(std)} <= {1, 3} and all(map(math.isfinite, mean + std)) and 0 not in std
    return Normalization(mean, std, "metadata") if usable else None


def _guess(model: Model, spec: TensorSpec) -> Normalization:
    if spec.dtype.kind != "f":  # whatever the bytes stand for, pixels fill their range
        q = spec.quantization
        scale, zero = (q.scale, q.zero_point) if q is not None and q.axis is None else (1, 0)
        return Normalization((zero + 128 * (spec.dtype.kind == "i"),), (1 / scale,), "assumed")
    shapes = [output.shape or () for output in model.outputs]
    if are_yolo_shapes(shapes):
        name = "unit"
    elif "caffe" in _onnx_property(model, "onnx.producer_name"):
        name = "none"
    elif image_layout(spec.shape) == "NHWC":  # from TensorFlow
        name = "signed"
    else:
        name = "imagenet" if shapes and shapes[0][1:2] in _IMAGENET_OUTPUTS and (spec.shape or ())[1] == 3 else "unit"
    return Normalization(*NORMALIZATIONS[name], "assumed")


def _normalization(model: Model, spec: TensorSpec, options: argparse.Namespace) -> Normalization:
    if options.normalize or options.mean or options.std:
        mean, std = NORMALIZATIONS[options.normalize or "none"]
        return Normalization(options.mean or mean, options.std or std, "options")
    takes_bare_bytes = spec.dtype.kind != "f" and spec.quantization is None
    return (None if takes_bare_bytes else _from_metadata(model)) or _guess(model, spec)


class Feeder:
    def __init__(self, model: Model, options: argparse.Namespace) -> None:
        images = [(spec, layout) for spec in model.inputs if (layout := image_layout(spec.shape))]
        if not images:
            shapes = ", ".join(shape_text(spec.shape) for spec in model.inputs) or "nothing"
            raise CommandError(f"the model takes {shapes}, which is not a photo; give it a .npy file")
        self.spec, self._layout = images[0]
        self.normalization = _normalization(model, self.spec, options)
        task = export_of(model.metadata).task
        self._is_yolo = task != "classes" if task else are_yolo_shapes([y.shape or () for y in model.outputs])
        self.fit: str = options.fit or ("letterbox" if self._is_yolo else "crop" if task else "stretch")
        self.colours = "BGR" if options.bgr or _onnx_property(model, "Image.BitmapPixelFormat") == "bgr8" else "RGB"
        self._size, self._threads = options.size, model.threads

    def _size_for(self, extent: tuple[int, int]) -> tuple[int, int]:
        shrink = min(_LONGEST_SIDE / max(extent), 1)
        free = [max(round(n * shrink / _SIDE_STEP), 1) * _SIDE_STEP for n in extent]
        fixed = [(self.spec.shape or ())[self._layout.index(axis)] for axis in "HW"]
        return self._size or (fixed[0] or free[0], fixed[1] or free[1])

    def __call__(self, path: Path) -> tuple[Array, Scene]:
        from pineon.cli.photos import read_photo

        pixels, extent = read_photo(path, least_side=2 * max(self._size_for((_LONGEST_SIDE, _LONGEST_SIDE))))
        size, (mean, std, _) = self._size_for(extent), self.normalization
        tensor, _ = prepare(
            pixels, size, like=self.spec, to=self.colours, fit=self.fit, fill=_YOLO_GREY if self._is_yolo else 0,
            mean=mean, std=std, layout=self._layout, threads=self._threads,
        )  # fmt: skip
        return tensor, Scene(extent, size, place(Region(0, 0, *extent), size, self.fit, 0, False))

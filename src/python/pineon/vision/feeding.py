"""How a frame becomes a model's input."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from pineon.errors import ShapeError
from pineon.graph.specs import TensorSpec
from pineon.image import Preparer
from pineon.image.options import image_layout
from pineon.image.placement import place
from pineon.model import Model
from pineon.native.base import Array
from pineon.records import NamedTuple
from pineon.shapes.arguments import Pair, option, pair
from pineon.shapes.resizing import Region, region_of
from pineon.vision.decoder import Feeding
from pineon.vision.frames import Frame
from pineon.vision.names import FITS, NORMALIZATIONS
from pineon.vision.scene import Scene

OPTIONS = ("size", "to", "roi", "rotate", "mirror", "fit", "fill", "normalize", "mean", "std", "layout")
_OP = "vision.load"
_LONGEST_SIDE = 640  # for a model that takes any size, and does not say which it was trained on


def checked(options: Mapping[str, Any]) -> dict[str, Any]:
    """In one spelling. A wrong option then shows before anything that the model leaves in doubt."""
    spelled = dict(options)
    for name, choices in (("fit", FITS), ("normalize", tuple(NORMALIZATIONS)), ("layout", ("NHWC", "NCHW"))):
        if name in options:
            spelled[name] = option(_OP, name, options[name], choices)
    if "size" in options:
        spelled["size"] = pair(_OP, "size", options["size"])
    Preparer(1, **{name: value for name, value in options.items() if name not in ("size", "fit", "normalize")})
    return spelled


class PictureInput(NamedTuple):
    spec: TensorSpec
    number: int  # among the model's inputs
    layout: str
    batch: int
    channels: int
    sides: tuple[int | None, int | None]

    @classmethod
    def of(cls, model: Model, layout: str | None) -> PictureInput:
        for number, spec in enumerate(model.inputs):
            shape = spec.shape or ()
            names = spec.dim_names or (None,) * len(shape)
            # Transformers' exports leave even the channels free, but name them.
            has_free_channels = len(shape) == 4 and shape[1] is None and "channel" in (names[1] or "").lower()
            if found := "NCHW" if has_free_channels else image_layout(spec.shape):
                sizes = dict(zip(layout or found, shape, strict=True))
                return cls(spec, number, layout or found, sizes["N"] or 1, sizes["C"] or 3, (sizes["H"], sizes["W"]))
        shapes = ", ".join(str(spec.shape) for spec in model.inputs) or "nothing"
        raise ShapeError(f"the model takes {shapes}, which is not a photo")

    def fitted(self, size: Pair) -> Pair:
        return self.sides[0] or size[0], self.sides[1] or size[1]

    def shape_for(self, size: Pair) -> tuple[int, ...]:
        sizes = {"N": self.batch, "C": self.channels, "H": size[0], "W": size[1]}
        return tuple(sizes[axis] for axis in self.layout)

    def blank(self, size: Pair) -> Array:
        return self.spec.zeros(self.shape_for(size))


class _Fed(NamedTuple):
    """For frames of one kind: an input whose border is drawn, and what fills in the rest."""

    key: object
    tensor: Array
    prepare: Preparer
    prepared: Array  # where that writes
    corner: Array | None  # the part of the tensor that it is then copied to, unless it is the tensor's own memory
    scene: Scene


class Feeder:
    def __init__(self, picture: PictureInput, feeding: Feeding, options: Mapping[str, Any], threads: int) -> None:
        assert feeding.levels
        mean, std = feeding.levels
        self._picture = picture
        self._size: Pair | None = options.get("size")
        if self._size and picture.fitted(self._size) != self._size:
            raise ShapeError(f"{_OP}: size {self._size} does not fit the model's input of shape {picture.spec.shape}")
        if options.get("fit", feeding.fit) != feeding.fit:
            feeding = feeding._replace(fit=options["fit"], share=1.0)
        self.feeding = feeding
        self._roi, self._turn, self._mirror = options.get("roi"), options.get("rotate", 0), options.get("mirror", False)
        is_native = picture.spec.dtype in (np.float32, np.float16, np.uint8, np.int8)
        like = picture.spec if is_native else picture.spec._replace(dtype=np.dtype(np.float32), quantization=None)
        shape = tuple({"N": 1, "C": picture.channels}.get(axis) for axis in picture.layout)
        self._tensor_options: dict[str, Any] = {"like": like._replace(shape=shape), "layout": picture.layout}
        self._tensor_options |= {"to": feeding.to, "mean": mean, "std": std, "threads": threads}
        # A pixel's letterbox, whose first value is the fill as the model takes it.
        box = Preparer((1, 3), fit="letterbox", fill=options.get("fill", feeding.fill), **self._tensor_options)
        self._fill = box(np.zeros((1, 1, 3), np.uint8))[0].take([0], axis=picture.layout.index("W"))
        self._spares: list[_Fed] = []

    def __str__(self) -> str:
        mean, std = (",".join(f"{n:g}" for n in np.ravel(levels)) for levels in self.feeding.levels or ())
        return f"{self.feeding.to} with --mean {mean} --std {std} --fit {self.feeding.fit}"

    def size_for(self, extent: Pair) -> Pair:
        trained, step, is_padded = self.feeding.size, self.feeding.step, self.feeding.fit in ("letterbox", "top_left")
        if exact := self._size or (None if is_padded else trained):
            return self._picture.fitted(exact)
        room = trained or (min(_LONGEST_SIDE, max(extent)),) * 2
        scale = min(room[0] / extent[0], room[1] / extent[1])
        whole = math.ceil if is_padded else round
        height, width = (max(whole(round(n * scale) / step), 1) * step for n in extent)
        return self._picture.fitted((height, width))

    def scene_for(self, extent: Pair, size: Pair | None = None) -> Scene:
        roi, turn, fit = self._region(extent), int(self._turn % 360), self.feeding.fit
        turned = (roi.width, roi.height) if turn % 180 else (roi.height, roi.width)
        size = size or self.size_for(turned)
        if fit != "top_left":
            return Scene(extent, size, place(roi, size, fit, turn, self._mirror))
        ratio = min(size[0] / turned[0], size[1] / turned[1])
        height, width = (max(int(n * ratio), 1) for n in turned)  # rounded down, as YOLOX does it
        return Scene(extent, size, place(roi, (height, width), "stretch", turn, self._mirror))

    def feed(
        self, frame: Frame, run: Callable[[str, Array], dict[str, Array]], size: Pair | None = None
    ) -> tuple[dict[str, Array], Scene]:
        """Threads that call it at once each take an input of their own."""
        key = frame.data.shape, frame.encoding, frame.rotation, size
        try:
            fed: _Fed | None = self._spares.pop()
        except IndexError:
            fed = None
        if fed is None or fed.key != key:
            fed = self._set_up(frame, size, key)
        fed.prepare(frame.data, out=fed.prepared)
        if fed.corner is not None:
            fed.corner[...] = fed.prepared
        spec = self._picture.spec
        outputs = run(spec.name, fed.tensor if fed.tensor.dtype == spec.dtype else self._widened(fed.tensor))
        self._spares.append(fed)
        return outputs, fed.scene

    def _region(self, extent: Pair) -> Region:
        top, left, height, width = region_of("vision", "roi", self._roi, extent)
        rows, columns = (max(round(n * self.feeding.share), 1) for n in (height, width))
        return Region(top + (height - rows) // 2, left + (width - columns) // 2, rows, columns)

    def _set_up(self, frame: Frame, size: Pair | None, key: object) -> _Fed:
        """The rest of a batch stays as fill."""
        scene, layout = self.scene_for(frame.shape[:2], size), self._picture.layout
        tensor = np.broadcast_to(self._fill, self._picture.shape_for(scene.size)).copy()
        prepared, corner, size, fit = tensor[:1], None, scene.size, self.feeding.fit
        if fit == "top_left":
            size, fit = scene.placement.region[2:], "stretch"
            if size != scene.size:
                corner = prepared[tuple(slice({"H": size[0], "W": size[1]}.get(axis)) for axis in layout)]
                prepared = corner.copy()
        top, left, height, width = roi = self._region(scene.extent)
        if frame.rotation:
            turning = place(Region(0, 0, *frame.stored_extent), scene.extent, "stretch", frame.rotation, False)
            x0, y0, x1, y1 = map(round, turning.to_source([left, top, left + width, top + height]).tolist())
            roi = Region(y0, x0, y1 - y0, x1 - x0)
        options: dict[str, Any] = self._tensor_options | frame.encoding._asdict()
        options |= {"roi": roi, "rotate": self._turn + frame.rotation, "mirror": self._mirror}
        return _Fed(key, tensor, Preparer(size, fit=fit, fill=None, **options), prepared, corner, scene)

    def _widened(self, tensor: Array) -> Array:
        """For an input such as MoveNet's int32."""
        spec = self._picture.spec
        steps = tensor / spec.quantization.scale + spec.quantization.zero_point if spec.quantization else tensor
        return (steps if spec.dtype.kind == "f" else np.rint(steps)).astype(spec.dtype)

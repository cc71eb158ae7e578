"""How a frame becomes a model's input."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pineon.errors import ShapeError
from pineon.graph.specs import TensorSpec
from pineon.image import Preparer
from pineon.image.options import image_layout
from pineon.image.placement import place, warp_geometry
from pineon.image.preparation import checked_roi
from pineon.image.quads import Quad
from pineon.model import Model
from pineon.native.base import Array
from pineon.records import NamedTuple
from pineon.shapes.arguments import Pair, option, pair
from pineon.shapes.resizing import Region, region_of
from pineon.vision.decoder import Feeding
from pineon.vision.frames import Frame
from pineon.vision.names import FITS, NORMALIZATIONS
from pineon.vision.scene import Scene

OPTIONS = ("size", "to", "roi", "rotate", "mirror", "fit", "fill", "border", "normalize", "mean", "std", "layout")
_OP = "vision.load"
_LONGEST_SIDE = 640  # for a model that takes any size, and does not say which it was trained on

Part = Region | Quad | None  # of a frame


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
        self._roi = checked_roi(_OP, options.get("roi"))
        self._turn, self._mirror = options.get("rotate", 0), options.get("mirror", False)
        is_native = picture.spec.dtype in (np.float32, np.float16, np.uint8, np.int8)
        like = picture.spec if is_native else picture.spec._replace(dtype=np.dtype(np.float32), quantization=None)
        shape = tuple({"N": 1, "C": picture.channels}.get(axis) for axis in picture.layout)
        self._tensor_options: dict[str, Any] = {"like": like._replace(shape=shape), "layout": picture.layout}
        self._tensor_options |= {"to": feeding.to, "mean": mean, "std": std, "threads": threads}
        border = options.get("border", "constant" if "fill" in options else feeding.border)
        self._outside = {"fill": options.get("fill", feeding.fill), "border": border}
        # A pixel's letterbox, whose first value is the fill as the model takes it.
        box = Preparer((1, 3), fit="letterbox", **self._outside, **self._tensor_options)
        self._fill = box(np.zeros((1, 1, 3), np.uint8))[0].take([0], axis=picture.layout.index("W"))
        self._spares: list[_Fed] = []
        self._last_warper: tuple[object, Preparer] | None = None

    def __str__(self) -> str:
        mean, std = (",".join(f"{n:g}" for n in np.ravel(levels)) for levels in self.feeding.levels or ())
        return f"{self.feeding.to} with --mean {mean} --std {std} --fit {self.feeding.fit}"

    def size_for(self, extent: Pair) -> Pair:
        trained, step, is_padded = self.feeding.size, self.feeding.step, self.feeding.fit in ("letterbox", "top_left")
        if trained and self.feeding.longest and not (self._size or is_padded):
            scale = min(trained[0] / min(extent), self.feeding.longest / max(extent))
            height, width = (max(int(n * scale + 1e-6), 1) for n in extent)
            return self._picture.fitted((height, width))
        if exact := self._size or (None if is_padded else trained):
            return self._picture.fitted(exact)
        room = trained or (min(_LONGEST_SIDE, max(extent)),) * 2
        scale = min(room[0] / extent[0], room[1] / extent[1])
        whole = math.ceil if is_padded else round
        height, width = (max(whole(round(n * scale) / step), 1) * step for n in extent)
        return self._picture.fitted((height, width))

    def scene_for(self, extent: Pair, size: Pair | None = None, roi: Part = None) -> Scene:
        """`roi` stands in for the reader's own."""
        roi, turn, fit = roi or self._roi, int(self._turn % 360), self.feeding.fit
        quad = roi if isinstance(roi, Quad) else None
        part = self._middle(Region(0, 0, *quad.extent) if quad else region_of("vision", "roi", roi, extent))
        turned = (part.width, part.height) if turn % 180 else (part.height, part.width)
        size = room = size or self.size_for(turned)
        if fit == "top_left":
            ratio = min(size[0] / turned[0], size[1] / turned[1])
            room = max(int(turned[0] * ratio), 1), max(int(turned[1] * ratio), 1)  # rounded down, as YOLOX does it
        return Scene(extent, size, place(part, room, "stretch" if fit == "top_left" else fit, turn, self._mirror, quad))

    def feed(
        self, frame: Frame, run: Callable[[str, Array], dict[str, Array]], size: Pair | None = None, roi: Part = None
    ) -> tuple[dict[str, Array], Scene]:
        """Threads that call it at once each take an input of their own."""
        roi = roi or self._roi
        if isinstance(roi, Quad):
            scene = self.scene_for(frame.shape[:2], size, roi)
            return self._run(run, self._warped(frame, scene, roi)), scene
        key = frame.data.shape, frame.encoding, frame.rotation, size, roi
        try:
            fed: _Fed | None = self._spares.pop()
        except IndexError:
            fed = None
        if fed is None or fed.key != key:
            fed = self._set_up(frame, self.scene_for(frame.shape[:2], size, roi), roi, key)
        fed.prepare(frame.data, out=fed.prepared)
        if fed.corner is not None:
            fed.corner[...] = fed.prepared
        outputs = self._run(run, fed.tensor)
        self._spares.append(fed)
        return outputs, fed.scene

    def _run(self, run: Callable[[str, Array], dict[str, Array]], tensor: Array) -> dict[str, Array]:
        spec = self._picture.spec
        return run(spec.name, tensor if tensor.dtype == spec.dtype else self._widened(tensor))

    def _middle(self, region: Region) -> Region:
        top, left, height, width = region
        if not (height and width):
            raise ShapeError(f"vision: roi {region} is empty")
        rows, columns = (max(round(n * self.feeding.share), 1) for n in (height, width))
        return Region(top + (height - rows) // 2, left + (width - columns) // 2, rows, columns)

    def _blank(self, size: Pair) -> Array:
        """The rest of a batch stays as fill."""
        return np.broadcast_to(self._fill, self._picture.shape_for(size)).copy()

    def _warped(self, frame: Frame, scene: Scene, quad: Quad) -> Array:
        if frame.rotation:
            quad = quad._replace(corners=tuple(map(tuple, _as_stored(frame, quad.corners))))
        key, last = (scene.size, frame.encoding), self._last_warper
        if last is None or last[0] != key:
            options = self._tensor_options | frame.encoding._asdict()
            self._last_warper = last = key, Preparer(scene.size, **self._outside, **options)
        geometry = warp_geometry(scene.placement, quad)
        if self._picture.batch == 1:
            return last[1]._warped(frame.data, geometry, None)
        tensor = self._blank(scene.size)
        last[1]._warped(frame.data, geometry, tensor[:1])
        return tensor

    def _set_up(self, frame: Frame, scene: Scene, roi: Region | None, key: object) -> _Fed:
        tensor, layout = self._blank(scene.size), self._picture.layout
        prepared, corner, size, fit = tensor[:1], None, scene.size, self.feeding.fit
        if fit == "top_left":
            size, fit = scene.placement.region[2:], "stretch"
            if size != scene.size:
                corner = prepared[tuple(slice({"H": size[0], "W": size[1]}.get(axis)) for axis in layout)]
                prepared = corner.copy()
        top, left, height, width = part = self._middle(roi or Region(0, 0, *scene.extent))
        if frame.rotation:
            x0, y0, x1, y1 = map(round, _as_stored(frame, [left, top, left + width, top + height]))
            part = Region(y0, x0, y1 - y0, x1 - x0)
        options: dict[str, Any] = self._tensor_options | frame.encoding._asdict()
        options |= {"roi": part, "rotate": self._turn + frame.rotation, "mirror": self._mirror}
        return _Fed(key, tensor, Preparer(size, fit=fit, fill=None, **options), prepared, corner, scene)

    def _widened(self, tensor: Array) -> Array:
        """For an input such as MoveNet's int32."""
        spec = self._picture.spec
        steps = tensor / spec.quantization.scale + spec.quantization.zero_point if spec.quantization else tensor
        return (steps if spec.dtype.kind == "f" else np.rint(steps)).astype(spec.dtype)


def _as_stored(frame: Frame, places: ArrayLike) -> Any:
    """Points or a box of the upright frame, as lists."""
    turning = place(Region(0, 0, *frame.stored_extent), frame.shape[:2], "stretch", frame.rotation, False)
    return turning.to_source(places).tolist()

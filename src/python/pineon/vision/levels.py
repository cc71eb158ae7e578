"""Which numbers stand for black and white in a model's input. They come from evidence, and are never guessed."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from pineon.graph.ends import Start
from pineon.graph.specs import TensorSpec
from pineon.records import NamedTuple
from pineon.vision.configs import Config
from pineon.vision.decoder import Decoder, Feeding
from pineon.vision.errors import UnknownLevelsError
from pineon.vision.labels import IMAGENET_CLASSES
from pineon.vision.names import NORMALIZATIONS, RANGES, Levels
from pineon.vision.outline import Outline

_ONNX_PIXEL_RANGES = {"nominalrange_0_255": "none", "normalized_0_1": "unit", "normalized_1_1": "signed"}
_IMAGENET_RANGE = (-2.118, 2.64)


class Settled(NamedTuple):
    feeding: Feeding  # with levels
    evidence: str  # for them, in words that follow "by"; nothing where the user gave them


class _Evidence(NamedTuple):
    levels: tuple[Levels, Levels]
    source: str
    order: str = "RGB"  # of the channels that the levels are for


def settled(
    outline: Outline, spec: TensorSpec, decoder: Decoder, config: Config, options: Mapping[str, Any]
) -> Settled:
    """The decoder's feeding, with what the model's files and the user's options say."""
    feeding = decoder.feeding
    if feeding.levels and config.feeding.size not in (None, outline.size):  # it is another model's, in the same folder
        config = Config()
    if config.file and not decoder.is_stated:  # a family knows how it pads, which these files do not say
        feeding = config.feeding if feeding.fit == "stretch" else feeding._replace(to=config.feeding.to)
    if _property(outline.metadata, "Image.BitmapPixelFormat") == "bgr8":
        feeding = feeding._replace(to="BGR")
    if options.keys() & {"normalize", "mean", "std"}:
        evidence = _Evidence(NORMALIZATIONS[options.get("normalize", "none")], "")
    else:
        evidence = _strongest_evidence(outline, spec, decoder, config, feeding.to)
    to, (mean, std) = str(options.get("to", feeding.to)).upper(), evidence.levels
    if outline.channels == 1:
        mean, std = (sum(mean) / len(mean),), (sum(std) / len(std),)
    elif to != evidence.order:
        mean, std = mean[::-1], std[::-1]
    levels = options.get("mean", mean), options.get("std", std)
    return Settled(feeding._replace(levels=levels, to=to), evidence.source)


def _strongest_evidence(outline: Outline, spec: TensorSpec, decoder: Decoder, config: Config, to: str) -> _Evidence:
    usual = decoder.feeding
    if spec.dtype.kind != "f" and spec.quantization is None:
        return _Evidence(_filling(*_steps_of(spec)), "its integer input")
    if stated := _stated(outline.metadata):
        return _Evidence(stated, "the model's metadata", to)
    if name := _before_scaling(outline.start):
        return _Evidence(NORMALIZATIONS[name], "the scaling that its graph starts with")
    if decoder.is_stated and usual.levels:
        return _Evidence(usual.levels, "the model's metadata", usual.to)
    if config.feeding.levels:
        return _Evidence(config.feeding.levels, config.file, config.feeding.to)
    if config.damage:
        raise UnknownLevelsError(f"{config.damage}; mend it, or {_advice(outline)}")
    # A look-alike of a family may have been trained on other levels, and then its weights can show that.
    if usual.levels and not (outline.takes_pixels and min(usual.levels[1]) > 1):
        return _Evidence(_as_steps(usual.levels, spec), f"assuming what is usual for {decoder.family}", usual.to)
    if spec.quantization is not None:
        is_imagenet = _rounded_range(*_steps_of(spec)) == "imagenet"
        return _Evidence(NORMALIZATIONS["imagenet"] if is_imagenet else _filling(*_steps_of(spec)), "its 8-bit range")
    if name := _calibrated_range(outline):
        return _Evidence(NORMALIZATIONS[name], "the 8-bit range that its graph starts with")
    raise UnknownLevelsError(
        f"the model takes {spec.dtype} pictures, and nothing shows their levels: not its metadata, a config file "
        f"beside it, its family or its first operators; {_advice(outline)}"
    )


def _advice(outline: Outline) -> str:
    likeliest = _likeliest(outline)
    others = ", ".join(name for name in NORMALIZATIONS if name != likeliest)
    return f"give normalize as it was trained: the likeliest is normalize={likeliest!r}, and the others are {others}"


def _likeliest(outline: Outline) -> str:
    if outline.takes_pixels or "caffe" in _property(outline.metadata, "onnx.producer_name"):
        return "none"
    if outline.layout == "NHWC":  # from TensorFlow
        return "signed"
    is_imagenet = any(math.prod(shape) in IMAGENET_CLASSES for shape in outline.shapes[:1])
    return "imagenet" if is_imagenet and outline.channels == 3 else "unit"


def _property(metadata: Mapping[str, str], name: str) -> str:
    return next((value.lower() for key, value in metadata.items() if key.lower() == name.lower()), "")


def _stated(metadata: Mapping[str, str]) -> tuple[Levels, Levels] | None:
    if name := _ONNX_PIXEL_RANGES.get(_property(metadata, "Image.NominalPixelRange")):
        return NORMALIZATIONS[name]
    try:
        mean, std = (tuple(map(float, metadata[key].strip("[]() ").split(","))) for key in ("mean", "std"))
    except (KeyError, ValueError):
        return None
    if not ({len(mean), len(std)} <= {1, 3} and all(map(math.isfinite, mean + std)) and 0 not in std):
        return None
    # PyTorch's users write them as fractions of white. In pixels, a deviation below 1 would make no sense.
    white = 255 if max(std) < 1 and max(mean) <= 1 else 1
    return tuple(white * n for n in mean), tuple(white * n for n in std)


def _before_scaling(start: Start) -> str | None:
    """The one usual range that the graph's own scaling turns into another that networks are trained on."""
    if (start.gain, start.offset) == (1, 0):
        return None
    fitting = []
    for name, (black, white) in RANGES.items():
        low, span = black * start.gain + start.offset, (white - black) * start.gain
        is_pixels = 240 < span < 270
        starts_at_zero = abs(low) < 0.02 * span and (is_pixels or 0.95 < span < 1.05)
        # A mere gain leaves -1 to 1 centred whatever it is, so that shows nothing.
        is_centred = 0.35 * span < -low < 0.65 * span and (is_pixels or 0.95 < span < 6) and name != "signed"
        if starts_at_zero or is_centred:
            fitting.append(name)
    return fitting[0] if len(fitting) == 1 else None


def _steps_of(spec: TensorSpec) -> tuple[float, int, str]:
    q = spec.quantization
    if q is None or q.axis is not None:
        return 1.0, 0, spec.dtype.name
    return float(q.scale), int(q.zero_point), spec.dtype.name


def _filling(scale: float, zero_point: int, dtype: str) -> tuple[Levels, Levels]:
    """Whatever an 8-bit input's steps stand for, pixels fill their range."""
    return (zero_point + 128 if dtype == "int8" else zero_point,), (1 / scale,)


def _as_steps(levels: tuple[Levels, Levels], spec: TensorSpec) -> tuple[Levels, Levels]:
    """Where an 8-bit input's own steps are these levels but for rounding, pixels go in as they are."""
    if spec.quantization is None:
        return levels
    own = _filling(*_steps_of(spec))
    return own if all(np.abs(np.subtract(*pair)).max() <= 0.5 for pair in zip(levels, own, strict=True)) else levels


def _rounded_range(scale: float, zero_point: int, dtype: str) -> str | None:
    """The name of the levels whose range these steps cover."""
    steps = np.iinfo(dtype)
    low, high = (steps.min - zero_point) * scale, (steps.max - zero_point) * scale
    for name, (black, white) in {**RANGES, "imagenet": _IMAGENET_RANGE}.items():
        if max(abs(low - black), abs(high - white)) < 0.12 * (white - black):
            return name
    return None


def _calibrated_range(outline: Outline) -> str | None:
    """ONNX's tools may round 0 to 1 in steps that are symmetric, and so reach -1. TFLite's never do."""
    if outline.start.steps is None:
        return None
    _, zero_point, dtype = outline.start.steps
    name = _rounded_range(*outline.start.steps)
    may_be_symmetric = outline.format == "onnx" and zero_point == 0 and dtype.startswith("int")
    return None if name == "signed" and may_be_symmetric else name

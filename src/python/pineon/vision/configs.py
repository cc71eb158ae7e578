"""The files that transformers and timm keep beside a model, which say how it is fed and what its classes are called."""

from __future__ import annotations

import json
import math
import posixpath
from collections.abc import Mapping
from typing import Any

from pineon.errors import ArgumentError
from pineon.formats.files import read_beside
from pineon.records import NamedTuple
from pineon.shapes.arguments import Pair, shown
from pineon.vision.decoder import Feeding
from pineon.vision.labels import Labels
from pineon.vision.names import Levels

_LONGEST_FILE, _LONGEST_SIDE = 1 << 24, 1 << 14
_PREPROCESSOR, _CONFIG = "preprocessor_config.json", "config.json"
_WHOLE_FRAME_FROM = 384  # the side from which ConvNeXt's processor, which ResNets use too, stretches and does not crop


class Config(NamedTuple):
    feeding: Feeding = Feeding()
    file: str = ""  # that gave the feeding
    labels: Mapping[int, str] = {}
    is_multi_label: bool = False
    damage: str = ""  # why a file that should give the feeding does not


def config_beside(address: str | None) -> Config:
    if address is None:
        return Config()
    try:
        settings = _fields(address, _CONFIG)
    except (ValueError, OSError, RecursionError):  # a name as plain as this may be any program's
        settings = {}
    config = Config(
        labels=_labels(settings), is_multi_label=settings.get("problem_type") == "multi_label_classification"
    )
    file = _PREPROCESSOR
    try:
        if feeding := _transformers_feeding(_fields(address, file)):
            return config._replace(feeding=feeding, file=file)
        file = _CONFIG
        if feeding := _timm_feeding(settings):
            return config._replace(feeding=feeding, file=file)
    except (ValueError, OSError, RecursionError, OverflowError) as error:
        return config._replace(damage=f"cannot read the {file} beside the model: {error}")
    return config


def _fields(address: str, name: str) -> dict[str, Any]:
    """The hub's repositories keep exports in a folder `onnx`, and these files above it."""
    data = read_beside(address, name, _LONGEST_FILE)
    if data is None and posixpath.basename(posixpath.dirname(address)) == "onnx":
        data = read_beside(address, f"../{name}", _LONGEST_FILE)
    fields = {} if data is None else json.loads(data)
    if not isinstance(fields, dict):
        raise ArgumentError("it holds no settings")
    return fields


def _labels(settings: dict[str, Any]) -> Labels:
    names = settings.get("id2label") or settings.get("label_names")
    pairs = names.items() if isinstance(names, dict) else enumerate(names) if isinstance(names, list) else ()
    return {int(n): name for n, name in pairs if str(n).isdecimal() and len(str(n)) < 10 and isinstance(name, str)}


def _numbers(fields: dict[str, Any], key: str, default: Any = None) -> Levels:
    value = fields.get(key, default)
    numbers = value if isinstance(value, list) else [value]
    if len(numbers) not in (1, 3) or not all(type(n) in (int, float) and math.isfinite(n) for n in numbers):
        raise ArgumentError(f"{key} must be a number, or one for each channel, not {shown(value)}")
    if key not in ("mean", "image_mean") and min(numbers) <= 0:
        raise ArgumentError(f"{key} must be above 0, not {shown(value)}")
    return tuple(map(float, numbers))


def _size(value: Any) -> Pair | None:
    """One side, a list that ends in two, or a mapping with a height and a width or a shortest edge."""
    if isinstance(value, dict):
        value = [value.get(key, value.get("shortest_edge")) for key in ("height", "width")]
    sides = value[-2:] if isinstance(value, list) else [value, value]
    is_size = len(sides) == 2 and all(type(n) in (int, float) and 1 <= n <= _LONGEST_SIDE for n in sides)
    return (round(sides[0]), round(sides[1])) if is_size else None


def _transformers_feeding(fields: dict[str, Any]) -> Feeding | None:
    """Older files have no word of rescaling, and their processors divide by 255."""
    if not fields.keys() & {"image_mean", "image_std", "do_rescale", "rescale_factor", "do_flip_channel_order"}:
        return None
    white = 1 / _numbers(fields, "rescale_factor", 1 / 255)[0] if fields.get("do_rescale", True) else 1.0
    mean: Levels = (0.0,)
    std: Levels = (1.0,)
    if fields.get("do_normalize", "image_mean" in fields):
        mean, std = _numbers(fields, "image_mean"), _numbers(fields, "image_std")
        if fields.get("include_top"):  # EfficientNet's processor then divides a second time
            std = tuple(n * n for n in std)
    shift = 1 if fields.get("rescale_offset") else 0
    mean, std = tuple((n + shift) * white for n in mean), tuple(n * white for n in std)
    is_flipped = bool(fields.get("do_flip_channel_order") or fields.get("do_flip_channels"))
    feeding = Feeding((mean[::-1], std[::-1]), "BGR") if is_flipped else Feeding((mean, std))
    size, crop = _size(fields.get("size")), _size(fields.get("crop_size"))
    if fields.get("do_center_crop") and crop:
        return feeding._replace(fit="crop", size=crop, share=min(min(crop) / min(size or crop), 1))
    if fields.get("crop_pct") and size and size[0] < _WHOLE_FRAME_FROM:
        return feeding._replace(fit="crop", size=size, share=min(_numbers(fields, "crop_pct")[0], 1))
    edges = fields["size"] if isinstance(fields.get("size"), dict) else {"longest_edge": fields.get("max_size")}
    longest = _size(edges.get("longest_edge"))
    return feeding._replace(size=size, longest=longest[0] if size and longest else None)


def _timm_feeding(settings: dict[str, Any]) -> Feeding | None:
    """Its first files had these fields at the top."""
    fields = settings.get("pretrained_cfg", settings)
    if not isinstance(fields, dict) or not fields.keys() >= {"mean", "std", "input_size"}:
        return None
    mean, std = (tuple(255 * n for n in _numbers(fields, key)) for key in ("mean", "std"))
    fit = "stretch" if fields.get("crop_mode") == "squash" else "crop"
    share = min(_numbers(fields, "crop_pct")[0], 1) if fields.get("crop_pct") else 0.875
    return Feeding((mean, std), fit=fit, size=_size(fields["input_size"]), share=share)

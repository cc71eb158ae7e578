"""What a Picamera2 object says about its frames. picamera2 itself is never imported."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from pineon.errors import ArgumentError
from pineon.image.frames import NAMES
from pineon.shapes.arguments import shown

_OP = "Preparer.for_camera"
# By libcamera's name. An RGB space has no encoding, and a Pi then gives its YUV streams BT.601's.
_MATRICES = {"Rec601": "bt601", "Rec709": "bt709", "Null": "bt601"}


def stream_options(picam2: Any, stream: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """The options of `Preparer` for one stream; those that are `given` win."""
    if not hasattr(picam2, "camera_configuration"):
        raise ArgumentError(f"{_OP}: picam2 must be a Picamera2 object, not {shown(picam2)}")
    if not (configuration := picam2.camera_configuration()):
        raise ArgumentError(f"{_OP}: the camera is not configured; call picam2.configure(...) first")
    streams = [name for name in ("main", "lores", "raw") if configuration.get(name)]
    if stream not in streams:
        raise ArgumentError(
            f"{_OP}: stream must be one that is configured, {' or '.join(streams)}, not {shown(stream)}"
        )
    format = configuration[stream]["format"]
    options = {"format": "RGB" if format == "MJPEG" else format, "width": configuration[stream]["size"][0]}
    if options["format"] not in NAMES:
        raise ArgumentError(
            f"{_OP}: stream {stream!r} has format {shown(format)}; configure it as 'YUV420' or 'RGB888'"
        )
    # USB cameras may state no colour space, and theirs is then limited BT.601.
    space = _colour_space(picam2, streams.index(stream))
    encoding, levels = ("Rec601", "Limited") if space is None else (_name(space.ycbcrEncoding), _name(space.range))
    return options | {"matrix": _MATRICES.get(encoding, encoding), "full_range": levels == "Full"} | dict(given)


def _colour_space(picam2: Any, index: int) -> Any:
    """Picamera2 reports the standard space with the same primaries, which for most USB cameras has another matrix.

    The true one is in `libcamera_config`, which its manual does not promise.
    """
    if granted := getattr(picam2, "libcamera_config", None):
        return granted.at(index).color_space
    return picam2.camera_configuration().get("colour_space")


def _name(member: Any) -> str:
    return str(getattr(member, "name", member)).rpartition(".")[2]

"""How a picture's display matrix turns and mirrors it. PyAV's own `rotation` takes a mirror for a half turn."""

from __future__ import annotations

import math
import struct
from fractions import Fraction
from typing import Any

import av.filter
from av.sidedata.sidedata import SideDataContainer

# By FFmpeg's numbers: an ICC profile, whose name PyAV frees twice, and the kinds that are newer than its list.
_UNSAFE_SIDE_DATA = (15, *range(28, 32))
_CODECS_THAT_NAME_PROFILES = ("png", "apng")


def orientation(picture: Any, codec: str) -> tuple[int, bool]:
    """The degrees clockwise that make it upright, and whether its rows are reversed first."""
    try:
        matrix = _display_matrix(_made_safe(picture) if codec in _CODECS_THAT_NAME_PROFILES else picture)
    except ValueError:  # before 18.1.1, at a kind that PyAV has no name for
        matrix = _display_matrix(_made_safe(picture))
    if matrix is None:
        return 0, False
    a, b, _, c, d = struct.unpack_from("5i", matrix)  # a step right is shown as (a, b), and one down as (c, d)
    return round(math.atan2(b, a) / (math.pi / 2)) * 90 % 360, a * d < b * c


def _display_matrix(picture: Any) -> bytes | None:
    """`picture.side_data` would make a cycle, which holds the picture until it is collected."""
    matrix = SideDataContainer(picture).get("DISPLAYMATRIX")  # type: ignore[call-arg]
    return None if matrix is None else bytes(matrix)


def _made_safe(picture: Any) -> Any:
    graph = av.filter.Graph()
    source = graph.add_buffer(width=picture.width, height=picture.height, format=picture.format, time_base=Fraction(1))
    deletions = [graph.add("sidedata", f"mode=delete:type={kind}") for kind in _UNSAFE_SIDE_DATA]
    graph.link_nodes(source, *deletions, graph.add("buffersink")).configure()
    graph.push(picture)
    return graph.pull()

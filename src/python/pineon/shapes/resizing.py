"""Resizing, and what becomes of a region of real data."""

from __future__ import annotations

from pineon.errors import ArgumentError, ShapeError
from pineon.records import NamedTuple
from pineon.shapes.arguments import (
    Images,
    Pair,
    PairLike,
    Shape,
    ShapeLike,
    ceil_div,
    images,
    integer,
    items_of,
    layout_of,
    option,
    pair,
    shape,
    shown,
)

MODES = ("nearest", "bilinear", "bicubic", "area")
COORDINATES = ("half_pixel", "asymmetric", "align_corners")
BORDERS = ("replicate", "constant", "undefined")


class Region(NamedTuple):
    """A rectangle of pixels."""

    top: int
    left: int
    height: int
    width: int


def region_of(op: str, name: str, value: object, size: Pair) -> Region:
    """Any four integers that lie inside an image of `size`; None is all of it."""
    if value is None:
        return Region(0, 0, *size)
    items = items_of(value)
    if items is None or len(items) != 4:
        raise ShapeError(f"{op}: {name} must be (top, left, height, width), not {shown(value)}")
    region = Region(*[integer(op, f"{name}.{field}", n, 0) for field, n in zip(Region._fields, items, strict=True)])
    if region.top + region.height > size[0] or region.left + region.width > size[1]:
        raise ShapeError(f"{op}: {name} {region} reaches outside the image of height {size[0]} and width {size[1]}")
    return region


def resize_options(op: str, mode: object, coordinates: object, border: object) -> tuple[str, str, str]:
    """The three options in their canonical spelling."""
    method, grid = option(op, "mode", mode, MODES), option(op, "coordinates", coordinates, COORDINATES)
    if method == "area" and grid != "half_pixel":
        raise ArgumentError(f"{op}: mode 'area' takes only coordinates='half_pixel', not {grid!r}")
    return method, grid, option(op, "border", border, BORDERS)


def resize_source(op: str, x: object, layout: object) -> Images:
    """As `images`, but under NHWC `(H, W)` and `(H, W, C)` are one image."""
    sizes = shape(op, "x", x)
    if layout_of(op, layout) == "NHWC" and len(sizes) != 4:
        if len(sizes) not in (2, 3) or 0 in sizes:
            raise ShapeError(f"{op}: x must be a non-empty (H, W), (H, W, C) or (N, H, W, C), not shape {sizes}")
        sizes = (1, *sizes, 1)[:4]
    return images(op, sizes, layout)


def resize(x: ShapeLike, size: PairLike, *, layout: str = "NHWC") -> Shape:
    """The shape of `pineon.resize`'s result, which has the rank of `x`."""
    op = "resize"
    sizes = shape(op, "x", x)
    result = resize_source(op, sizes, layout).resized(pair(op, "size", size)).shape
    return result if len(sizes) == 4 else result[1 : 1 + len(sizes)]


def _sampling(n: int, m: int, coordinates: str) -> tuple[int, int, int]:
    """Output `i` samples at `(step * i + start) / unit`. The unit is even, so that half a pixel is an integer."""
    if coordinates == "align_corners":
        return (2 * (n - 1), 0, 2 * (m - 1)) if m > 1 else (0, 0, 2)
    return 2 * n, n - m if coordinates == "half_pixel" else 0, 2 * m


def _computed_within(n: int, m: int, begin: int, end: int, mode: str, coordinates: str) -> Pair:
    """The outputs whose taps all lie in `[begin, end)`."""
    if mode == "area":
        return ceil_div(begin * m, n), end * m // n
    step, start, unit = _sampling(n, m, coordinates)
    # Those outputs sample in [low, high), counted in units.
    if mode == "nearest":
        rounding = 0 if coordinates == "asymmetric" else unit // 2
        low, high = begin * unit - rounding, end * unit - rounding
    elif mode == "bilinear":
        low, high = begin * unit, (end - 1) * unit + 1
    else:
        low, high = (begin + 1) * unit, (end - 2) * unit
    if step == 0:
        return (0, m) if low <= start < high else (0, 0)
    return max(0, ceil_div(low - start, step)), min(m, ceil_div(high - start, step))


def resize_valid_region(
    input_size: PairLike,
    output_size: PairLike,
    *,
    region: ShapeLike | None = None,
    mode: str = "bilinear",
    coordinates: str = "half_pixel",
    border: str = "replicate",
) -> Region:
    """Follows a region of real data, by default the whole input, through a resize.

    With `border="undefined"` these are the outputs computed from the region alone; otherwise, those where it appears.
    """
    op = "resize_valid_region"
    source, target = pair(op, "input_size", input_size), pair(op, "output_size", output_size)
    mode, coordinates, border = resize_options(op, mode, coordinates, border)
    real = region_of(op, "region", region, source)
    spans = []
    for n, m, begin, length in zip(source, target, real[:2], real[2:], strict=True):
        if border == "undefined":
            first, stop = _computed_within(n, m, begin, begin + length, mode, coordinates)
        else:
            first, stop = begin * m // n, ceil_div((begin + length) * m, n)
        if length == 0 or stop <= first:
            return Region(0, 0, 0, 0)
        spans.append((first, stop - first))
    (top, height), (left, width) = spans
    return Region(top, left, height, width)

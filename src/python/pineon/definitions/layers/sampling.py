"""Operators that interpolate an image at positions given by another tensor."""

from __future__ import annotations

from pineon.definitions._arguments import check_indices
from pineon.definitions._windows import channels_last, converted, in_layout, spatial_rank
from pineon.definitions.builder import Builder, Tensor, TensorType, define
from pineon.errors import ShapeError, UnsupportedError
from pineon.native import sampling as native
from pineon.native.base import Operator
from pineon.native.types import FLOAT32
from pineon.shapes.arguments import LAYOUTS, integer

_MOST_SAMPLES = 1024  # along each side of a bin


def _in_float32(b: Builder, name: str, x: Tensor) -> Tensor:
    if x.dtype.kind != "f" or x.dtype.itemsize > 4:
        raise UnsupportedError(f"dtype {x.dtype} is not supported for {name}, only float32 and float16")
    return converted(b, x, FLOAT32)


def _pixels(b: Builder, x: Tensor, layout: str, y: tuple[int, ...]) -> tuple[Tensor, TensorType]:
    """`x` as the kernels take it, and the type of a result that has its channels after the sizes `y`."""
    pixels = channels_last(b, _in_float32(b, "the input", x), layout)
    result = TensorType((*y, pixels.shape[-1]), FLOAT32)
    if result.size and not x.size:
        raise ShapeError(f"there is nothing to sample in shape {x.shape}")
    return pixels, result


@define(
    "GridSample",
    choices={
        "mode": ("nearest", "linear", "cubic"),
        "padding_mode": ("zeros", "border", "reflection"),
        "layout": LAYOUTS,
    },
)
def grid_sample(
    b: Builder,
    x: Tensor,
    grid: Tensor,
    *,
    align_corners: int = 0,
    mode: str = "linear",
    padding_mode: str = "zeros",
    layout: str = "NCHW",
) -> Tensor:
    rank = spatial_rank(x)
    if grid.rank != x.rank or grid.shape[0] != x.shape[0] or grid.shape[-1] != rank:
        raise ShapeError(f"a grid of shape {grid.shape} does not hold points for images of shape {x.shape}")
    pixels, y = _pixels(b, x, layout, grid.shape[:-1])
    if rank > 3 or max(pixels.shape[1:-1]) > native.LONGEST_GRID_AXIS:
        raise UnsupportedError(f"shape {x.shape} has over 3 spatial axes, or one over {native.LONGEST_GRID_AXIS} long")
    points, aligned = _in_float32(b, "the grid", grid), bool(align_corners)
    border = {"zeros": "constant", "border": "edge", "reflection": "reflect" if aligned else "symmetric"}[padding_mode]

    def make() -> Operator:
        return native.grid_sample(pixels.type, points.type, y, mode=mode, border=border, align_corners=aligned)

    return converted(b, in_layout(b, b.emit(make, [pixels, points], y), layout), x.dtype)


@define(
    "RoiAlign", choices={"mode": ("avg", "max"), "coordinate_transformation_mode": ("half_pixel", "output_half_pixel")}
)
def roi_align(
    b: Builder,
    x: Tensor,
    rois: Tensor,
    batch_indices: Tensor,
    *,
    coordinate_transformation_mode: str = "half_pixel",
    mode: str = "avg",
    output_height: int = 1,
    output_width: int = 1,
    sampling_ratio: int = 0,
    spatial_scale: float = 1.0,
) -> Tensor:
    check_indices("batch_indices", batch_indices)
    if x.rank != 4 or batch_indices.rank != 1 or rois.shape != (batch_indices.size, 4):
        raise ShapeError(
            f"the inputs must be (N, C, H, W), (R, 4) and (R,), not {x.shape}, {rois.shape} and {batch_indices.shape}"
        )
    if integer(b.op, "sampling_ratio", sampling_ratio, 0) > _MOST_SAMPLES:
        raise UnsupportedError(f"sampling_ratio {sampling_ratio} is above {_MOST_SAMPLES}")
    size = integer(b.op, "output_height", output_height), integer(b.op, "output_width", output_width)
    pixels, y = _pixels(b, x, "NCHW", (batch_indices.size, *size))
    inputs = [pixels, _in_float32(b, "rois", rois), batch_indices]
    half_pixel = coordinate_transformation_mode == "half_pixel"

    def make() -> Operator:
        types = [tensor.type for tensor in inputs]
        return native.roi_align(
            types, y, mode=mode, scale=spatial_scale, sampling_ratio=sampling_ratio, half_pixel=half_pixel
        )

    return converted(b, in_layout(b, b.emit(make, inputs, y), "NCHW"), x.dtype)

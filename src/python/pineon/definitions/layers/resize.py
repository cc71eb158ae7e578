"""Resize, along any axes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from pineon import _native
from pineon.definitions._arguments import replaced
from pineon.definitions.builder import Builder, Tensor, TensorType, define
from pineon.errors import ArgumentError, DTypeError, ShapeError
from pineon.native import resize as native
from pineon.native.base import Operator
from pineon.native.types import FLOAT32
from pineon.records import NamedTuple
from pineon.shapes.arguments import ceil_div
from pineon.shapes.dims import maximum
from pineon.shapes.reals import Real, real, single

_CROP = "tf_crop_and_resize"
_LONGEST_AXIS = 2**31 - 1  # tap tables are int32
_CHOICES = {
    "mode": ("nearest", "linear", "cubic"),
    "coordinate_transformation_mode": (
        "half_pixel",
        "half_pixel_symmetric",
        "pytorch_half_pixel",
        "align_corners",
        "asymmetric",
        "tf_half_pixel_for_nn",
        _CROP,
    ),
    "nearest_mode": ("round_prefer_floor", "round_prefer_ceil", "floor", "ceil"),
    "keep_aspect_ratio_policy": ("stretch", "not_larger", "not_smaller"),
}


class _Axis(NamedTuple):
    inputs: int
    outputs: int
    scale: float | None = None  # None where it is exactly outputs / inputs
    roi: tuple[float, float] = (0, 1)

    def changes(self) -> bool:
        return self.scale not in (None, 1) or self.roi != (0, 1) or self.inputs != self.outputs

    def options(self, name: str) -> dict[str, Any]:
        return {f"{name}_scale": self.scale, f"{name}_roi": self.roi}


class _Method(NamedTuple):
    mode: str
    coordinates: str
    rounding: str
    cubic_a: float
    antialias: bool
    exclude_outside: bool

    def repeats(self, axis: _Axis) -> bool:
        """Whether each input is simply repeated."""
        plain = self.coordinates == "asymmetric" and self.rounding == "floor"
        plain |= self.coordinates in ("half_pixel", "pytorch_half_pixel") and self.rounding.startswith("round")
        inputs, outputs, scale, _ = axis
        return self.mode == "nearest" and plain and not outputs % inputs and scale in (None, outputs // inputs)

    def widening(self, axis: _Axis) -> int:
        """Of the filter, at most."""
        if not self.antialias:
            return 1
        widest: int = maximum(math.ceil(1 / axis.scale) if axis.scale else ceil_div(axis.inputs, axis.outputs), 1)
        return widest

    def operator(self, x: TensorType, y: TensorType, rows: _Axis, columns: _Axis) -> Operator:
        if self.repeats(rows) and self.repeats(columns):
            return native.repeat_pixels(x, y)
        return native.resize(x, y, **self._asdict(), **rows.options("rows"), **columns.options("columns"))


def _numbers(b: Builder, name: str, given: Tensor | None, count: int) -> list[float]:
    """The values of an input, or none where it is absent or empty."""
    if given is None or given.size == 0:
        return []
    if given.size != count:
        raise ShapeError(f"{name} must hold {count} values, not {given.size}")
    if given.dtype.kind not in ("iu" if name == "sizes" else "fiu"):
        raise DTypeError(f"{name} cannot be {given.dtype}")
    values: list[Any] = (
        b.ints(given) if name == "sizes" else b.reals(given) if name == "scales" else b.value(given).ravel().tolist()
    )
    if not all(abs(value) <= _LONGEST_AXIS and (name == "roi" or value >= 0) for value in values):
        raise ArgumentError(f"{name} is out of range: {values}")
    return values


def _times(size: int, scale: float) -> int:
    """In float32, as ONNX Runtime has it. That is exact for the usual scales, and the size stays a polynomial."""
    if isinstance(scale, Real):
        return _times_in_floats(size, scale)
    numerator, denominator = float(np.float32(scale)).as_integer_ratio()
    if numerator <= 1024 and size * numerator < 2**24:
        return size * numerator // denominator
    divisor = round(1 / scale)
    # A reciprocal that float32 has rounded up cannot reach the next whole number either.
    if 0 <= numerator * divisor - denominator <= denominator >> 24 and size < 2**22:
        return size // divisor
    return _times_in_floats(size, scale)


def _times_in_floats(size: int, scale: float) -> int:
    product: int = math.trunc(single(single(size) * single(scale)))
    return product


def _scaled(sizes: list[int], scales: list[float], wanted: list[Any], policy: str) -> list[_Axis]:
    if bool(scales) == bool(wanted):
        raise ArgumentError("exactly one of scales and sizes must be given")
    if scales:
        if min(scales) <= 0:
            raise ArgumentError(f"scales must be positive, not {scales}")
        return [_Axis(n, _times(n, s), s) for n, s in zip(sizes, scales, strict=True)]
    if policy == "stretch" or 0 in sizes:
        return [_Axis(n, m) for n, m in zip(sizes, wanted, strict=True)]
    scale = (min if policy == "not_larger" else max)(real(m) / real(n) for n, m in zip(sizes, wanted, strict=True))
    return [_Axis(n, math.trunc(scale * real(n) + 0.5), scale) for n in sizes]


def _repeated(b: Builder, x: Tensor, axes: list[_Axis], method: _Method) -> Tensor | None:
    """A signal whose every sample is simply repeated needs no table, which would be longer than the result."""
    changing = [n for n, axis in enumerate(axes) if axis.changes()]
    if x.rank > 3 or len(changing) != 1 or not method.repeats(axes[changing[0]]):
        return None
    n, (inputs, outputs, *_) = changing[0], axes[changing[0]]
    spread = b.reshape(x, replaced(x.shape, n, inputs, 1))
    y = b.apply("Expand", spread, b.sizes(replaced(x.shape, n, inputs, outputs // inputs)))
    return b.reshape(y, replaced(x.shape, n, outputs))


def _resample(b: Builder, x: Tensor, first: int, rows: _Axis, columns: _Axis, method: _Method) -> Tensor:
    """Resizes axes `first` and `first + 1`."""
    before, after = x.shape[:first], x.shape[first + 2 :]
    images = b.reshape(x, (math.prod(before), rows.inputs, columns.inputs, math.prod(after)))
    y = TensorType((images.shape[0], rows.outputs, columns.outputs, images.shape[3]), x.dtype)
    result = b.emit(lambda: method.operator(images.type, y, rows, columns), [images], y)
    return b.reshape(result, (*before, rows.outputs, columns.outputs, *after))


def _resample_all(b: Builder, x: Tensor, axes: list[_Axis], method: _Method) -> Tensor:
    """Two neighbouring axes at a time, starting from the height and width of an NHWC image."""
    shape = tuple(axis.outputs for axis in axes)
    if x.rank == 1:
        x, axes = b.reshape(x, (1, *x.shape)), [_Axis(1, 1), *axes]
    while changing := [n for n, axis in enumerate(axes) if axis.changes()]:
        first = 1 if x.rank == 4 and changing == [2] else min(changing[0], x.rank - 2)
        x = _resample(b, x, first, axes[first], axes[first + 1], method)
        axes = [_Axis(size, size) if n <= first + 1 else axes[n] for n, size in enumerate(x.shape)]
    return b.reshape(x, shape)


def _extrapolate(b: Builder, y: Tensor, axes: list[_Axis], value: float) -> Tensor:
    if y.dtype.kind in "iu":
        value = min(max(0 if math.isnan(value) else value, np.iinfo(y.dtype).min), np.iinfo(y.dtype).max)
    with np.errstate(over="ignore"):
        fill = b.constant(np.array(value).astype(y.dtype))
    for n, axis in enumerate(axes):
        if axis.changes():
            last, count, (start, end) = int(axis.inputs) - 1, int(axis.outputs), axis.roi
            spread = np.arange(count) * (end - start) * last / (count - 1) if count > 1 else [(end - start) * last / 2]
            at = np.add(spread, start * last)
            outside = (at < 0) | (at > last)
            if outside.any():
                y = b.apply("Where", b.constant(outside.reshape(-1, *[1] * (y.rank - n - 1))), fill, y)
    return y


def _is_filtered_natively(dtype: np.dtype[np.generic]) -> bool:
    return dtype in (FLOAT32, np.uint8, np.int8) or (dtype == np.float16 and _native.cpu()[0] == "neon-v8.2")


@define("Resize", choices=_CHOICES, half=(0,))
def resize(
    b: Builder,
    x: Tensor,
    roi: Tensor | None = None,
    scales: Tensor | None = None,
    sizes: Tensor | None = None,
    *,
    mode: str = "nearest",
    coordinate_transformation_mode: str = "half_pixel",
    nearest_mode: str = "round_prefer_floor",
    keep_aspect_ratio_policy: str = "stretch",
    cubic_coeff_a: float = -0.75,
    exclude_outside: int = 0,
    extrapolation_value: float = 0.0,
    antialias: int = 0,
    axes: Sequence[int] | None = None,
) -> Tensor:
    named = list(range(x.rank)) if axes is None else [axis + x.rank * (axis < 0) for axis in axes]
    if not named or len(set(named)) != len(named) or min(named) < 0 or max(named) >= x.rank:
        raise ShapeError(f"axes {named} are not distinct axes of shape {x.shape}")
    if not -4 <= cubic_coeff_a <= 4:
        raise ArgumentError(f"cubic_coeff_a must be between -4 and 4, not {cubic_coeff_a}")
    count, coordinates = len(named), coordinate_transformation_mode
    method = _Method(mode, coordinates, nearest_mode, cubic_coeff_a, bool(antialias), bool(exclude_outside))
    factors, wanted = _numbers(b, "scales", scales, count), _numbers(b, "sizes", sizes, count)
    scaled = _scaled([x.shape[n] for n in named], factors, wanted, keep_aspect_ratio_policy)
    window = _numbers(b, "roi", roi, 2 * count) if coordinates == _CROP else []
    every = [_Axis(size, size) for size in x.shape]
    for place, (n, axis) in enumerate(zip(named, scaled, strict=True)):
        every[n] = axis._replace(roi=(window[place], window[count + place])) if window else axis

    result = TensorType(tuple(axis.outputs for axis in every), x.dtype)
    b.reserve(result)
    if result.size == 0:
        return b.constant(np.empty(*result))
    if x.size == 0 or any(size > _LONGEST_AXIS for size in x.shape + result.shape):
        raise ShapeError(f"cannot resize shape {x.shape} to {result.shape}")
    if repeated := _repeated(b, x, every, method):
        return repeated
    for axis in filter(_Axis.changes, every):  # its table of taps, while it is worked out
        b.reserve(TensorType((axis.outputs, (10 if mode == "nearest" else 32) * method.widening(axis)), FLOAT32))

    if mode == "nearest" or _is_filtered_natively(x.dtype):
        y = _resample_all(b, x, every, method)
    else:
        y = _resample_all(b, b.apply("Cast", x, to=FLOAT32), every, method)
        y = b.apply("Cast", y if x.dtype.kind == "f" else b.apply("Round", y), to=x.dtype)
    return _extrapolate(b, y, every, extrapolation_value) if window else y

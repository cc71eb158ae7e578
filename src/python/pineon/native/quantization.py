"""Affine quantisation: an integer `q` stands for `(q - zero_point) * scale`."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, Any

import numpy as np

from pineon.errors import ArgumentError, ShapeError
from pineon.native.types import Array, TensorType
from pineon.shapes.arguments import shown

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, DTypeLike

_FLOAT32_RANGE = 2.0**-149, 3.4028234663852886e38


def _numbers(name: str, value: object, kinds: str, what: str) -> Array:
    try:
        array = np.array(value)
    except (TypeError, ValueError):
        array = np.array(None)
    if array.dtype.kind not in kinds or array.ndim > 1 or array.size == 0:
        raise ArgumentError(f"Quantization: {name} must be {what} or a sequence of them, not {shown(value)}")
    return array


def _frozen(array: Array, dtype: DTypeLike, size: int) -> Array:
    result = np.empty(size, dtype)
    result[:] = array
    result.flags.writeable = False
    return result


class Quantization:
    """A scale and a zero point for a whole tensor, or with `axis`, for each index along that axis.

    `scale` and `zero_point` are a float and an int without an axis, and read-only arrays with one.
    """

    __slots__ = ("_axis", "_scale", "_zero_point")

    def __init__(self, scale: ArrayLike, zero_point: ArrayLike = 0, axis: int | None = None) -> None:
        scales = _numbers("scale", scale, "fiu", "a number").astype(np.float64)
        zeros = _numbers("zero_point", zero_point, "iu", "an integer")
        usable = (scales >= _FLOAT32_RANGE[0]) & (scales <= _FLOAT32_RANGE[1])
        if not usable.all():
            raise ArgumentError(f"Quantization: scale must be positive and finite in float32, not {scales[~usable][0]}")
        if int(zeros.min()) < -(2**31) or int(zeros.max()) >= 2**31:
            raise ArgumentError(f"Quantization: zero_point {shown(zero_point)} does not fit in 32 bits")
        size = max(scales.size, zeros.size)
        if not {scales.size, zeros.size} <= {1, size}:
            raise ShapeError(f"Quantization: there are {scales.size} scales but {zeros.size} zero points")
        if axis is None:
            if size > 1:
                raise ArgumentError(f"Quantization: {size} scales or zero points need an axis")
            self._axis: int | None = None
            self._scale: Any = float(scales.item())
            self._zero_point: Any = int(zeros.item())
            return
        if isinstance(axis, bool) or not isinstance(axis, int | np.integer):
            raise ArgumentError(f"Quantization: axis must be None or an integer, not {shown(axis)}")
        self._axis = operator.index(axis)
        self._scale, self._zero_point = _frozen(scales, np.float32, size), _frozen(zeros, np.int32, size)

    @property
    def scale(self) -> Any:
        return self._scale

    @property
    def zero_point(self) -> Any:
        return self._zero_point

    @property
    def axis(self) -> int | None:
        return self._axis

    def _fields(self) -> tuple[Any, Any, int | None]:
        if self._axis is None:
            return self._scale, self._zero_point, None
        return tuple(self._scale.tolist()), tuple(self._zero_point.tolist()), self._axis

    def _key(self) -> tuple[bytes, Any, int | None]:
        """Scales are used as float32, so those that round alike are equal."""
        return np.asarray(self._scale, np.float32).tobytes(), *self._fields()[1:]

    def __eq__(self, other: object) -> bool:
        return self._key() == other._key() if isinstance(other, Quantization) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._key())

    def __reduce__(self) -> tuple[Any, ...]:
        return Quantization, self._fields()

    def __repr__(self) -> str:
        scale, zero_point, axis = self._fields()
        return f"Quantization(scale={scale}, zero_point={zero_point}" + (")" if axis is None else f", axis={axis})")


def parameters(op: str, name: str, q: object, tensor: TensorType) -> tuple[Array, Array]:
    """The float32 scales and the zero points of `q`, checked against an integer tensor and broadcasting over it."""
    if not isinstance(q, Quantization):
        raise ArgumentError(f"{op}: {name} must be a pineon.Quantization, not {shown(q)}")
    scales, zeros, limits = np.asarray(q.scale, np.float32), np.asarray(q.zero_point), np.iinfo(tensor.dtype)
    outside = zeros[(zeros < limits.min) | (zeros > limits.max)]
    if outside.size:
        raise ArgumentError(
            f"{op}: zero point {outside[0]} of {name} is outside {tensor.dtype}'s {limits.min}..{limits.max}"
        )
    shape: tuple[int, ...] = ()
    if q.axis is not None:
        rank = len(tensor.shape)
        if not -rank <= q.axis < rank:
            raise ShapeError(f"{op}: axis {q.axis} of {name} is out of range for shape {tensor.shape}")
        if scales.size not in (1, tensor.shape[q.axis]):
            raise ShapeError(
                f"{op}: {name} has {scales.size} scales, but axis {q.axis} of shape {tensor.shape} "
                f"has size {tensor.shape[q.axis]}"
            )
        if scales.size > 1:
            shape = (scales.size,) + (1,) * (rank - 1 - q.axis % rank)
    return scales.reshape(shape), zeros.astype(tensor.dtype).reshape(shape)

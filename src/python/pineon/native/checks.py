"""The checks on arrays, `out=` and `threads=` that all operators share. `op` names the operator in each error."""

from __future__ import annotations

import math
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from pineon.errors import ArgumentError, DTypeError, ShapeError
from pineon.native.types import Array, TensorType
from pineon.shapes.arguments import shown

if TYPE_CHECKING:
    from pineon.shapes.windows import Window

# Strides, paddings and the like stay below this, so that native sums and products of them cannot wrap.
MAX_EXTENT = 2**30
MAX_BYTES = min(sys.maxsize // 2, 2**48)


def as_array(op: str, name: str, value: object, dtypes: Sequence[np.dtype[Any]] | None = None) -> Array:
    """`value` as an array of one of `dtypes`, without copying an array. Values are never converted silently."""
    if type(value) is np.ndarray:
        array = value
    else:
        try:
            array = np.asarray(value)
        except (TypeError, ValueError, RuntimeError) as error:
            raise DTypeError(f"{op}: {name} must be an array; convert it with numpy.asarray ({error})") from None
    if dtypes is not None and array.dtype not in dtypes:
        if isinstance(value, np.ndarray):
            found, fix = str(array.dtype), f"{name}.astype(numpy.{dtypes[0]})"
        else:
            found, fix = f"a {type(value).__name__} of {array.dtype}", f"numpy.asarray({name}, numpy.{dtypes[0]})"
        raise DTypeError(f"{op}: {name} must be {' or '.join(map(str, dtypes))}, not {found}; convert it with {fix}")
    return array


def dense(array: Array) -> Array:
    """The array itself where native code can read it, and otherwise a C-contiguous, aligned copy."""
    flags = array.flags
    return array if flags.c_contiguous and flags.aligned else np.array(array, order="C")


def check_extents(op: str, **options: Iterable[int]) -> None:
    for name, numbers in options.items():
        if too_large := [number for number in numbers if number > MAX_EXTENT]:
            raise ShapeError(f"{op}: {name} {shown(max(too_large))} is too large; the limit is {MAX_EXTENT}")


def check_window(op: str, window: Window) -> Window:
    padding = window.before + window.after
    check_extents(op, stride=window.stride, dilation=window.dilation, kernel=window.spans(), padding=padding)
    return window


def check_size(op: str, name: str, tensor: TensorType) -> TensorType:
    """Refuses a tensor that no address space could hold, even if an empty axis hides that."""
    if math.prod([size or 1 for size in tensor.shape]) * tensor.dtype.itemsize > MAX_BYTES:
        raise ShapeError(f"{op}: {name} would have shape {shown(tensor.shape)}, which is too large to address")
    return tensor


def _overlap(a: Array, b: Array) -> bool:
    try:
        return bool(np.shares_memory(a, b, max_work=100_000))  # type: ignore[arg-type, unused-ignore]
    except (RuntimeError, OverflowError):  # too hard to decide, and their bounds do overlap
        return True


def check_apart(op: str, out: Array, inputs: Iterable[Array]) -> None:
    for array in inputs:
        if _overlap(out, array):
            raise ArgumentError(f"{op}: out overlaps an input")


def check_out(op: str, out: object, result: TensorType, inputs: Iterable[Array]) -> Array:
    """`out`, if it can take `result`. It may be unaligned. Pass the inputs as they were given, not their copies."""
    if not isinstance(out, np.ndarray):
        raise ArgumentError(f"{op}: out must be a NumPy array, not a {type(out).__name__}")
    if out.dtype != result.dtype:
        raise DTypeError(
            f"{op}: out must be {result.dtype}, not {out.dtype}; "
            f"make it with numpy.empty({result.shape}, '{result.dtype}')"
        )
    if out.shape != result.shape:
        raise ShapeError(f"{op}: out must have shape {result.shape}, not {out.shape}")
    flags = out.flags
    if not flags.c_contiguous:
        raise ArgumentError(f"{op}: out must be C-contiguous, but its strides are {out.strides}")
    if not flags.writeable:
        raise ArgumentError(f"{op}: out is read-only")
    check_apart(op, out, inputs)
    return out

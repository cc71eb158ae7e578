"""`Weight`: a large constant, which goes through the readers and the passes as an array would, unread.

It is some bytes of a file and the steps that lead from them. That names it, so every variant of a model finds the same
packed weights, and it says how to get the file's bytes back from those. Whatever is no step reads the weight.
"""

from __future__ import annotations

import math
import operator
from _blake2 import blake2b  # `hashlib` would load OpenSSL too
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, Protocol, TypeVar, cast

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from pineon.records import NamedTuple
from pineon.shapes.dims import value_of
from pineon.weights.steps import Array, Step, applied, converted

LARGE = 1 << 14  # bytes. A smaller constant is a plain array, and is known by its contents.
_MOST_STEPS = 12
_LEAST_DIGESTED = 1 << 11  # bytes
_COMPARED_AT_ONCE = 1 << 15
_NOTHING = np.dtype([])  # arrays of it have shapes and no bytes
_FLOAT16, _FLOAT32 = np.dtype(np.float16), np.dtype(np.float32)
_OWN_NAMES = int, str, bool, type(None)
_T = TypeVar("_T")


class Source(Protocol):
    @property
    def name(self) -> Hashable: ...
    @property
    def facts(self) -> dict[Hashable, Any]: ...
    def value(self, span: tuple[int, int], steps: Sequence[Step]) -> Array: ...


class Made(NamedTuple):
    """An array that is in no file, with a name that says how it would be made again."""

    name: Hashable
    array: Array
    facts: dict[Hashable, Any]

    def value(self, span: tuple[int, int], steps: Sequence[Step]) -> Array:
        return applied(self.array, steps)


class Weight(NDArrayOperatorsMixin):
    __slots__ = ("dtype", "shape", "source", "span", "steps")

    def __init__(
        self, source: Source, span: tuple[int, int], steps: tuple[Step, ...], shape: tuple[int, ...], dtype: Any
    ) -> None:
        self.source, self.span, self.steps = source, span, steps
        self.shape = shape
        self.dtype: np.dtype[Any] = np.dtype(dtype)

    @property
    def name(self) -> Hashable:
        return self.source.name, self.span, self.steps

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def base(self) -> Any:
        return self.source.array if isinstance(self.source, Made) else self.source

    @property
    def T(self) -> Any:
        return self.transpose()

    def __len__(self) -> int:
        return self.shape[0]

    def then(self, kind: str, argument: Any, shape: tuple[int, ...], dtype: Any) -> Any:
        """With one more step. Like all that follow, it is typed as anything, since it passes for an array."""
        step = Step(kind, argument, shape, np.dtype(dtype).str)
        weight = Weight(self.source, self.span, (*self.steps, step), shape, dtype)
        return weight if len(self.steps) < _MOST_STEPS else derived(np.asarray(weight), weight)

    def reshape(self, *sizes: Any) -> Any:
        shape = np.empty(self.shape, _NOTHING).reshape(*sizes).shape
        if shape == self.shape:
            return self
        if self._last() in ("reshape", "convert"):
            return self._moved(lambda earlier: earlier.reshape(shape), self._last() == "convert")
        return self.then("reshape", None, shape, self.dtype)

    def transpose(self, *axes: Any) -> Any:
        shape = np.empty(self.shape, _NOTHING).transpose(*axes).shape
        given = axes[0] if len(axes) == 1 and not hasattr(axes[0], "__index__") else axes
        order = tuple(operator.index(axis) % self.ndim for axis in given or range(self.ndim)[::-1])
        if order == tuple(range(self.ndim)):
            return self
        if self._last() == "transpose":
            return self._moved(lambda earlier: earlier.transpose([self.steps[-1].argument[n] for n in order]), False)
        if self._last() == "convert":
            return self._moved(lambda earlier: earlier.transpose(order), True)
        return self.then("transpose", order, shape, self.dtype)

    def astype(self, dtype: Any, copy: bool = True) -> Any:
        if self.dtype == dtype:
            return self
        if self._last() == "convert" and self._earlier().dtype == dtype:
            return self._earlier()
        if {self.dtype, np.dtype(dtype)} == {_FLOAT16, _FLOAT32}:
            return self.then("convert" if self.dtype == _FLOAT16 else "narrow", None, self.shape, dtype)
        return np.asarray(self).astype(dtype)

    def view(self, dtype: Any) -> Any:
        if len(self.steps) == 1 and self._is_in_file():
            return in_file(self.source, self.span, dtype)
        if np.dtype(dtype).itemsize != self.itemsize:
            return np.asarray(self).view(dtype)
        return self if self.dtype == dtype else self.then("view", None, self.shape, dtype)

    def __mul__(self, factors: Any) -> Any:
        is_small = type(factors) is np.ndarray and factors.size < self.size
        if (
            is_small
            and factors.dtype == self.dtype == _FLOAT32
            and np.broadcast_shapes(self.shape, factors.shape) == self.shape
        ):
            return self.then("times", (factors.shape, factors.tobytes()), self.shape, _FLOAT32)
        return np.asarray(self) * factors

    def __getitem__(self, index: Any) -> Any:
        parts = index if isinstance(index, tuple) else (index,)
        if not all(part is None or part is Ellipsis or type(part) is slice for part in parts):
            return np.asarray(self)[index]
        shape = np.empty(self.shape, _NOTHING)[index].shape
        if math.prod(shape) == self.size and all(type(part) is not slice or part.step in (None, 1) for part in parts):
            return self.reshape(shape)
        stretch = self._stretch(parts, shape)
        return derived(np.asarray(self)[index], self, repr(index)) if stretch is None else stretch

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        array = self.source.value(self.span, self.steps)
        return array.astype(dtype or array.dtype, copy=bool(copy))

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        return getattr(ufunc, method)(*(np.asarray(x) if type(x) is Weight else x for x in inputs), **options)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(np.asarray(self), name)

    def __iter__(self) -> Any:
        return iter(np.asarray(self))

    def _is_in_file(self) -> bool:
        return not isinstance(self.source, Made)

    def _last(self) -> str:
        """The kind of the last step, unless it is the first, before which a file's bytes have no type."""
        return self.steps[-1].kind if len(self.steps) > 1 else ""

    def _earlier(self) -> Weight:
        *_, shape, dtype = self.steps[-2]
        return Weight(self.source, self.span, self.steps[:-1], shape, dtype)

    def _moved(self, move: Callable[[Weight], Any], converts: bool) -> Any:
        """Moves merge, and go before a conversion, so that equal weights come to have equal steps."""
        moved = move(self._earlier())
        return moved.astype(self.dtype) if converts else moved

    def _stretch(self, parts: tuple[Any, ...], shape: tuple[int, ...]) -> Any:
        """A slice that lies together in the file is a weight of its own, so the parts can be packed apart."""
        *outer, last = parts
        in_order = all(step.kind in ("view", "reshape", "convert") for step in self.steps)
        if not (in_order and self._is_in_file()) or type(last) is not slice or last.step not in (None, 1):
            return None
        if any(part != slice(None) or size != 1 for part, size in zip(outer, self.shape, strict=False)):
            return None
        (start, stop), length = self.span, self.shape[len(outer)]
        first, end, _ = last.indices(length)
        entry = (stop - start) // length
        span = start + first * entry, start + max(first, end) * entry
        part = in_file(self.source, span, self.steps[0].dtype)
        for step in self.steps[1:]:
            part = part.astype(step.dtype) if step.kind == "convert" else part.view(step.dtype)
        return part.reshape(shape) if part.nbytes >= LARGE else np.array(part).reshape(shape)


def in_file(source: Source, span: tuple[int, int], dtype: Any) -> Any:
    """Some bytes of a file, as a flat weight."""
    dtype = np.dtype(dtype)
    shape = ((span[1] - span[0]) // dtype.itemsize,)
    return Weight(source, span, (Step("view", None, shape, dtype.str),), shape, dtype)


def kept(array: Any, dtype: Any = None) -> Array:
    """`numpy.asarray` for a constant, which leaves a `Weight` unread."""
    result: Any = array if type(array) is Weight and dtype is None else np.asarray(array, dtype)
    return cast(Array, result)


def name_of(value: Any) -> Hashable:
    """Plain data that is equal only for equal values. Raises `Nameless` for a large array of unknown origin."""
    if type(value) in _OWN_NAMES:
        return cast(Hashable, value)
    if type(value) is Weight:
        return value.name
    if isinstance(value, np.ndarray):
        if value.nbytes >= LARGE and value.ndim > 1:
            raise Nameless
        data = value.tobytes()
        return value.shape, value.dtype.str, data if len(data) < _LEAST_DIGESTED else blake2b(data).digest()
    if isinstance(value, (tuple, list)):
        return tuple(map(name_of, value))
    if isinstance(value, dict):
        return name_of([*value.items()])
    if isinstance(value, np.dtype):
        return value.str
    plain = value.item() if isinstance(value, np.generic) else value_of(value)
    return plain.hex() if isinstance(plain, float) else plain  # NaN is not itself, and -0.0 is 0


class Nameless(Exception):
    pass


def derived(array: Array, *how: object) -> Array:
    """`array`, which the same `how` would give again."""
    if type(array) is not np.ndarray or array.nbytes < LARGE:
        return array
    try:
        made = Made(name_of(how), array, {})
    except Nameless:
        return array
    first = Step("reshape", None, array.shape, array.dtype.str)
    return kept(Weight(made, (0, 0), (first,), array.shape, array.dtype))


def fact(find: Callable[[Array], _T], array: Array) -> _T:
    """`find(array)`, which is small plain data. A weight remembers it, so that a later variant need not unpack."""
    weight: Any = array
    if type(weight) is not Weight:
        return find(array)
    key, facts = (find.__name__, weight.span, weight.steps), weight.source.facts
    if key not in facts:
        facts[key] = find(np.asarray(weight))
    found: _T = facts[key]
    return found


def _fits_halves(matrix: Array) -> bool:
    """A few rows at a time, so that it takes no memory and most matrices fail at once."""
    rows = matrix if matrix.flags.c_contiguous else matrix.T
    count = max(1, _COMPARED_AT_ONCE // rows.shape[1])
    parts = rows[:1, :64], *(rows[first : first + count] for first in range(0, len(rows), count))
    return all(np.array_equal(converted(converted(part, _FLOAT16), _FLOAT32), part) for part in parts)


def as_halves(matrix: Array) -> Array | None:
    """A float32 matrix that float16 holds exactly: in float16 if it came from that, and otherwise as it is."""
    weight: Any = matrix
    if type(weight) is Weight and weight.steps[-1].kind == "convert":
        return kept(weight.astype(_FLOAT16))
    return matrix if fact(_fits_halves, matrix) else None


def nibbles(pairs: Any, count: int) -> Array:
    """Flat 4-bit integers as bytes, from pairs that have the first in their low half."""
    if type(pairs) is Weight and count == 2 * pairs.size:
        return kept(pairs.then("nibbles", None, (count,), pairs.dtype))
    return applied(np.asarray(pairs), [Step("nibbles", None, (), "")])[:count]


def pairs_of(steps: Any) -> Array:
    """The flat bytes that `nibbles` made an even number of these from."""
    flat = steps.reshape(-1)
    if type(flat) is Weight and flat.steps[-1].kind == "nibbles":
        return kept(flat._earlier())
    pairs: Array = np.asarray(flat)[::2] & 15 | np.asarray(flat)[1::2] << 4
    return pairs


def from_bfloat16(bits: Any) -> Array:
    """float32, from the uint16 that are its high halves."""
    if type(bits) is Weight:
        return kept(bits.then("bfloat16", None, bits.shape, _FLOAT32))
    return applied(bits, [Step("bfloat16", None, (), "")])


def rounded(rows: Any, scales: Array) -> Array:
    """A large matrix in int8, given a column of float32 scales."""
    return kept(rows.then("round", (scales.shape, scales.tobytes()), rows.shape, np.int8))


def place_of(array: Any) -> Hashable:
    """The bytes that a weight comes from, whatever its steps. None for a plain array."""
    return (array.source.name, array.span) if type(array) is Weight else None


def bytes_made(arrays: Iterable[Any]) -> int:
    """Of those that are not a file's own bytes. A view keeps all that it is a view of."""
    sizes = {}
    for array in arrays:
        while isinstance(array.base, np.ndarray):
            array = array.base
        if type(array) is np.ndarray and array.base is None:
            sizes[id(array)] = array.nbytes
    return sum(sizes.values())

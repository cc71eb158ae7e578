"""Lets all the programs of a model share what is made from its weights, by how it was made."""

from __future__ import annotations

import weakref
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from pineon.native.base import Array, WeightCache

_SMALL = 4096  # elements; such an array, or any vector, is known by its contents


def _root(array: Array) -> Array:
    while isinstance(array.base, np.ndarray):
        array = array.base
    return array


class Weights:
    """A model that is compiled only once needs none of this, and is not `shared`."""

    def __init__(self, shared: bool = False) -> None:
        self.shared = shared
        self._lineages: dict[int, tuple[weakref.ref[Array], Hashable]] = {}
        self._caches: weakref.WeakValueDictionary[Hashable, WeightCache] = weakref.WeakValueDictionary()
        self._copies: weakref.WeakValueDictionary[Hashable, Array] = weakref.WeakValueDictionary()

    def adopt(self, arrays: Iterable[Array]) -> None:
        """For the model's own constants, which outlive every program."""
        for array in arrays if self.shared else ():
            if array.size > _SMALL:
                self._record(array, object())

    def derived(self, array: Array, *how: object) -> Array:
        """`array`, which is new, and which the same `how` would give again."""
        if self.shared and array.size > _SMALL and id(_root(array)) not in self._lineages:
            self._record(array, self._key(how))
        return array

    def cache(self, *how: object) -> WeightCache:
        """For a layer's packed weights, which `how` must decide entirely."""
        return self._caches.setdefault(self._key(how), WeightCache()) if self.shared else WeightCache()

    def held(self, array: Array) -> Array:
        """The array as a program keeps it: dense and aligned, and no view of a file that could be let go."""
        if not self.shared:
            return np.array(array, order="C")
        if array.size > _SMALL and array.flags.c_contiguous and array.flags.aligned:
            return self.interned(array)
        key = "copy", self._key(array)
        if (copy := self._copies.get(key)) is None:
            copy = self._copies[key] = self.derived(np.array(array, order="C"), key)
        return copy

    def interned(self, array: Array) -> Array:
        """The first array that was made in the same way and is still in use."""
        return self._copies.setdefault(self._key(array), array) if self.shared and array.size > _SMALL else array

    def _record(self, array: Array, lineage: Hashable) -> None:
        root, lineages = _root(array), self._lineages
        number = id(root)
        lineages.setdefault(number, (weakref.ref(root, lambda _: lineages.pop(number, None)), lineage))

    def _key(self, value: Any) -> Hashable:
        if isinstance(value, tuple | list):
            return tuple(map(self._key, value))
        if isinstance(value, dict):
            return self._key([*value.items()])
        if not isinstance(value, np.ndarray):
            return value.hex() if isinstance(value, float) else value  # NaN is not itself, and -0.0 is 0
        root = _root(value)
        if id(root) in self._lineages:
            offset = value.ctypes.data - root.ctypes.data
            return self._lineages[id(root)][1], offset, value.shape, value.strides, value.dtype
        if value.size <= _SMALL or value.ndim == 1:
            return value.shape, value.dtype, value.tobytes()
        return object()  # nothing is known of it, so it is like no other


def bytes_held(arrays: Iterable[Array]) -> int:
    """A view keeps all that it is a view of."""
    sizes = {}
    for root in map(_root, arrays):
        owner: Any = root.base.obj if isinstance(root.base, memoryview) else root.base
        sizes[id(root if owner is None else owner)] = root.nbytes if owner is None else memoryview(owner).nbytes
    return sum(sizes.values())

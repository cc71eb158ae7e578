"""The entries that all of a model's programs share, named by how they were made from the file's tensors."""

from __future__ import annotations

import collections
import contextlib
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np

from pineon._native import Entry, Operator, Packings, WeightsNeeded, give_back_free_heap
from pineon.native.base import Array, Recipe, TensorType, made, make_layer
from pineon.store.region import Form, Region
from pineon.weights.weight import LARGE, Nameless, Weight, name_of, place_of

_LEAST_CONSUMED = 1 << 21  # bytes; holding a smaller weight twice for a moment does not matter
_LEAST_REUSED = 1 << 18
_EXACT = 2  # an operator's `recall`
_GIVE_SCALES_BACK = "narrow_linear", "block_matrix"


def _region_of(array: Any) -> Region | None:
    return array.source if type(array) is Weight and type(array.source) is Region else None


def _is_rounded(weight: Any) -> bool:
    """Whether its only copy is a packing that does not give it back exactly."""
    hole = region.holes.get(weight.span) if (region := _region_of(weight)) else None
    return hole is not None and not hole.form.is_exact


class Store:
    """Use it on one thread at a time."""

    def __init__(self, packings: Mapping[Hashable, Packings] | None = None) -> None:
        self.packings = dict(packings or {})
        self.reuses = False  # whether any packing of a large layer will do, rather than the quickest for its size
        self._shared: set[Hashable] = set()
        self._waiting: list[tuple[Region, Weight, Form]] = []
        self._regions: set[Region] = set()

    def expect(self, readings: Iterable[Array]) -> None:
        """Takes a graph's constants, once for each node that reads them."""
        counts = collections.Counter(map(place_of, readings))
        self._shared.update(place for place, count in counts.items() if count > 1)

    def layer(self, recipe: Recipe, arrays: Mapping[str, Array | None], layout: object) -> Operator:
        """As `make_layer`. The arrays and `layout` must decide the packed bytes, but for what their format says."""
        try:
            packings = self.packings.setdefault(name_of((arrays, layout)), Packings())
        except Nameless:
            packings = Packings()
        weights: Any = arrays["weights"]
        is_large = weights.nbytes >= _LEAST_REUSED
        if is_large and (self.reuses or _is_rounded(weights)) and (reused := _reused(recipe, weights, packings)):
            return reused
        count, traced = len(packings.entries), recipe.traced(weights)
        # Only a matrix is packed bit by bit, and in float16 it would be rounded.
        if weights.ndim == 2 and recipe.outputs[0].dtype == np.float32:
            packings.may_consume = self._offer(weights, packings, traced)
        operator = make_layer(recipe, arrays, packings)
        # Another size may do without Winograd's method, and a small layer keeps the very bits for that.
        is_kept = not is_large and "winograd" in operator.packed.format and recipe.attributes["typical_sizes"]
        if len(packings.entries) > count and (recall := operator.recall) and not is_kept:
            for name in ("weights", "scales") if recipe.name in _GIVE_SCALES_BACK else ("weights",):
                self._replace(arrays[name], Form(operator.packed, recall == _EXACT, name, traced, operator))
        return operator

    def constant(self, array: Array) -> Array | Entry:
        """For a program to hold. A large one is an entry."""
        weight: Any = array
        if array.nbytes < LARGE:
            return np.asarray(array)
        if type(weight) is not Weight:
            return Entry(array)
        flat = weight.reshape(-1)
        packings = self.packings.setdefault(name_of(flat), Packings())
        if not packings.entries:
            packings.may_consume = self._offer(flat, packings, None)
            _hold(flat, packings)
            self._replace(flat, Form(packings.entries[0]))
        return packings.entries[0]

    def keep_only(self, array: Array) -> None:
        """For a weight that is smaller than the bytes that it comes from, which are let go before it is packed."""
        weight: Any = array
        if (region := _region_of(array)) and weight.span not in region.holes and region.origin:
            self._shared.discard(place_of(array))
            self.constant(array)

    def entries(self) -> list[Entry]:
        return [entry for packings in self.packings.values() for entry in packings.entries]

    def packed_rows(self, table: Array) -> Operator | None:
        """The layer whose packed weights are this table's only copy."""
        weight: Any = table
        hole = region.holes.get(weight.span) if (region := _region_of(table)) else None
        if hole is None or hole.steps != weight.steps or weight.ndim != 2:
            return None
        entry, is_exact, array, recipe, *_ = hole.form
        return made(recipe.given(packed=entry)) if is_exact and recipe and array == "weights" else None

    def tidy(self) -> None:
        """When no compiling is left to do for now."""
        while self._waiting:
            region, weight, form = self._waiting.pop()
            region.replace(weight, form)
        for region in self._regions:
            region.release()
        self.packings = {name: packings for name, packings in self.packings.items() if packings.is_used}
        give_back_free_heap()

    def _offer(self, weight: Any, packings: Packings, recipe: Recipe | None) -> bool:
        region = _region_of(weight)
        return region is not None and weight.nbytes >= _LEAST_CONSUMED and region.offer(weight, packings, recipe)

    def _replace(self, weight: Any, form: Form) -> None:
        if (region := _region_of(weight)) is None:
            return
        self._regions.add(region)
        # Another reader may be about to need the very bits.
        is_wanted = place_of(weight) in self._shared and weight.span not in region.holes
        if is_wanted and not region.gives_back_exactly(weight, form):
            self._waiting.append((region, weight, form))
        else:
            region.replace(weight, form)


def _hold(flat: Weight, packings: Packings) -> None:
    packings.hold(np.ascontiguousarray(flat))


def _reused(recipe: Recipe, weights: Array, packings: Packings) -> Operator | None:
    for entry in packings.entries:
        is_signal = entry.format.startswith("signal_winograd")
        name = "signal_winograd" if is_signal else recipe.name.replace("signal_winograd", "conv2d")
        if is_signal or not recipe.attributes.get("input_slope"):
            with contextlib.suppress(ValueError, WeightsNeeded):
                return made(recipe._replace(name=name).given(weights=TensorType.of(weights), packed=entry))
    return None

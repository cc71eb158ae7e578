"""A store and its regions as plain data, for the cache."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from pineon._native import Data, Packings
from pineon.native.base import Recipe, TensorType
from pineon.store.region import Form, Hole, Region
from pineon.store.store import Store
from pineon.weights.steps import Step


def saved(store: Store, regions: Iterable[Region]) -> Data:
    packings = [(name, each.entries) for name, each in store.packings.items()]
    return Data((packings, [*map(_saved_region, regions)]))


def restored(data: Data) -> tuple[Store, list[Region]]:
    packings, regions = data.value()
    return Store({name: Packings(*entries) for name, entries in packings}), [_region(*each) for each in regions]


def _saved_region(region: Region) -> tuple[Any, ...]:
    holes = [(span, steps, form[:4], checksum) for span, (steps, form, checksum) in region.holes.items()]
    return region.name, len(region.data), region.origin, region.remains(), [*region.tensors], holes, region.facts


def _region(name: Any, size: int, origin: Any, remains: Any, tensors: Any, holes: Any, facts: Any) -> Region:
    if size != max((stop for (_, stop), *_ in (*remains, *holes)), default=0):
        raise ValueError("a region's pieces do not end where it does")
    region = Region(name, size, origin)
    region.tensors, region.facts = {*tensors}, dict(facts)
    region.restore(dict(remains), {span: _hole(*rest) for span, *rest in holes})
    return region


def _hole(steps: Any, form: Any, checksum: int | None) -> Hole:
    entry, is_exact, array, recipe = form
    return Hole(
        tuple(Step(*step) for step in steps), Form(entry, is_exact, array, recipe and _recipe(*recipe)), checksum
    )


def _recipe(name: str, inputs: Any, outputs: Any, attributes: Any) -> Recipe:
    recipe = Recipe(name, [TensorType(*x) for x in inputs], [TensorType(*y) for y in outputs], dict(attributes))
    return recipe.given(weights=TensorType(*recipe.attributes["weights"]))

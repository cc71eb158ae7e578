"""Makes native operators, and the recipes from which a program makes them again."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from pineon import machine  # noqa: F401  (applies PINEON_ISA before anything is planned)
from pineon._native import Operator, Packings, Plan, RunFault, WeightsNeeded
from pineon.native.types import Array, TensorType
from pineon.records import NamedTuple
from pineon.shapes.dims import value_of

__all__ = ["Array", "Operator", "Packings", "Plan", "RunFault", "TensorType", "make", "plan_one"]


class Recipe(NamedTuple):
    """An operator as plain data, from which a program makes it again. Any of its sizes may be free."""

    name: str
    inputs: Sequence[TensorType]
    outputs: Sequence[TensorType]
    attributes: dict[str, Any]

    def given(self, **attributes: object) -> Recipe:
        return Recipe(self.name, self.inputs, self.outputs, self.attributes | attributes)

    def traced(self, weights: Array) -> Recipe:
        """A layer at the sizes of this trace, with only the type of its weights."""
        attributes = self.attributes | {"weights": TensorType.of(weights)}
        if "before" in attributes:
            attributes["before"] = tuple(map(value_of, attributes["before"]))
        return Recipe(self.name, [x.traced() for x in self.inputs], [y.traced() for y in self.outputs], attributes)


def make(name: str, inputs: Sequence[TensorType], outputs: Sequence[TensorType], **attributes: object) -> Operator:
    """Attributes are numbers, strings, lists of numbers or arrays; None leaves one out."""
    return made(Recipe(name, inputs, outputs, attributes))


def made(recipe: Recipe) -> Operator:
    operator = Operator(*recipe)
    operator.recipe = recipe
    return operator


def borrowing(recipe: Recipe, **layers: Operator) -> Operator:
    """An operator that works on other layers' packed weights. Their sizes must be fixed."""
    operator = Operator(*recipe.given(**layers))
    operator.recipe = recipe.given(**{name: layer.recipe for name, layer in layers.items()})
    return operator


def make_layer(recipe: Recipe, arrays: Mapping[str, Array | None], packings: Packings) -> Operator:
    """An operator that packs some arrays, its "weights" among them. They are read only if no packing so far suits."""
    weights, operator = arrays["weights"], None
    assert weights is not None
    unread = recipe.given(weights=TensorType.of(weights), packed=packings)
    if packings.entries:
        with contextlib.suppress(WeightsNeeded):
            operator = Operator(*unread)
    if operator is None:
        values = {name: np.asarray(array) for name, array in arrays.items() if array is not None}
        operator = Operator(*unread.given(**values))
    unread.attributes["packed"] = operator.packed
    operator.recipe = unread
    return operator


# Makes a layer from its recipe, its arrays, and whatever else the packed bytes follow from.
LayerMaker = Callable[[Recipe, Mapping[str, Array | None], object], Operator]


def with_packings(packings: Packings | None = None) -> LayerMaker:
    """For weights that belong to no model."""
    return lambda recipe, arrays, _: make_layer(recipe, arrays, packings or Packings())


def plan_one(operator: Operator, threads: int = 1) -> Plan:
    """A plan whose `run` takes the operator's inputs and then its outputs."""
    inputs = len(operator.inputs)
    operands = [(buffer, 0, 0) for buffer in range(inputs + len(operator.outputs))]  # dense, and from the start
    return Plan([(operator, operands[:inputs], operands[inputs:])], len(operands), [], [], 0, threads)

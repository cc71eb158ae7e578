"""Writes steps down for the extension, with every size as a slot of the tape."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from pineon.errors import Error
from pineon.native.base import Array, Operator, TensorType, recipe_of
from pineon.native.storage import Operand, Step, Storage
from pineon.shapes.dims import Dim, Tape

SlotType = tuple[tuple[int, ...], np.dtype[Any]]


class _Recipe(NamedTuple):
    traced: Operator
    name: str = ""
    inputs: Sequence[SlotType] = ()
    outputs: Sequence[SlotType] = ()
    attributes: dict[str, Any] = {}  # noqa: RUF012
    sized_attributes: dict[str, Any] = {}  # noqa: RUF012
    tabulate: Callable[..., Operator | None] | None = None


class Assembly:
    """Steps that are alike at every size share one recipe, so that a new size makes it once."""

    def __init__(self, steps: Sequence[Step], arguments: Sequence[Storage], tape: Tape) -> None:
        self._tape = tape
        self._recipes: list[_Recipe] = []
        self._alike: dict[Hashable, int] = {}
        used = dict.fromkeys(operand.buffer for step in steps for operand in (*step.inputs, *step.outputs))
        constants = [storage for storage in used if storage.array is not None]
        self._temporaries = [storage for storage in used if storage.array is None and not storage.is_argument]
        self._numbers = {each: n for n, each in enumerate([*arguments, *constants, *self._temporaries])}
        self.constants: list[Array] = [storage.array for storage in constants if storage.array is not None]
        self.steps = [
            (
                self._recipe(operator),
                self._operands(inputs),
                self._operands(outputs),
                place.loop,
                tape.slot(place.turns),
            )
            for place, operator, inputs, outputs in steps
        ]

    def slot_type(self, type: TensorType) -> SlotType:
        return tuple(map(self._tape.slot, type.shape)), type.dtype

    def parts(self) -> dict[str, Any]:
        """Call it last: the tape is then complete."""
        temporary_bytes = [self._tape.slot(storage.size) for storage in self._temporaries]
        tape = {"guards": self._tape.guards(), "instructions": self._tape.instructions, "symbols": self._tape.symbols}
        return tape | {
            "constants": self.constants,
            "temporary_bytes": temporary_bytes,
            "recipes": self._recipes,
            "steps": self.steps,
        }

    def _operands(self, operands: Sequence[Operand]) -> list[tuple[int, ...]]:
        return [(self._numbers[buffer], *map(self._tape.slot, sizes)) for buffer, *sizes in operands]

    def _recipe(self, operator: Operator) -> int:
        recipe, key = self._described(operator)
        if key is None or (number := self._alike.get(key)) is None:
            number = self._alike[key] = len(self._recipes)
            self._recipes.append(recipe)
        return number

    def _described(self, operator: Operator) -> tuple[_Recipe, Hashable]:
        if (given := recipe_of(operator)) is None:
            return _Recipe(operator), None
        inputs, outputs = (tuple(map(self.slot_type, types)) for types in (given.inputs, given.outputs))
        if given.tabulate:
            return _Recipe(operator, "", inputs, outputs, tabulate=functools.partial(_tabulated, given.tabulate)), None
        fixed, sized = {}, dict[str, Any]()
        for name, value in given.attributes.items():
            if isinstance(value, tuple | list) and Dim in map(type, value):
                sized[name] = tuple(map(self._tape.slot, value))
            elif type(value) is Dim:
                sized[name] = self._tape.slot(value)
            else:
                fixed[name] = value
        is_plain = "cache" not in fixed and np.ndarray not in map(type, fixed.values())
        key = (given.name, inputs, outputs, repr(fixed), repr(sized)) if is_plain else None
        return _Recipe(operator, given.name, inputs, outputs, fixed, sized), key


def _tabulated(tabulate: Callable[..., Operator], inputs: Sequence[Any], outputs: Sequence[Any]) -> Operator | None:
    try:
        with np.errstate(all="ignore"):
            return tabulate(*(TensorType(shape, np.dtype(dtype)) for shape, dtype in (*inputs, *outputs)))
    except (Error, ValueError):  # tracing again will say what is wrong
        return None

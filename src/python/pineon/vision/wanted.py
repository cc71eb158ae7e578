"""The classes that a user asks for."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from pineon.errors import ArgumentError
from pineon.native.base import Array
from pineon.shapes.arguments import shown
from pineon.vision.decoder import Decoder
from pineon.vision.names import OBJECT_TASKS

_OP = "vision.load"
Wanted = tuple[str | int, ...]


def checked(classes: Any) -> Wanted:
    items = [*classes] if isinstance(classes, Iterable) and not isinstance(classes, str | bytes) else [classes]
    if not items or not all(isinstance(each, str | int | np.integer) and not isinstance(each, bool) for each in items):
        raise ArgumentError(f"{_OP}: classes must be one or more names or numbers, not {shown(classes)}")
    return tuple(str(each) if isinstance(each, str) else int(each) for each in items)


def numbers_of(wanted: Wanted, decoder: Decoder, names: Mapping[int, str]) -> Array:
    is_matte = decoder.task == "mask" and decoder.class_count == 1
    if is_matte or decoder.task not in ("classes", "mask", *OBJECT_TASKS):
        gives = "a matte" if is_matte else f"task {decoder.task!r}"
        raise ArgumentError(f"{_OP}: leave out classes, since the model has none: it gives {gives}")
    numbers, count = list[int](), decoder.class_count or 2**31
    for each in wanted:
        if isinstance(each, str):
            numbers += _named(each, names)
        elif 0 <= each < count:
            numbers.append(each)
        else:
            raise ArgumentError(f"{_OP}: classes has {shown(each)}, but the model's are 0 to {count - 1}")
    return np.unique(numbers)


def _named(name: str, names: Mapping[int, str]) -> list[int]:
    if found := [number for number, own in names.items() if own.casefold() == name.casefold()]:
        return found
    if not names:
        raise ArgumentError(
            f"{_OP}: classes has {name!r}, but the model's classes have no names; give numbers, or labels, "
            "such as labels=pineon.vision.COCO"
        )
    nearest = difflib.get_close_matches(name, [*names.values()], cutoff=0)
    raise ArgumentError(f"{_OP}: no class is called {name!r}; the nearest are {', '.join(map(repr, nearest))}")

"""Turns what a caller wrote into plain integers and canonical strings. `op` names the operator in each error."""

from __future__ import annotations

import operator
from collections.abc import Mapping, Sequence
from typing import Any, SupportsIndex

from pineon.errors import ArgumentError, ShapeError
from pineon.records import NamedTuple

Shape = tuple[int, ...]
Pair = tuple[int, int]
ShapeLike = Sequence[SupportsIndex]
PairLike = SupportsIndex | Sequence[SupportsIndex]

AXIS_NAMES = ("height", "width")
LAYOUTS = ("NHWC", "NCHW")


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def shown(value: object) -> str:
    """A caller's value as one short line."""
    try:
        text = " ".join(repr(value).split())
    except ValueError:  # Python refuses to print an integer of thousands of digits
        return "a huge number"
    return text if len(text) <= 60 else text[:57] + "..."


def items_of(value: Any) -> tuple[Any, ...] | None:
    """The items of a list, tuple or array, or None for anything else."""
    if isinstance(value, tuple | list):
        return tuple(value)
    if isinstance(value, int | str | bytes | Mapping) or not hasattr(value, "__getitem__"):
        return None
    try:
        return tuple(value)
    except TypeError:
        return None


def integer(op: str, name: str, value: Any, least: int = 1) -> int:
    try:
        if type(value).__name__ in ("bool", "bool_"):  # Python's or NumPy's: a flag in the wrong place
            raise TypeError
        number: int = value if type(value).__name__ == "Dim" else operator.index(value)  # which would pin it
    except TypeError:
        raise ShapeError(f"{op}: {name} must be an integer, not {shown(value)}") from None
    if number < least:
        raise ShapeError(f"{op}: {name} must be at least {least}, not {shown(number)}")
    return number


def pair(op: str, name: str, value: object, least: int = 1) -> Pair:
    """An integer, or (height, width)."""
    items = items_of(value)
    if items is None:
        both = integer(op, name, value, least)
        return both, both
    if len(items) != 2:
        raise ShapeError(f"{op}: {name} must be an integer or (height, width), not {shown(value)}")
    return integer(op, name, items[0], least), integer(op, name, items[1], least)


def shape(op: str, name: str, value: object) -> Shape:
    items = items_of(value)
    if items is None:
        raise ShapeError(f"{op}: the shape of {name} must be a sequence of integers, not {shown(value)}")
    return tuple([n if type(n) is int and n >= 0 else integer(op, f"each size of {name}", n, 0) for n in items])


def option(op: str, name: str, value: object, choices: Sequence[str]) -> str:
    """The one of `choices` that `value` spells, in any letter case."""
    if isinstance(value, str):
        for choice in choices:
            if value == choice or value.lower() == choice.lower():
                return choice
    raise ArgumentError(f"{op}: {name} must be one of {', '.join(map(repr, choices))}, not {shown(value)}")


def flag(op: str, name: str, value: Any) -> bool:
    """Refuses what is merely truthy, such as the string "False"."""
    if items_of(value) is not None or value not in (0, 1):
        raise ArgumentError(f"{op}: {name} must be True or False, not {shown(value)}")
    return bool(value)


def layout_of(op: str, value: object, name: str = "layout") -> str:
    return option(op, name, value, LAYOUTS)


def share(op: str, what: str, count: int, groups: int) -> int:
    """One group's part of `count` channels."""
    if count % groups:
        raise ShapeError(f"{op}: {count} {what} do not divide into groups={groups}")
    return count // groups


class Images(NamedTuple):
    """A batch of images by meaning, and the layout that orders its axes."""

    batch: int
    height: int
    width: int
    channels: int
    layout: str

    @property
    def size(self) -> Pair:
        return self.height, self.width

    @property
    def nhwc(self) -> Shape:
        return self.batch, self.height, self.width, self.channels

    @property
    def shape(self) -> Shape:
        return self.nhwc if self.layout == "NHWC" else (self.batch, self.channels, self.height, self.width)

    def resized(self, size: Pair, channels: int | None = None) -> Images:
        return Images(self.batch, *size, self.channels if channels is None else channels, self.layout)


def images(op: str, value: object, layout: object, name: str = "x", *, may_be_empty: bool = False) -> Images:
    """Four sizes, of which only the batch may be 0, unless it `may_be_empty`."""
    order = layout_of(op, layout)
    sizes = shape(op, name, value)
    if len(sizes) != 4:
        hint = f"; add a batch axis with {name}[None]" if len(sizes) == 3 else ""
        raise ShapeError(f"{op}: {name} must have 4 axes ({', '.join(order)}), not shape {sizes}{hint}")
    if 0 in sizes[1:] and not may_be_empty:
        raise ShapeError(f"{op}: only the batch of {name} may be empty, but its shape is {sizes}")
    if order == "NHWC":
        return Images(sizes[0], sizes[1], sizes[2], sizes[3], order)
    return Images(sizes[0], sizes[2], sizes[3], sizes[1], order)

"""Checks the arrays that a model is given, and says what looks wrong with them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from pineon.errors import ArgumentError, ShapeError
from pineon.graph.problems import printable, quoted
from pineon.graph.specs import TensorSpec
from pineon.native.checks import as_array
from pineon.native.types import Array

Declared = tuple[int | None, ...]


def check_names(what: str, given: object, specs: Sequence[TensorSpec], complete: bool) -> None:
    def known() -> str:
        return ", ".join(quoted(spec.name) for spec in specs) or "none"

    if not isinstance(given, Mapping):
        raise ArgumentError(f"{what}s must be a dict by name, not a {type(given).__name__}; the model's are {known()}")
    names = {spec.name for spec in specs}
    for name in given:
        if name not in names:
            raise ArgumentError(f"the model has no {what} {printable(repr(name))}; it has {known()}")
    for spec in specs:
        if complete and spec.name not in given:
            raise ArgumentError(f"{what} {quoted(spec.name)} is missing: {_expected(spec)}")


def checked_input(spec: TensorSpec, value: object) -> Array:
    if type(value) is not np.ndarray or value.dtype != spec.dtype:
        value = as_array(f"input {quoted(spec.name)} ({_expected(spec)})", "x", value, [spec.dtype])
    check_shape(spec, value.shape)
    return value


def check_shape(spec: TensorSpec, shape: tuple[int, ...]) -> None:
    if spec.shape is not None and not fits(shape, spec.shape):
        raise ShapeError(
            f"input {quoted(spec.name)} must be {_expected(spec)}, not {shape}{_advice(shape, spec.shape)}"
        )


def fits(shape: tuple[int, ...], declared: Declared) -> bool:
    return len(shape) == len(declared) and all(m is None or m == n for n, m in zip(shape, declared, strict=True))


def _expected(spec: TensorSpec) -> str:
    return f"{spec.dtype} of " + ("any shape" if spec.shape is None else f"shape {spec.shape}")


def _advice(shape: tuple[int, ...], declared: Declared) -> str:
    if fits((1, *shape), declared):
        return "; the batch axis is missing: pass x[None]"
    if shape[:1] == (1,) and fits(shape[1:], declared):
        return "; there is one batch axis too many: pass x[0]"
    batch, prefix, missing = (shape, "x", "") if len(shape) == 4 else ((1, *shape), "x[None]", " without a batch axis")
    if len(batch) == 4:
        for order, found, wanted in (((0, 2, 3, 1), "NCHW", "NHWC"), ((0, 3, 1, 2), "NHWC", "NCHW")):
            moved = tuple(batch[axis] for axis in order)
            channels = declared[-1 if wanted == "NHWC" else 1] if len(declared) == 4 else None
            others = [n for n in declared[1:] if n is not None]
            if fits(moved, declared) and channels is not None and channels == min(others):
                return f"; it looks like {found}{missing}, and the model takes {wanted}: pass {prefix}.transpose{order}"
    return ""


def by_position(arrays: Sequence[Array], specs: Sequence[TensorSpec]) -> dict[str, Array]:
    if len(arrays) != len(specs):
        names = ", ".join(quoted(spec.name) for spec in specs)
        raise ArgumentError(f"the model takes {len(specs)} inputs ({names}), and was given {len(arrays)}")
    return {spec.name: array for spec, array in zip(specs, arrays, strict=True)}


def in_order(results: Mapping[str, Array], specs: Sequence[TensorSpec]) -> Array | tuple[Array, ...]:
    return results[specs[0].name] if len(specs) == 1 else tuple(apart([results[spec.name] for spec in specs]))


def apart(arrays: Sequence[Array]) -> list[Array]:
    """With a copy wherever one comes again, so that writing to one result changes no other, and no state."""
    firsts = {id(array): n for n, array in reversed([*enumerate(arrays)])}
    return [array if firsts[id(array)] == n else array.copy() for n, array in enumerate(arrays)]

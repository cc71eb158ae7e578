"""The bounds that keep a damaged or hostile model from taking the machine."""

from __future__ import annotations

import math
import weakref
from typing import Any

import numpy as np

from pineon.errors import ArgumentError, LimitError, ShapeError
from pineon.machine import usable_memory
from pineon.native.base import Array, TensorType
from pineon.records import NamedTuple
from pineon.shapes.dims import value_of

# Layers with no multiply-adds, such as a pool with a huge window, are held to this many cycles for each one allowed.
CYCLES_PER_MULTIPLY_ADD = 16
FREE_CYCLES = 10**7
FREE_SCRATCH = 1 << 20


class Limits(NamedTuple):
    """What a model may ask for. Past any of these, `load` or `run` raises `LimitError`."""

    nodes: int = 100_000
    depth: int = 64  # nesting in the file, and chains of sizes that depend on values
    rank: int = 12
    # Bytes: any one tensor, and a plan's weights, arena and outputs together.
    memory: int | None = None  # None is three quarters of what the process may use
    multiply_adds: int = 10**12  # in one run
    turns: int = 100_000  # of all the Loops of one run


class Bounds(NamedTuple):
    """`Limits` as they hold in this process."""

    nodes: int
    depth: int
    rank: int
    memory: int
    multiply_adds: int
    turns: int


def checked_limits(limits: object) -> Limits:
    if not isinstance(limits, Limits):
        raise ArgumentError(f"limits must be a pineon.Limits, not a {type(limits).__name__}")
    numbers: dict[str, Any] = {}
    for name, value in limits._asdict().items():
        if name == "memory" and value is None:
            continue
        if isinstance(value, (bool, str)) or not hasattr(value, "__float__") or not value >= 0:
            raise ArgumentError(f"Limits.{name} must be a number that is not negative, not {value!r}")
        numbers[name] = int(min(value, 1 << 62))
    return Limits(**numbers)


def bounds_of(limits: Limits | None = None) -> Bounds:
    nodes, depth, rank, memory, *rest = checked_limits(limits or Limits())
    return Bounds(nodes, depth, rank, usable_memory() // 4 * 3 if memory is None else memory, *rest)


def over_limit(what: str, amount: int, field: str, limits: Bounds) -> LimitError:
    return LimitError(
        f"{what} is {amount:,}, over the limit of {getattr(limits, field):,}; "
        f"if you trust the model, pass limits=pineon.Limits({field}=...)"
    )


class Budget:
    """What one plan has used of the limits so far."""

    def __init__(self, limits: Bounds) -> None:
        self.limits = limits
        self._alive: dict[int, weakref.ref[Array]] = {}
        self.memory = 0
        self.multiply_adds = 0
        self.cycles = 0.0

    def check(self, tensor: TensorType) -> None:
        shape = tensor.shape
        if len(shape) > self.limits.rank:
            raise over_limit("a tensor's rank", len(shape), "rank", self.limits)
        if any(size < 0 for size in shape):
            raise ShapeError(f"shape {shape} has a negative size")
        # An empty axis must not hide sizes that overflow once multiplied.
        size = math.prod(filter(None, shape)) * tensor.dtype.itemsize
        if size > self.limits.memory:
            raise over_limit(f"the memory in bytes for a tensor of shape {shape}", size, "memory", self.limits)

    def hold(self, size: int) -> None:
        self.memory += value_of(size)
        if self.memory > self.limits.memory:
            raise over_limit("the planned memory in bytes", self.memory, "memory", self.limits)

    def hold_array(self, array: Array) -> None:
        """Counts an array that planning made, for as long as it lives. A view of the file costs nothing more."""
        while isinstance(array.base, np.ndarray):
            array = array.base
        key, size = id(array), array.nbytes
        if array.base is None and key not in self._alive:

            def let_go(_: object) -> None:
                self.memory -= size
                del self._alive[key]

            self._alive[key] = weakref.ref(array, let_go)
            self.hold(size)
            self._work(size)

    def spend(self, scratch: float, multiply_adds: float, cycles: float) -> None:
        if scratch > max(self.limits.memory, FREE_SCRATCH):
            raise over_limit("a layer's scratch memory in bytes", int(scratch), "memory", self.limits)
        self.multiply_adds += int(multiply_adds)
        if self.multiply_adds > self.limits.multiply_adds:
            raise over_limit("the number of multiply-adds", self.multiply_adds, "multiply_adds", self.limits)
        self._work(cycles)

    def left(self) -> tuple[float, float, float, float]:
        """The memory, scratch, multiply-adds and cycles that could still be used."""
        memory, most = self.limits.memory, self.limits.multiply_adds
        cycles = most * CYCLES_PER_MULTIPLY_ADD + FREE_CYCLES - self.cycles
        return memory - self.memory, max(memory, FREE_SCRATCH), most - self.multiply_adds, cycles

    def _work(self, cycles: float) -> None:
        self.cycles += cycles
        work = (self.cycles - FREE_CYCLES) / CYCLES_PER_MULTIPLY_ADD
        if work > self.limits.multiply_adds:
            raise over_limit("the work, counted in multiply-adds,", int(work), "multiply_adds", self.limits)

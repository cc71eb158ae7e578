"""Counts what compiling uses, against the limits."""

from __future__ import annotations

import math
import weakref

import numpy as np

from pineon.errors import ShapeError
from pineon.graph.limits import CYCLES_PER_MULTIPLY_ADD, FREE_CYCLES, FREE_SCRATCH, Bounds, over_limit
from pineon.native.base import Array, TensorType
from pineon.shapes.dims import settled, value_of


class Budget:
    """What one plan has used of the limits so far."""

    def __init__(self, limits: Bounds) -> None:
        self.limits = limits
        self._alive: dict[int, weakref.ref[Array]] = {}
        self._checked: dict[tuple[int, ...], tuple[int, ...]] = {}
        self.memory = 0
        self.multiply_adds = 0
        self.cycles = 0.0
        self.tokens = 1  # among which a run's work is shared out before it is held to the limits

    def check(self, tensor: TensorType) -> None:
        """Free sizes are slow to multiply, and most tensors have the shape of an earlier one."""
        shape = tuple(map(settled, tensor.shape))
        if (key := (*map(id, shape), tensor.dtype.itemsize)) not in self._checked:
            self._check(shape, tensor.dtype.itemsize)
            self._checked[key] = shape  # which keeps those ids from being used again

    def _check(self, shape: tuple[int, ...], itemsize: int) -> None:
        if len(shape) > self.limits.rank:
            raise over_limit("a tensor's rank", len(shape), "rank", self.limits)
        if any(size < 0 for size in shape):
            raise ShapeError(f"shape {shape} has a negative size")
        # An empty axis must not hide sizes that overflow once multiplied.
        size = math.prod(filter(None, shape)) * itemsize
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

    def _work(self, cycles: float) -> None:
        self.cycles += cycles
        work = (self.cycles - FREE_CYCLES) / CYCLES_PER_MULTIPLY_ADD
        if work > self.limits.multiply_adds:
            raise over_limit("the work, counted in multiply-adds,", int(work), "multiply_adds", self.limits)

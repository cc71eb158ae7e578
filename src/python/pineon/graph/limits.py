"""The bounds that keep a damaged or hostile model from taking the machine."""

from __future__ import annotations

import math
from typing import NamedTuple

from pineon.errors import ArgumentError, LimitError, ShapeError
from pineon.native.base import Operator, TensorType

# Layers with no multiply-adds, such as a pool with a huge window, are held to this many cycles for each one allowed.
CYCLES_PER_MULTIPLY_ADD = 16
FREE_CYCLES = 10**7
FREE_SCRATCH = 1 << 20


class Limits(NamedTuple):
    """What a model may ask for. Past any of these, `load` or `run` raises `LimitError`."""

    nodes: int = 100_000
    depth: int = 64  # nesting in the file, and chains of sizes that depend on values
    rank: int = 12
    memory: int = 1 << 30  # bytes: any one tensor, and a plan's weights, arena and outputs together
    multiply_adds: int = 10**12  # in one run


def checked_limits(limits: object) -> Limits:
    if not isinstance(limits, Limits):
        raise ArgumentError(f"limits must be a pineon.Limits, not a {type(limits).__name__}")
    for name, value in limits._asdict().items():
        if isinstance(value, (bool, str)) or not hasattr(value, "__float__") or not value >= 0:
            raise ArgumentError(f"Limits.{name} must be a number that is not negative, not {value!r}")
    return Limits(*(int(min(value, 1 << 62)) for value in limits))


def over_limit(what: str, amount: int, field: str, limits: Limits) -> LimitError:
    return LimitError(
        f"{what} is {amount:,}, over the limit of {getattr(limits, field):,}; "
        f"if you trust the model, pass limits=pineon.Limits({field}=...)"
    )


class Budget:
    """What one plan has used of the limits so far."""

    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self.memory = 0
        self.multiply_adds = 0
        self.cycles = 0.0

    def check(self, tensor: TensorType) -> None:
        shape = tensor.shape
        if len(shape) > self.limits.rank:
            raise over_limit("a tensor's rank", len(shape), "rank", self.limits)
        if shape and min(shape) < 0:
            raise ShapeError(f"shape {shape} has a negative size")
        # An empty axis must not hide sizes that overflow once multiplied.
        size = (math.prod(shape) or math.prod(filter(None, shape))) * tensor.dtype.itemsize
        if size > self.limits.memory:
            raise over_limit(f"the memory in bytes for a tensor of shape {shape}", size, "memory", self.limits)

    def hold(self, size: int) -> None:
        self.memory += size
        if self.memory > self.limits.memory:
            raise over_limit("the planned memory in bytes", self.memory, "memory", self.limits)

    def spend(self, operator: Operator) -> None:
        if operator.scratch_bytes > max(self.limits.memory, FREE_SCRATCH):
            raise over_limit("a layer's scratch memory in bytes", operator.scratch_bytes, "memory", self.limits)
        self.multiply_adds += operator.multiply_adds
        self.cycles += operator.cycles
        if self.multiply_adds > self.limits.multiply_adds:
            raise over_limit("the number of multiply-adds", self.multiply_adds, "multiply_adds", self.limits)
        work = (self.cycles - FREE_CYCLES) / CYCLES_PER_MULTIPLY_ADD
        if work > self.limits.multiply_adds:
            raise over_limit("the work, counted in multiply-adds,", int(work), "multiply_adds", self.limits)

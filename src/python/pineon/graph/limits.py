"""The bounds that keep a damaged or hostile model from taking the machine."""

from __future__ import annotations

from typing import Any

from pineon.errors import ArgumentError, LimitError
from pineon.machine import usable_memory
from pineon.records import NamedTuple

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

    def most_used(self) -> tuple[float, float, float, float]:
        """Of memory, scratch, multiply-adds and cycles."""
        cycles = self.multiply_adds * CYCLES_PER_MULTIPLY_ADD + FREE_CYCLES
        return self.memory, max(self.memory, FREE_SCRATCH), self.multiply_adds, cycles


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

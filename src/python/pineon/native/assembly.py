"""Writes steps down as the plain data that the extension runs. `program.cpp` and `model.cpp` read it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from pineon._native import Data
from pineon.native.base import Array, TensorType
from pineon.native.storage import Operand, Step, Storage
from pineon.records import NamedTuple
from pineon.shapes.dims import Tape


class Label(NamedTuple):
    """The node that some steps are for."""

    name: str
    op: str
    padding: Sequence[int] | None = None  # before and after, for each axis of a window


class Program(NamedTuple):
    outputs: Sequence[TensorType]
    constants: Sequence[Any]
    temporary_bytes: Sequence[int]
    labels: Sequence[Label]
    steps: Sequence[Any]
    spent: tuple[float, float, float]  # of the limits, by the compiler: memory, multiply-adds and cycles
    tokens: int  # the limits on a run's work hold for each
    tape: Any  # a function, so that it is written last: writing the sizes down adds to it


class Input(NamedTuple):
    name: str
    type: TensorType  # a size of -1 is the tape's next symbol
    is_counted: bool = False  # then so is each element
    value: bytes | None = None  # which the program takes for granted


class Trim(NamedTuple):
    """An output that fills only part of its array: another output says how much of `axis`."""

    output: int
    counter: int
    axis: int


class Control(NamedTuple):
    """An If, which has two bodies, or a Loop."""

    name: str
    inputs: Sequence[str]
    outputs: Sequence[str]
    constants: dict[str, Array]
    bodies: Sequence[tuple[Sequence[str], Sequence[str]]]  # the inputs and outputs of each
    scanned: Sequence[TensorType]


class Variant(NamedTuple):
    note: Data
    inputs: Sequence[Input]
    outputs: Sequence[tuple[str, str]]  # each with the input whose bytes it begins with, or ""
    trims: Sequence[Trim]
    carries: Sequence[tuple[str, str]]
    controls: Sequence[Control]
    has_rest: bool
    program: Program


def assemble(
    steps: Sequence[Step],
    arguments: Sequence[Storage],
    outputs: Sequence[TensorType],
    labels: Sequence[Label],
    spent: tuple[float, float, float],
    tape: Tape,
    tokens: int = 1,
) -> Program:
    used = dict.fromkeys(operand.buffer for step in steps for operand in (*step.inputs, *step.outputs))
    constants = [storage for storage in used if storage.array is not None]
    temporaries = [storage for storage in used if storage.array is None and not storage.is_argument]
    numbers = {storage: n for n, storage in enumerate([*arguments, *constants, *temporaries])}

    def numbered(operands: Sequence[Operand]) -> list[tuple[int, ...]]:
        return [(numbers[buffer], offset, stride, turn_stride) for buffer, offset, stride, turn_stride in operands]

    written = [
        (operator.recipe, node, numbered(inputs), numbered(results), loop, turns)
        for (node, loop, turns), operator, inputs, results in steps
    ]
    arrays, sizes = [storage.array for storage in constants], [storage.size for storage in temporaries]
    return Program(outputs, arrays, sizes, labels, written, spent, tokens, lambda: (tape.instructions, tape.guards()))

"""The steps of a `Plan` that a test lays out by hand."""

from typing import NamedTuple

from pineon._native import Operator


class Operand(NamedTuple):
    """Where a step finds a tensor. With a pixel stride, it is some of the channels of a wider one."""

    buffer: int
    offset: int = 0  # bytes
    pixel_stride: int = 0  # bytes; 0 means dense


class Step(NamedTuple):
    operator: Operator
    inputs: tuple[Operand, ...]
    outputs: tuple[Operand, ...]

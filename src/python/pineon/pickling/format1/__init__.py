"""Opens the pickles of release 0.1.0, which hold that release's own classes.

Here are inert records of their layouts, under the module names that they had. `models.py` and `layers.py` have the way
from each to today's constructors. A public class answers for itself, wherever it now lives.
"""

from __future__ import annotations

import importlib.abc
import pkgutil
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

import numpy as np

from pineon.graph.specs import TensorSpec
from pineon.records import NamedTuple


class Graph:
    nodes: list[Node]
    inputs: list[TensorSpec]
    outputs: list[TensorSpec]
    constants: dict[str, Any]
    format: str
    signatures: dict[str, Signature]
    metadata: dict[str, str]
    labels: list[str]
    unsupported: list[str]


class Node:
    op: str
    inputs: list[str]
    outputs: list[str]
    attributes: dict[str, Any]
    name: str


class Signature(NamedTuple):
    inputs: dict[str, str]
    outputs: dict[str, str]


class Epilogue(NamedTuple):
    function: str
    low: float
    high: float
    residual: str
    slopes: None
    scale: float
    shift: float


class Filters(NamedTuple):
    inputs: int
    outputs: int
    kernel: tuple[int, int]
    groups: int


class Encoding(NamedTuple):
    dtype: np.dtype[Any]
    fill: tuple[float, ...]
    mean: tuple[float, ...]
    std: tuple[float, ...]
    scale: tuple[float, ...]
    zero_point: tuple[float, ...]


class Settings(NamedTuple):
    tensor: tuple[tuple[int, ...], np.dtype[Any]]
    layout: str
    format: str
    channels: tuple[int, ...]
    matrix: tuple[int, ...] | None
    width: int | None
    fit: str
    rotate: int
    mirror: bool
    encoding: Encoding


# By the module that pickles name. A string is today's name of a class whose constructor is public, and so stays.
_MODULES: dict[str, dict[str, type | str]] = {
    "pineon.graph.ir": {"Graph": Graph, "Node": Node, "Signature": Signature, "TensorSpec": "pineon:TensorSpec"},
    "pineon.image.settings": {"Encoding": Encoding, "Settings": Settings},
    "pineon.native.convolution": {"Epilogue": Epilogue},
    "pineon.shapes.convolution": {"Filters": Filters},
    "pineon.graph.limits": {"Limits": "pineon:Limits"},
    "pineon.image.preparation": {"Preparer": "pineon.image:Preparer"},
    "pineon.native.base": {"TensorType": "pineon.native.base:TensorType"},
    "pineon.ops.convolution": {name: f"pineon:{name}" for name in ("Conv2d", "ConvTranspose2d", "DepthwiseConv2d")},
    "pineon.ops.products": {"Linear": "pineon:Linear"},
    "pineon.ops.quantization": {"Quantization": "pineon:Quantization"},
    "pineon.shapes.resizing": {"Region": "pineon:Region"},
    "pineon.shapes.windows": {"Pad": "pineon.shapes:Pad"},
}
# A migrated model pickles its record again, under the names that it came with.
Graph.__module__ = Node.__module__ = Signature.__module__ = "pineon.graph.ir"


class _Loader(importlib.abc.Loader):
    def exec_module(self, module: ModuleType) -> None:
        for name, answer in _MODULES[module.__name__].items():
            setattr(module, name, pkgutil.resolve_name(answer) if isinstance(answer, str) else answer)


def stand_in(module: str) -> ModuleSpec | None:
    """For a module that today's package does not have."""
    return ModuleSpec(module, _Loader()) if module in _MODULES else None

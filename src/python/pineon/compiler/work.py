"""What the compiler is given: nodes, and what is known beforehand of their inputs."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from pineon.graph.nodes import Node
from pineon.native.base import Array
from pineon.records import NamedTuple


class Free(NamedTuple):
    """A size that changes from call to call. Those of one name are expected to be equal."""

    name: Hashable = None


Pattern = tuple[int | Free, ...] | None  # None if nothing is known, not even how many there are


class Port(NamedTuple):
    """An input. The elements of a `valued` one, and not only its shape, decide the sizes of other tensors."""

    shape: Pattern = None
    valued: bool = False
    elements: Pattern = None
    is_steady: bool = False  # it is expected to keep whatever shape it first has


class Work(NamedTuple):
    nodes: Sequence[Node]  # in order
    constants: Mapping[str, Array]
    inputs: Mapping[str, Port]
    outputs: Sequence[str]
    declared: Mapping[str, np.dtype[Any]]
    carries: Sequence[tuple[str, str]] = ()  # for a sliding window: the outputs that become inputs of the next step


class Call(NamedTuple):
    """An If or a Loop. `constants` are some of its own inputs, and `bodies` are its body, or its two branches."""

    node: Node
    constants: Mapping[str, Array]
    bodies: Sequence[Work]

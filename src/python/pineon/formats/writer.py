"""What the importers use to put a graph together, within the limits."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from pineon.errors import ArgumentError, LimitError, ModelError
from pineon.graph.limits import Bounds
from pineon.graph.nodes import RANDOM_KEYS, Graph, Node, Subgraph, subgraphs_of, with_subgraphs
from pineon.graph.problems import quoted
from pineon.graph.specs import TensorSpec
from pineon.native.types import FLOAT16, FLOAT32, INT64, Array
from pineon.weights.weight import kept

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, DTypeLike


LONGEST_OPERATOR = 200  # characters kept of an unknown operator's name, which many nodes may share
_NUMPY_RANK = 32  # the most that NumPy 1 takes


class Refusal(Exception):
    """Raised while importing a sound node that we cannot express. Its text completes "<operator> with ..."."""


@contextlib.contextmanager
def importing() -> Iterator[None]:
    """Keeps NumPy quiet about a file's numbers, and stands in for `Limits.depth` where that is set too high to act."""
    try:
        with np.errstate(all="ignore"):
            yield
    except RecursionError:
        raise LimitError(
            "the model's graphs and functions nest deeper than Python's stack or call themselves"
        ) from None


class Writer:
    """A graph in the making. New nodes take the name in `origin`: that of the file's node that they come from."""

    def __init__(self, limits: Bounds, format: str) -> None:
        self.limits = limits
        self.graph = Graph(format=format)
        self.constants = self.graph.constants
        self.nibble_constants: set[str] = set()  # whose bytes each stand for a 4-bit integer of the file
        self.taken: set[str] = set()
        self.origin = ""
        self._serial = 0
        self._allocated = 0
        self._captures = 0

    def fresh(self, base: str = "") -> str:
        """A tensor name that neither the file nor an earlier call uses."""
        while True:
            self._serial += 1
            name = f"{(base or self.origin)[-80:]}#{self._serial}"
            if name not in self.taken:
                return name

    def add(self, op: str, inputs: Iterable[str], outputs: Iterable[str], /, **attributes: Any) -> None:
        self.graph.nodes.append(Node(op, inputs, outputs, attributes, self.origin))

    def apply(self, op: str, /, *inputs: str, **attributes: Any) -> str:
        """Adds a node with one new output, and gives that output's name."""
        output = self.fresh()
        self.graph.nodes.append(Node(op, inputs, (output,), attributes, self.origin))
        return output

    def constant(self, value: ArrayLike, dtype: DTypeLike | None = None) -> str:
        name = self.fresh()
        self.constants[name] = kept(value, dtype)
        return name

    def ints(self, *values: int) -> str:
        return self.constant(values, INT64)

    def real(self, value: float) -> str:
        return self.constant(value, FLOAT32)

    @contextlib.contextmanager
    def subgraph(self, inputs: Sequence[str] = ()) -> Iterator[Subgraph]:
        """Nodes that are added meanwhile go into it. Fill in its outputs."""
        inner, outer = Subgraph([*inputs], [], []), (self.graph.nodes, self.origin)
        self.graph.nodes = inner.nodes
        try:
            yield inner
        finally:
            self.graph.nodes, self.origin = outer

    def add_control(self, op: str, inputs: Iterable[str], outputs: Iterable[str], **attributes: Any) -> None:
        node = with_subgraphs(op, inputs, outputs, self.origin, **attributes)
        self._captures += len(node.inputs)  # nesting can list one name many times over
        self.check_nodes(self._captures // 16)
        self.graph.nodes.append(node)

    def random(self, op: str, *inputs: str, seed: float | None = None, **attributes: Any) -> str:
        """Adds a random operator, with a stream of its own."""
        self._serial += not self.graph.keys  # streams are numbered so, and a pickle's seed must give the same draws
        self.graph.keys = RANDOM_KEYS
        stream = self._serial if seed is None else int(np.float32(seed).view(np.int32))
        return self.apply(op, self.graph.keys, *inputs, stream=stream, own_seed=seed is not None, **attributes)

    def nonzero(self, x: str) -> str:
        return self.apply("NonZero", x, self.apply("CountNonZero", x))

    def check_nodes(self, count: int) -> None:
        if count > self.limits.nodes:
            raise LimitError(f"the model has at least {count} nodes, and Limits.nodes is {self.limits.nodes}")

    def check_depth(self, depth: int) -> None:
        if depth > self.limits.depth:
            raise LimitError(
                f"the model's graphs and functions nest {depth} deep or call themselves, "
                f"and Limits.depth is {self.limits.depth}"
            )

    def check_rank(self, name: str, rank: int) -> None:
        if rank > min(self.limits.rank, _NUMPY_RANK):
            raise LimitError(f"tensor {quoted(name)} has rank {rank}, and Limits.rank is {self.limits.rank}")

    def count_elements(self, name: str, shape: Sequence[int]) -> int:
        """The size of a stored tensor, once its shape is known to be one that NumPy can hold."""
        self.check_rank(name, len(shape))
        if shape and min(shape) < 0:
            raise ModelError(f"tensor {quoted(name)} has a negative size in its shape {tuple(shape)}")
        count = math.prod(shape)
        if not count and math.prod(filter(None, shape)) >= 1 << 27:
            raise ModelError(f"tensor {quoted(name)} is empty, with the impossible shape {tuple(shape)}")
        return count

    def allocate(self, size: int) -> None:
        """Call before making an array that is no view of the file: a small file may ask for many large ones."""
        self._allocated += size
        if self._allocated > self.limits.memory:
            raise LimitError(
                f"the model's weights take at least {self._allocated} bytes, and Limits.memory is {self.limits.memory}"
            )

    def widen(self, array: Array) -> Array:
        """float16 files are computed in float32, unless the user asks for less."""
        if array.dtype != FLOAT16:
            return array
        self.allocate(2 * array.nbytes)
        return array.astype(FLOAT32)

    def cast(self, x: str, dtype: np.dtype[Any]) -> str:
        """A cast in the file. One to float16 rounds, and then goes on in float32."""
        result = self.apply("Cast", x, to=dtype)
        return self.apply("Cast", result, to=FLOAT32) if dtype == FLOAT16 else result

    def name_result(self, result: str, name: str) -> None:
        """Gives the file's name to a tensor that was just made, or copies an older one."""
        nodes = self.graph.nodes
        if nodes and result not in self.taken and nodes[-1].outputs == [result]:
            nodes[-1].outputs[0] = name
        else:
            self.add("Identity", (result,), (name,))

    def finish(self, inputs: list[TensorSpec], outputs: list[TensorSpec]) -> Graph:
        """The graph, with casts between its float16 inputs and outputs and its float32 inside."""
        graph = self.graph
        graph.inputs, graph.outputs = inputs, outputs
        wide = {spec.name: self.fresh(spec.name) for spec in inputs + outputs if spec.dtype == FLOAT16}
        if wide:
            _rename(graph.nodes, wide)
            given = {spec.name for spec in inputs}
            first = [Node("Cast", (name,), (wide[name],), {"to": FLOAT32}) for name in wide if name in given]
            last = [Node("Cast", (wide[name],), (name,), {"to": FLOAT16}) for name in wide if name not in given]
            graph.nodes = first + graph.nodes + last
            for name in wide.keys() & self.constants.keys():
                self.constants[wide[name]] = self.constants.pop(name)
        return graph


def _rename(nodes: Iterable[Node], names: dict[str, str]) -> None:
    for node in nodes:
        for listed in (node.inputs, node.outputs, *(inner.outputs for inner in subgraphs_of(node).values())):
            listed[:] = [names.get(name, name) for name in listed]
        for inner in subgraphs_of(node).values():
            _rename(inner.nodes, names)


def no_such_tensor(name: str, names: Iterable[str]) -> ArgumentError:
    import difflib

    alike = difflib.get_close_matches(name, [each for each in names if each])
    hint = f"; it has {', '.join(map(quoted, alike))}" if alike else ""
    return ArgumentError(f"load: outputs names {quoted(name)}, and the model has no such tensor{hint}")

"""Works out every type for one set of input shapes, folds constants, and finds where the plan must be cut."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from pineon.compiler.editor import Editor
from pineon.definitions.builder import Builder, Tensor, ValueNeeded
from pineon.definitions.registry import require
from pineon.errors import Error, ModelError, UnsupportedError
from pineon.graph.limits import Budget
from pineon.graph.nodes import Node
from pineon.graph.problems import MALFORMED, Problems, blamed, quoted
from pineon.native.base import Array, TensorType


class Work(NamedTuple):
    """Nodes still to be run, in order."""

    nodes: Sequence[Node]
    constants: Mapping[str, Array]
    inputs: Sequence[str]
    outputs: Sequence[str]
    declared: Mapping[str, np.dtype[Any]]
    valued: frozenset[str] = frozenset()  # the inputs whose values, and not only shapes, decide the plan


class Inferred(NamedTuple):
    graph: Editor
    results: list[str]  # the names under which the graph's outputs are handed on
    rest: Work | None


def infer(work: Work, inputs: Mapping[str, TensorType | Array], budget: Budget, problems: Problems) -> Inferred:
    """Nodes that are unsupported go to `problems`; they and all that follows from them are left out."""
    inference = _Inference(work, budget)
    for name, given in inputs.items():
        inference.give(name, given)
    for node in work.nodes:
        try:
            inference.visit(node)
        except UnsupportedError as error:
            detail = str(error)
            problems.add(detail if node.op in detail else f"{node.op}: {detail}", node)
        except (Error, *MALFORMED) as error:
            raise blamed(node, error) from error
    return inference.finish()


class _Inference:
    def __init__(self, work: Work, budget: Budget) -> None:
        self.work = work
        made = (name for node in work.nodes for name in node.outputs)
        self.g = Editor(budget, (*work.inputs, *work.constants, *made))
        self.builder = Builder(budget)
        self.tensors: dict[str, Tensor] = {}
        self.names: dict[
            Tensor, str
        ] = {}  # in the editor, where a tensor that is merely passed on keeps its first name
        self.traceables: set[Tensor] = set()
        self.deferred: list[Node] = []
        self.late: set[str] = set()  # tensors whose types this segment cannot know
        self.valued: set[str] = set()
        self.trimmed: set[str] = set()  # outputs whose size is known only after the run
        for name, array in work.constants.items():
            self.give(name, array)

    def give(self, name: str, given: TensorType | Array) -> None:
        type = given if isinstance(given, TensorType) else TensorType(given.shape, given.dtype)
        self.g.budget.check(type)
        if isinstance(given, TensorType):
            self.bind(name, Tensor(type, np.empty(*type) if 0 in type.shape else None))
        else:
            self.bind(name, Tensor(type, given))

    def bind(self, name: str, tensor: Tensor) -> None:
        self.tensors[name] = tensor
        if self.names.setdefault(tensor, name) == name:
            self.g.types[name] = tensor.type
            if isinstance(tensor.array, np.ndarray):
                self.g.constants[name] = tensor.array

    def visit(self, node: Node) -> None:
        if not self.late.isdisjoint(node.inputs):
            return self.defer(node)
        if node.op == "Merge":  # of the branches of an If, only the one that was taken has results
            node = Node(
                "Identity", [name for name in node.inputs if name in self.tensors][:1] or node.inputs, node.outputs
            )
        if any(name and name not in self.tensors for name in node.inputs):
            return None
        inputs = [self.tensors[name] if name else None for name in node.inputs]
        if node.op == "DequantizeLinear" and all(x is None or x.known for x in inputs) and self.postpone(node, inputs):
            return None
        definition = require(node.op)
        try:
            results = self.builder.lower(node, definition, inputs)
        except ValueNeeded as needed:
            unknown = [(name, x) for name, x in zip(node.inputs, inputs, strict=True) if x is not None and not x.known]
            self.valued.add(next((name for name, x in unknown if x is needed.tensor), unknown[-1][0]))
            return self.defer(node)
        if node.op == "Gate" and not results:
            return None

        outputs = {}
        for position, name in enumerate(node.outputs):
            y = results[position] if position < len(results) else None
            if name and y is None:
                raise UnsupportedError(f"{node.op} with output {position + 1}")
            if name and y is not None:
                outputs[name] = y
        if all(self.traceable(y, definition.inline) for y in outputs.values()):
            for name, y in outputs.items():
                self.trace(y, node)
                self.tensors[name] = y
            return None
        self.keep(node, outputs)
        return None

    def keep(self, node: Node, outputs: Mapping[str, Tensor]) -> None:
        inputs = [name and self.names[self.tensors[name]] for name in node.inputs]
        names = [name if name in outputs and not outputs[name].known else "" for name in node.outputs]
        kept = Node(node.op, inputs, names, node.attributes, node.name)
        for name, y in outputs.items():
            if y.origin[0] == "trim":
                self.trimmed.add(name)
                self.late.add(name)
                self.g.types[name] = y.type
            else:
                self.bind(name, y if y.known else Tensor(y.type))
        self.g.insert(kept)

    def defer(self, node: Node) -> None:
        self.deferred.append(node)
        self.late.update(filter(None, node.outputs))

    def postpone(self, node: Node, inputs: Sequence[Tensor | None]) -> bool:
        """Keeps 8-bit weights as they are, for the quantisation pass, though they still count as known."""
        if not inputs[0] or not inputs[0].size or any(x is not None and callable(x.array) for x in inputs):
            return False
        definition = require(node.op)
        y = self.builder.lower(node, definition, [Tensor(inputs[0].type), *inputs[1:]])[0]
        assert y is not None
        name = node.outputs[0]
        self.keep(node, {name: y})

        builder = Builder(self.g.budget)

        def value() -> Array:
            folded = builder.lower(node, definition, inputs)[0]
            assert folded is not None
            return builder.value(folded)

        self.tensors[name].array = value
        return True

    def traceable(self, y: Tensor, inline: bool) -> bool:
        """Whether a tensor is a constant, a view, or for an inlined definition made by other operators."""
        if y in self.names or y.known or y in self.traceables:
            return True
        method, *arguments = y.origin
        if method in ("reshape", "slice"):
            return self.traceable(arguments[0], inline)
        if not inline or method not in ("concat", "apply"):
            return False
        sources = arguments[0] if method == "concat" else arguments[1]
        if all(x is None or self.traceable(x, inline) for x in sources):
            self.traceables.add(y)
        return y in self.traceables

    def trace(self, y: Tensor, node: Node) -> str:
        """Adds the builder's calls as nodes. So passes meet every view as a plain Reshape or Slice."""
        if y in self.names:
            return self.names[y]
        g = self.g
        method, *arguments = y.origin
        if y.known:
            name = g.constant(self.builder.value(y))
            g.budget.hold_array(g.constants[name])
        elif method == "reshape":
            name = g.reshaped(self.trace(arguments[0], node), y.shape, node)
        elif method == "slice":
            axis, start, stop = arguments[1:]
            name = g.sliced(self.trace(arguments[0], node), axis, start, stop, node)
        elif method == "concat":
            name = g.add("Concat", [self.trace(x, node) for x in arguments[0]], {"axis": arguments[1]}, node, y.type)
        else:
            op, inputs, attributes = arguments
            names = ["" if x is None else self.trace(x, node) for x in inputs]
            name = g.add(op, names, attributes, node, y.type)
        self.names[y] = name
        return name

    def check_dtypes(self) -> None:
        for name, dtype in self.work.declared.items():
            made = self.g.types[name] if name in self.trimmed else self.tensors.get(name)
            if made is not None and made.dtype != dtype:
                raise ModelError(f"the file declares tensor {quoted(name)} as {dtype}, but its value is {made.dtype}")

    def finish(self) -> Inferred:
        self.check_dtypes()
        later = {name for node in self.deferred for name in node.outputs}
        read = dict.fromkeys(name for node in self.deferred for name in node.inputs if name not in later)
        ready = [name for name in self.work.outputs if name not in later]
        constants, weights, inputs = {}, [], []
        for name in read:
            x = self.tensors.get(name)
            source = self.g.producer(self.names[x], "DequantizeLinear") if x is not None and x.known else None
            if source is not None:
                # The weights move on in 8 bits.
                weights.append(Node(source.op, source.inputs, [name], source.attributes, source.name))
                constants.update({part: self.g.constants[part] for part in source.inputs if part})
            elif x is not None and x.known:
                constants[name] = self.builder.value(x)
            elif x is not None or name in self.trimmed:
                inputs.append(name)
        wanted = [*ready, *(name for name in inputs if name not in self.work.inputs)]
        results = [name for name in dict.fromkeys(wanted) if name in self.tensors or name in self.trimmed]
        self.g.set_outputs(name if name in self.trimmed else self.names[self.tensors[name]] for name in results)
        outputs = [name for name in self.work.outputs if name in later]
        rest = Work([*weights, *self.deferred], constants, inputs, outputs, self.work.declared, frozenset(self.valued))
        return Inferred(self.g, results, rest if self.deferred else None)

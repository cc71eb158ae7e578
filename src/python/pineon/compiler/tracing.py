"""Works out every type in terms of the free sizes, folds what is constant, and finds where the graph must be cut.

It is cut before a subgraph, and before a node whose size depends on values. What follows is traced when a run gets
there, with those values as new free sizes.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from pineon.compiler.rewriting.editor import Editor
from pineon.compiler.work import Call, Free, Pattern, Port, Work
from pineon.definitions.builder import Builder
from pineon.definitions.registry import traits
from pineon.definitions.sizes import are_whole
from pineon.definitions.tensor import Applied, Joined, Reshaped, Sliced, Tensor, Trimmed, ValueNeeded
from pineon.errors import Error, ModelError, ShapeError, UnsupportedError
from pineon.graph.budget import Budget
from pineon.graph.nodes import CONTROLS, Node, Subgraph, own_inputs, subgraphs_of
from pineon.graph.problems import MALFORMED, Problems, blamed, quoted
from pineon.graph.specs import held_name
from pineon.native.base import Array
from pineon.records import NamedTuple
from pineon.shapes.dims import any_free, settled
from pineon.store.store import Store


class Traced(NamedTuple):
    graph: Editor
    results: list[str]  # the names under which the graph's outputs are handed on
    calls: list[Call]  # to run next
    rest: Work | None  # and after those


def trace(work: Work, inputs: Mapping[str, Tensor], budget: Budget, store: Store) -> Traced:
    tracer = _Tracer(work, budget, store)
    for name, x in inputs.items():
        tracer.give(name, x)
    tracer.visit_all(work.nodes)
    if tracer.problems:
        raise tracer.problems.error()
    return tracer.finish()


def _all_names(nodes: Iterable[Node]) -> Iterable[str]:
    for node in nodes:
        yield from node.outputs
        for inner in subgraphs_of(node).values():
            yield from _all_names(inner.nodes)


def _pattern(sizes: Iterable[int]) -> Pattern:
    return tuple(Free(id(size)) if any_free([size]) else size for size in map(settled, sizes))


class _Tracer:
    def __init__(self, work: Work, budget: Budget, store: Store) -> None:
        self.work = work
        self.problems = Problems()
        self.g = Editor(budget, store, {*work.inputs, *work.constants, *_all_names(work.nodes)})
        self.builder = Builder(budget, store)
        self.tensors: dict[str, Tensor] = {}
        self.names: dict[Tensor, str] = {}  # in the editor, where a tensor that is passed on keeps its first name
        self.traceables: set[Tensor] = set()
        self.from_sizes: dict[str, Node] = {}  # made by steps, though no input's value goes into them
        self.calls: list[Node] = []
        self.deferred: list[Node] = []
        self.late: set[str] = set()  # tensors whose types cannot be known before the cut
        self.valued: set[str] = set()
        self.trimmed: dict[str, int] = {}  # outputs with an axis whose size is known only after the run
        for name, array in work.constants.items():
            self.give(name, self.builder.constant(array))

    def give(self, name: str, x: Tensor) -> None:
        self.g.budget.check(x.type)
        self.bind(name, self.builder.constant(np.empty(*x.type)) if not x.known and 0 in x.shape else x)

    def bind(self, name: str, tensor: Tensor) -> None:
        self.tensors[name] = tensor
        if self.names.setdefault(tensor, name) == name:
            self.g.types[name] = tensor.type
            if tensor.array is not None and not callable(tensor.array):
                self.g.constants[name] = tensor.array
            elif tensor.sizes is not None:
                self.g.sizes[name] = tensor.sizes

    def visit_all(self, nodes: Iterable[Node]) -> None:
        """Nodes that are unsupported go to `problems`; they and all that follows from them are left out."""
        for node in nodes:
            try:
                branch = self.visit(node)
            except UnsupportedError as error:
                detail = str(error)
                self.problems.add(detail if node.op in detail else f"{node.op}: {detail}", node)
            except (Error, *MALFORMED) as error:
                raise blamed(node, error) from error
            else:
                if branch:
                    results = zip(branch.outputs, node.outputs, strict=True)
                    handed_on = [Node("Identity", [x], [y], name=node.name) for x, y in results if y]
                    self.visit_all([*branch.nodes, *handed_on])

    def visit(self, node: Node) -> Subgraph | None:
        """Gives the branch that stands for an If whose condition is known."""
        if node.op == "If" and (condition := self.tensors.get(node.inputs[0])) and condition.static:
            branch: Subgraph = node.attributes["then_branch" if truth(self.builder.value(condition)) else "else_branch"]
            return branch
        if not self.late.isdisjoint(node.inputs):
            self.defer(node, self.deferred)
        elif any(name and name not in self.tensors for name in node.inputs):
            pass  # it follows from a node that is unsupported
        elif node.op in CONTROLS:
            self.defer(node, self.calls)
        else:
            self.lower(node)
        return None

    def inputs_of(self, node: Node) -> list[Tensor | None]:
        return [self.tensors[name] if name else None for name in node.inputs]

    def lower(self, node: Node) -> None:
        inputs = self.inputs_of(node)
        if node.op == "DequantizeLinear" and all(x is None or x.known for x in inputs) and self.postpone(node, inputs):
            return None
        try:
            results = self.builder.lower(node, inputs)
        except ValueNeeded as needed:
            unknown = [(name, x) for name, x in zip(node.inputs, inputs, strict=True) if x is not None and not x.static]
            name = next((name for name, x in unknown if x is needed.tensor), unknown[-1][0])
            if name in self.from_sizes:
                self.pin(name)
                return self.lower(node)
            self.valued.add(name)
            return self.defer(node, self.deferred)

        outputs = {}
        for position, name in enumerate(node.outputs):
            y = results[position] if position < len(results) else None
            if name and y is None:
                raise UnsupportedError(f"{node.op} with output {position + 1}")
            if name and y is not None:
                outputs[name] = y
        if all(x is None or x.static or name in self.from_sizes for name, x in zip(node.inputs, inputs, strict=True)):
            self.from_sizes |= {name: node for name, y in outputs.items() if not y.static}
        if not all(self.traceable(y, traits(node).inline) for y in outputs.values()):
            return self.keep(node, outputs)
        for name, y in outputs.items():
            self.trace(y, node)
            self.tensors[name] = y
        return None

    def pin(self, name: str) -> None:
        """Works out now a tensor that follows from sizes alone, by arithmetic that `Dim` cannot follow."""
        wanted, nodes, b = {name}, dict[Node, None](), self.builder
        for made, node in reversed(self.from_sizes.items()):
            if made in wanted:
                wanted.update(node.inputs)
                nodes[node] = None
        for node in reversed(nodes):
            results = b.lower(node, [x and b.constant(b.value(x)) for x in self.inputs_of(node)])
            for made, y in zip(node.outputs, results, strict=False):
                if self.from_sizes.pop(made, None) and y is not None and y.known:
                    self.tensors[made] = y
                    self.trace(y, node)

    def keep(self, node: Node, outputs: Mapping[str, Tensor]) -> None:
        inputs = [name and self.names[self.tensors[name]] for name in node.inputs]
        names = [name if name in outputs and not outputs[name].static else "" for name in node.outputs]
        for name, y in outputs.items():
            if isinstance(y.origin, Trimmed):
                self.trimmed[name] = y.origin.axis
                self.late.add(name)
                self.g.types[name] = y.type
            else:
                self.bind(name, y if y.static else Tensor(y.type))
        self.g.insert(Node(node.op, inputs, names, node.attributes, node.name))

    def defer(self, node: Node, to: list[Node]) -> None:
        to.append(node)
        self.late.update(filter(None, node.outputs))

    def postpone(self, node: Node, inputs: Sequence[Tensor | None]) -> bool:
        """Keeps 8-bit weights as they are, for the quantisation pass, though they still count as known."""
        if not inputs[0] or not inputs[0].size or any(x is not None and callable(x.array) for x in inputs):
            return False
        y = self.builder.lower(node, [Tensor(inputs[0].type), *inputs[1:]])[0]
        assert y is not None
        name, builder = node.outputs[0], Builder(self.g.budget, self.g.store)
        self.keep(node, {name: y})

        def value() -> Array:
            folded = builder.lower(node, inputs)[0]
            assert folded is not None
            return builder.weight(folded)

        self.tensors[name].array = value
        return True

    def traceable(self, y: Tensor, inline: bool) -> bool:
        """Whether a tensor is a constant, a view, or for an inlined definition made by other operators."""
        if y in self.names or y.static or y in self.traceables:
            return True
        match y.origin:
            case Reshaped(x) | Sliced(x):
                return self.traceable(x, inline)
            case Joined(sources) | Applied(_, sources) if inline:
                if all(x is None or self.traceable(x, inline) for x in sources):
                    self.traceables.add(y)
        return y in self.traceables

    def trace(self, y: Tensor, node: Node) -> str:
        """Adds the builder's calls as nodes. So passes meet every view as a plain Reshape or Slice."""
        if y in self.names:
            return self.names[y]
        g = self.g
        match y.origin:
            case _ if y.static:
                name = g.static(y)
                if y.known:
                    g.budget.hold_array(g.constants[name])
            case Reshaped(x):
                name = g.reshaped(self.trace(x, node), y.shape, node)
            case Sliced(x, axis, start, stop):
                name = g.sliced(self.trace(x, node), axis, start, stop, node)
            case Joined(parts, axis):
                name = g.add("Concat", [self.trace(x, node) for x in parts], {"axis": axis}, node, y.type)
            case Applied(op, inputs, attributes):
                name = g.add(op, ["" if x is None else self.trace(x, node) for x in inputs], attributes, node, y.type)
        self.names[y] = name
        return name

    def check_dtypes(self) -> None:
        for name, dtype in self.work.declared.items():
            made = self.g.types[name] if name in self.trimmed else self.tensors.get(name)
            if made is not None and made.dtype != dtype:
                raise ModelError(f"the file declares tensor {quoted(name)} as {dtype}, but its value is {made.dtype}")

    def later(self, nodes: Sequence[Node], outputs: Sequence[str], arguments: Mapping[str, Port]) -> Work:
        """The work of some nodes after the cut, with all that they take from before it."""
        constants: dict[str, Array] = {}
        inputs, weights = dict(arguments), []
        for name in Subgraph([*inputs], [*nodes], [*outputs]).captures():
            x = self.tensors.get(name)
            if x is None:  # a call's result, or a trimmed one
                inputs[name] = Port(self.trimmed_shape(name) if name in self.trimmed else None, name in self.valued)
            elif x.known and (source := self.g.producer(self.names[x], "DequantizeLinear")):
                # The weights move on in 8 bits.
                weights.append(Node(source.op, source.inputs, [name], source.attributes, source.name))
                constants.update({part: self.g.constants[part] for part in source.inputs if part})
            elif (turn := self.g.producer(self.names[x], "Transpose")) and turn.inputs[0] == held_name(name):
                # A cache moves on as it is held, so that it can still grow in place.
                weights.append(Node(turn.op, turn.inputs, [name], turn.attributes, turn.name))
                inputs[turn.inputs[0]] = Port(_pattern(self.g.shape(turn.inputs[0])))
            elif x.known:
                constants[name] = self.builder.weight(x)
            elif x.sizes is not None and are_whole(x.sizes.flat):
                inputs[name] = Port(x.shape, True, _pattern(x.sizes.flat))
            else:
                inputs[name] = Port(_pattern(x.shape), name in self.valued)
        return Work([*weights, *nodes], constants, inputs, outputs, self.work.declared)

    def trimmed_shape(self, name: str) -> Pattern:
        sizes = _pattern(self.g.shape(name)) or ()
        return tuple(Free() if axis == self.trimmed[name] else size for axis, size in enumerate(sizes))

    def call(self, node: Node) -> Call:
        own = [name for name in own_inputs(node) if name]
        constants = {name: self.builder.value(self.tensors[name]) for name in own if self.tensors[name].known}
        keys = ("body",) if node.op == "Loop" else ("then_branch", "else_branch")
        subgraphs = [node.attributes[key] for key in keys]
        bodies = [self.later(inner.nodes, inner.outputs, dict.fromkeys(inner.inputs, Port())) for inner in subgraphs]
        return Call(node, constants, bodies)

    def finish(self) -> Traced:
        self.check_dtypes()
        calls = [*map(self.call, self.calls)]
        deferred = {name for node in self.deferred for name in node.outputs}
        rest = self.later(self.deferred, [name for name in self.work.outputs if name in deferred], {})
        read = [*rest.inputs, *(name for call in calls for name in call.node.inputs)]
        known = {name for name in read if name in self.tensors and self.tensors[name].known}
        carried = [name for name in read if name not in self.work.inputs and name not in known]
        wanted = dict.fromkeys([*self.work.outputs, *carried])
        results = [name for name in wanted if name in self.tensors or name in self.trimmed]
        self.g.set_outputs(name if name in self.trimmed else self.names[self.tensors[name]] for name in results)
        self.g.sweep()
        return Traced(self.g, results, calls, rest if self.deferred else None)


def truth(condition: Array) -> bool:
    if condition.size != 1:
        raise ShapeError(f"a condition is one value, and not of shape {condition.shape}")
    return bool(condition.item())

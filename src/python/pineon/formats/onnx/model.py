"""Walks an ONNX model: its inputs and outputs, its nodes, and the functions and branches that they call."""

from __future__ import annotations

import weakref
from collections import ChainMap
from collections.abc import Mapping, Sequence, Set
from typing import Any

from pineon.errors import ModelError, UnsupportedError
from pineon.formats.files import ModelFile
from pineon.formats.onnx import blocks, contrib, control, quantized, randomness, schemas, transformers, upgrades
from pineon.formats.onnx.nodes import Attribute, Body, FileNode, NodeReader, qualified
from pineon.formats.onnx.protobuf import Message
from pineon.formats.onnx.sequences import Sequences
from pineon.formats.onnx.tensors import NAME, TensorReader, dtype_of, has_nibbles
from pineon.formats.writer import LONGEST_OPERATOR, Refusal, Writer, importing, no_such_tensor
from pineon.graph.limits import Bounds
from pineon.graph.nodes import Graph, Node
from pineon.graph.problems import quoted
from pineon.graph.specs import TensorSpec
from pineon.native.types import FLOAT32
from pineon.records import NamedTuple

RULES = upgrades.RULES | quantized.RULES | contrib.RULES | blocks.RULES | transformers.RULES | randomness.RULES

# The fields of ModelProto, and of GraphProto.
_READ_NIBBLES = "DequantizeLinear", "GatherBlockQuantized"
_IR_VERSION, _GRAPH, _OPSETS, _PROPERTIES, _FUNCTIONS = 1, 7, 8, 14, 25
_NODES, _INITIALIZERS, _INPUTS, _OUTPUTS, _VALUES, _SPARSE_INITIALIZERS = 1, 5, 11, 12, 13, 15


class _Function(NamedTuple):
    inputs: list[str]
    outputs: list[str]
    defaults: dict[str, Attribute]
    opset: int
    body: Body


class _Scope(NamedTuple):
    """`names` maps the tensors of a function or a branch to the graph's; the main graph's keep their own."""

    names: Mapping[str, str]
    arguments: Mapping[str, Attribute]
    opset: int
    depth: int


def read(file: ModelFile, limits: Bounds, fed: Set[str], outputs: Sequence[str] | None) -> Graph:
    data = file.data
    try:
        model = Message(data)
    except ModelError as error:
        if data[:1] == b"\x08":
            raise
        raise ModelError(f"this is not an ONNX or TFLite model: it starts with {bytes(data[:8])!r}") from error
    if _GRAPH not in model:
        raise ModelError("this is not an ONNX or TFLite model, or it is cut off: it holds no graph")
    if _OPSETS not in model and model.integer(_IR_VERSION) >= 3:
        raise ModelError("the ONNX file is cut off or damaged: it names no opset")
    with importing():
        return _Importer(model, limits, file).run(fed, outputs)


def _opset(imports: list[Message], default: int) -> int:
    opset = max((entry.integer(2) for entry in imports if entry.text(1) in ("", "ai.onnx")), default=default)
    if opset < 1:
        raise ModelError(f"the ONNX file is damaged: its opset is {opset}")
    if opset > schemas.NEWEST_OPSET:
        raise UnsupportedError(f"the model has ONNX opset {opset}; export it with {schemas.NEWEST_OPSET} or older")
    return opset


class _Importer(Writer):
    def __init__(self, model: Message, limits: Bounds, file: ModelFile) -> None:
        super().__init__(limits, "onnx")
        self._model = model
        self._tensors = TensorReader(weakref.proxy(self), file)  # a cycle would keep the file in memory
        self._reader = NodeReader(self._tensors)
        self.sequences = Sequences(weakref.proxy(self))
        self._opset = _opset(model.messages(_OPSETS), default=1)
        self._work = 0
        self._sizes: dict[str, int] = {}
        self.check_nodes(model.count(_FUNCTIONS))
        self._functions = {
            qualified(message.text(10), message.text(1), message.text(13)): _Function(
                message.texts(4),
                message.texts(5),
                self._reader.attributes(message, 11, 1),
                _opset(message.messages(9), self._opset),
                self._reader.body(message, 7, 1),
            )
            for message in model.messages(_FUNCTIONS)
        }

    def run(self, fed: Set[str], wanted: Sequence[str] | None) -> Graph:
        model, message = self._model, self._model.message(_GRAPH)
        body = self._reader.body(message, _NODES, 0)
        if self._functions:
            self.check_nodes(self._inlined_size(body, 0))
        initializers = {name: stored for name, stored in self._initializers(message).items() if name not in fed}
        listed = message.messages(_INPUTS)
        inputs = [self._spec(value) for value in listed if value.text(1) not in initializers]
        results = message.messages(_OUTPUTS)
        outputs = [self._spec(value) for value in results]
        if wanted:
            names = {*initializers, *(x.name for x in inputs), *(y for node in body.nodes for y in node.outputs)}
            if missing := [name for name in wanted if not name or name not in names]:
                raise no_such_tensor(missing[0], names)
            known = {value.text(1): value for value in (*message.messages(_VALUES), *listed, *results)}
            results = [known[name] for name in wanted if name in known]
            outputs = [self._spec(known[name]) if name in known else TensorSpec(name, None, FLOAT32) for name in wanted]
        self.taken.update(initializers, (spec.name for spec in inputs + outputs))
        for node in body.nodes:
            self.taken.update(node.inputs, node.outputs)
        self._load(initializers, {}, body)
        self._import(body, _Scope({}, {}, self._opset, 0))

        if model.integer(_IR_VERSION) >= 4:  # before that, every weight had to be listed among the inputs
            optional = (value for value in listed if value.text(1) in initializers and value.text(1) in self.constants)
            self.graph.optional_inputs = [*map(self._spec, optional)]
        graph = self.finish(inputs, outputs)
        typed = {value.text(1) for value in results if value.message(2).message(1).integer(1)}
        graph.declared = {spec.name: spec.dtype for spec in outputs if spec.name in typed}
        graph.metadata = {entry.text(1): entry.text(2) for entry in model.messages(_PROPERTIES)} | {
            "onnx.producer_name": model.text(2),
            "onnx.domain": model.text(4),
            "onnx.version": str(model.integer(5)),
            "onnx.description": model.text(6),
            "onnx.graph_name": message.text(2),
            "onnx.graph_description": message.text(10),
        }
        return graph

    def _spec(self, value: Message) -> TensorSpec:
        name, kind = value.text(1), value.message(2)
        tensor = kind.message(1)
        try:
            if 1 not in kind and kind.size:
                raise Refusal("a sequence, map or optional type")
            dtype = dtype_of(tensor.integer(1) or 1)
        except Refusal as refusal:
            self.graph.unsupported.append(f"input or output {quoted(name)} with {refusal}")
            return TensorSpec(name, None, FLOAT32)
        if 2 not in tensor:
            return TensorSpec(name, None, dtype)
        dims = tensor.message(2)
        self.check_rank(name, dims.count(1))
        sizes = dims.messages(1)
        shape = tuple(size.integer(1) if 1 in size and size.integer(1) >= 0 else None for size in sizes)
        return TensorSpec(name, shape, dtype, dim_names=tuple(size.text(2) or None for size in sizes))

    def _initializers(self, graph: Message) -> dict[str, tuple[Message, bool]]:
        """Each stored tensor by name, and whether it is sparse."""
        self.check_nodes(sum(map(graph.count, (_INITIALIZERS, _SPARSE_INITIALIZERS, _INPUTS, _OUTPUTS))) // 8)
        found = {tensor.text(NAME): (tensor, False) for tensor in graph.messages(_INITIALIZERS)}
        return found | {tensor.message(1).text(NAME): (tensor, True) for tensor in graph.messages(_SPARSE_INITIALIZERS)}

    def _load(self, initializers: dict[str, tuple[Message, bool]], names: Mapping[str, str], body: Body) -> None:
        # Bytes can stand for 4-bit integers only where nothing is computed in them.
        others = {name for node in body.nodes if not node.op.endswith(_READ_NIBBLES) for name in node.inputs}
        for name, (tensor, sparse) in initializers.items():
            try:
                array = self._tensors.sparse(tensor) if sparse else self._tensors.dense(tensor, name not in others)
            except Refusal as refusal:
                self.origin = name
                self.add(f"a constant with {refusal}", (), (names.get(name, name),))
            else:
                self.constants[names.get(name, name)] = array
                if not sparse and has_nibbles(tensor):
                    self.nibble_constants.add(names.get(name, name))

    def _inlined_size(self, body: Body, depth: int) -> int:
        """Counted before any is inlined, because a few functions that call each other can stand for billions."""
        self.check_depth(depth)
        size = body.size
        for node in body.nodes:
            if node.op in self._functions:
                if node.op not in self._sizes:
                    self._sizes[node.op] = self._inlined_size(self._functions[node.op].body, depth + 1)
                size += self._sizes[node.op]
            size += sum(self._inlined_size(value, depth + 1) for kind, value in node.attributes.values() if kind == "g")
        return size

    def _charge(self, size: int) -> None:
        self._work += size
        self.check_nodes(self._work)

    def _import(self, body: Body, scope: _Scope) -> None:
        self.check_depth(scope.depth)
        self._charge(body.size if scope.depth else len(body.nodes))
        names = scope.names
        for node in body.nodes:
            if scope.depth:
                node = node._replace(
                    inputs=[names.get(name, name) for name in node.inputs],
                    outputs=[names.get(name, name) for name in node.outputs],
                    attributes=_bound(node.attributes, scope.arguments),
                )
                self._charge(sum(len(value) for kind, value in node.attributes.values() if kind.isupper()) // 256)
            self.origin = node.name or next(filter(None, node.outputs), node.op)
            try:
                self._import_node(node, scope)
            except Refusal as refusal:
                self.add(f"{node.op} with {refusal}", node.inputs, node.outputs)
            except ModelError as error:
                if scope.depth:
                    raise
                raise type(error)(f"node {quoted(self.origin)} ({quoted(node.op)}): {error}") from None

    def _import_node(self, source: FileNode, scope: _Scope) -> None:
        if source.op in self._functions:
            return self._call(self._functions[source.op], source, scope)
        schema = schemas.find(source.op)
        if schema is None:
            # No operator of the IR has a dot in its name, so `load` lists this one as missing.
            op = source.op[:LONGEST_OPERATOR]
            return self.add(op if "." in op else f"ai.onnx.{op}", source.inputs, source.outputs)
        node = Node(source.op, source.inputs, source.outputs, _checked(source, schema), self.origin)
        while node.inputs and not node.inputs[-1]:
            node.inputs.pop()
        if not schema.fewest_inputs <= len(source.inputs) or len(node.inputs) > schema.most_inputs:
            raise ModelError(f"it cannot have {len(source.inputs)} inputs")
        if not node.outputs:
            raise ModelError("it has no outputs")
        if node.op in control.RULES:
            control.RULES[node.op](self, node, _Bodies(self, scope))
        elif self.sequences.takes(node):
            self.sequences.add_node(node)
        elif node.op in RULES:
            result = RULES[node.op](self, node, scope.opset)
            if isinstance(result, Node):
                self.graph.nodes.append(result)
            elif result:
                self.name_result(result, node.outputs[0])
        else:
            self.graph.nodes.append(node)

    def _local_names(self, body: Body) -> dict[str, str]:
        names = {name: self.fresh(name) for node in body.nodes for name in node.outputs if name}
        self.taken.update(names.values())
        return names

    def _call(self, function: _Function, node: FileNode, scope: _Scope) -> None:
        if len(node.inputs) > len(function.inputs) or len(node.outputs) > len(function.outputs):
            raise ModelError("it has more inputs or outputs than its function")
        self._charge(len(function.inputs) // 16)
        names = dict.fromkeys(function.inputs, "") | dict(zip(function.inputs, node.inputs, strict=False))
        names |= self._local_names(function.body)
        arguments = ChainMap(node.attributes, function.defaults)
        self._import(function.body, _Scope(names, arguments, function.opset, scope.depth + 1))
        for inner, outer in zip(function.outputs, node.outputs, strict=False):
            if outer:
                self.rename(names.get(inner, ""), outer)

    def rename(self, name: str, new_name: str) -> None:
        """For a tensor or a sequence."""
        node = Node("Identity", (name,), (new_name,), name=self.origin)
        if self.sequences.takes(node):
            self.sequences.add_node(node)
        else:
            self.graph.nodes.append(node)

    def import_body(self, body: Body, scope: _Scope, arguments: Sequence[str]) -> list[str]:
        """Adds the nodes of a branch or a loop's body under names of their own, and gives its results."""
        if scope.depth:  # a function may have us read the same branch many times
            fields = _INITIALIZERS, _SPARSE_INITIALIZERS, _INPUTS, _OUTPUTS
            self._charge(sum(map(body.message.count, fields)) + sum(map(body.message.bytes_in, fields)) // 1024)
        initializers = self._initializers(body.message)
        formals = [name for value in body.message.messages(_INPUTS) if (name := value.text(1)) not in initializers]
        if len(formals) != len(arguments):
            raise ModelError(f"its subgraph has {len(formals)} inputs, and is given {len(arguments)}")
        local = {name: self.fresh(name) for name in initializers} | self._local_names(body)
        names: Any = ChainMap(local | dict(zip(formals, arguments, strict=True)), scope.names)  # type: ignore[arg-type]
        self._load(initializers, names, body)
        self._import(body, scope._replace(names=names, depth=scope.depth + 1))
        return [names.get(value.text(1), value.text(1)) for value in body.message.messages(_OUTPUTS)]


class _Bodies(NamedTuple):
    importer: _Importer
    scope: _Scope

    @property
    def opset(self) -> int:
        return self.scope.opset

    def add(self, body: Body, *arguments: str) -> list[str]:
        return self.importer.import_body(body, self.scope, arguments)

    @property
    def sequences(self) -> Sequences:
        return self.importer.sequences

    def rename(self, name: str, new_name: str) -> None:
        self.importer.rename(name, new_name)

    def outputs(self, body: Body, first: int) -> list[TensorSpec]:
        return [*map(self.importer._spec, body.message.messages(_OUTPUTS)[first:])]


def _bound(attributes: dict[str, Attribute], arguments: Mapping[str, Attribute]) -> dict[str, Attribute]:
    """Replaces references to a function's attributes. One that the caller left out is left out."""
    return {
        name: arguments[attribute.value] if attribute.kind == "@" else attribute
        for name, attribute in attributes.items()
        if attribute.kind != "@" or attribute.value in arguments
    }


def _checked(node: FileNode, schema: schemas.Schema) -> dict[str, Any]:
    values = {}
    for name, (kind, value) in node.attributes.items():
        expected = schema.attributes.get(name)
        if kind == "!":
            raise Refusal(value)
        if kind == expected:
            values[name] = value
        elif expected is not None:
            raise ModelError(f"attribute {quoted(name)} has the wrong type")
        elif name != "consumed_inputs":  # the first opsets' hint about memory
            raise Refusal(f"attribute {quoted(name)}")
    return values

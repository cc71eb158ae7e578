"""Walks a TFLite model: its inputs and outputs, its operators, and the subgraphs that composite ones stand for."""

from __future__ import annotations

import weakref
from collections.abc import Sequence

from pineon.errors import ModelError, UnsupportedError
from pineon.formats.tflite import builtins, description, metadata
from pineon.formats.tflite.flatbuffer import Flatbuffer, Table
from pineon.formats.tflite.operation import RULES, Operation, Rule, Subgraph
from pineon.formats.tflite.tensors import INT4, FileTensor, buffer_bytes
from pineon.formats.tflite.variables import Variables
from pineon.formats.writer import LONGEST_OPERATOR, Refusal, Writer, importing, no_such_tensor
from pineon.graph.limits import Bounds
from pineon.graph.nodes import Graph
from pineon.graph.problems import quoted
from pineon.graph.specs import Signature, TensorSpec
from pineon.native.types import FLOAT32
from pineon.store.region import Region

_CUSTOM = 32
_EDGE_TPU = "custom operator edgetpu-custom-op"


def all_rules() -> dict[str, Rule]:
    from pineon.formats.tflite import control, custom, recurrent, spectra  # noqa: F401 (most models start without them)

    return RULES


def read(file: Region, limits: Bounds, subgraph: int = 0, outputs: Sequence[str | int] | None = None) -> Graph:
    """A model with several signatures has a `subgraph` for each."""
    with importing():
        return _Importer(file, limits).run(subgraph, outputs)


def _operator_name(code: Table) -> str:
    number = max(code.scalar(0, "b"), code.scalar(3, "i"))  # the first slot ran out at 127
    if number == _CUSTOM:
        return f"custom operator {code.text(1)[:LONGEST_OPERATOR]}"
    return builtins.NAMES[number] if 0 <= number < len(builtins.NAMES) else f"builtin operator {number}"


class _Importer(Writer):
    def __init__(self, file: Region, limits: Bounds) -> None:
        super().__init__(limits, "tflite")
        self.file = file
        self._model = model = Flatbuffer(file.data).root()
        if (version := model.scalar(description.VERSION, "I")) != 3:
            raise ModelError(f"the TFLite file has schema version {version}, and every release reads only 3")
        self.buffers = model.tables(description.BUFFERS)
        self._subgraphs = model.tables(description.SUBGRAPHS)
        self._operators = [_operator_name(code) for code in model.tables(description.CODES)]
        self._count = 0
        self.variables = Variables(weakref.proxy(self))  # a cycle would keep the file in memory
        if _EDGE_TPU in self._operators:
            raise UnsupportedError(
                "this model is compiled for the Edge TPU, and runs only there; "
                "use the file that it was compiled from, usually the one without `_edgetpu` in its name"
            )

    @property
    def writer(self) -> Writer:
        return self

    def run(self, number: int, wanted: Sequence[str | int] | None) -> Graph:
        table, tensors = self._open(number)
        names: list[str] = [""] * len(tensors)
        edges = [
            index
            for index in table.integers(description.INPUTS) + table.integers(description.OUTPUTS)
            if 0 <= index < len(tensors)
        ]
        for index in (*edges, *range(len(tensors))):  # where names clash, the inputs and outputs keep theirs
            if not names[index]:
                name = tensors[index].name
                names[index] = name if name and name not in self.taken else self.fresh(name or "tensor")
                self.taken.add(names[index])
        subgraph = Subgraph(self, number, tensors, names)
        inputs = self._specs(subgraph, table.integers(description.INPUTS), is_input=True)
        self._import(table, subgraph)
        self.variables.finish()
        chosen = [each if isinstance(each, str) else names[each] for each in wanted or ()]
        if missing := [name for name in chosen if name not in names]:
            raise no_such_tensor(missing[0], names)
        outputs = self._specs(
            subgraph, tuple(map(names.index, chosen)) or table.integers(description.OUTPUTS), is_input=False
        )

        def named(indices: dict[str, int]) -> dict[str, str]:
            return {alias: names[subgraph.tensor(index).index] for alias, index in indices.items()}

        graph = self.finish(inputs, outputs)
        for key, signature in description.signatures(self._model).items():
            if signature.subgraph == number:
                graph.signatures[key] = Signature(named(signature.inputs), named(signature.outputs))
        for entry in self._model.tables(description.METADATA):
            if entry.text(0) == "TFLITE_METADATA" and (index := entry.scalar(1, "I")) < len(self.buffers):
                fields, graph.labels = metadata.read(buffer_bytes(self.buffers[index]), self._model.file.data)
                graph.metadata |= fields
                break
        graph.metadata = metadata.appended(self._model.file.data) | graph.metadata
        return graph

    def _open(self, number: int) -> tuple[Table, list[FileTensor]]:
        if not 0 <= number < len(self._subgraphs):
            raise ModelError(f"the TFLite file has no subgraph {number}, of {len(self._subgraphs)}")
        table = self._subgraphs[number]
        self._count += table.length(description.OPERATORS)
        self.check_nodes(max(self._count, table.length(description.TENSORS) // 8))
        return table, [FileTensor(tensor, index) for index, tensor in enumerate(table.tables(description.TENSORS))]

    def _specs(self, subgraph: Subgraph, indices: tuple[int, ...], is_input: bool) -> list[TensorSpec]:
        specs = {index: self._spec(subgraph, index, is_input) for index in dict.fromkeys(indices)}
        return [specs[index] for index in indices]

    def _spec(self, subgraph: Subgraph, index: int, is_input: bool) -> TensorSpec:
        tensor, name = subgraph.tensor(index), subgraph.names[index]
        self.check_rank(name, len(tensor.shape))
        try:
            (subgraph.made if is_input else subgraph.raw)(index)
            if tensor.dtype.kind == "c" or tensor.code == INT4:
                raise Refusal("dtype int4" if tensor.code == INT4 else "dtype complex64")
        except Refusal as refusal:
            self.graph.unsupported.append(f"input or output {quoted(name)} with {refusal}")
            return TensorSpec(name, None, FLOAT32)
        signature = tensor.shape_signature
        if len(signature) != len(tensor.shape) or (is_input and min(tensor.shape, default=0) < 0):
            raise ModelError(f"tensor {quoted(name)} has shape {tensor.shape} and shape signature {signature[:16]}")
        quantization = None
        if tensor.quantized:
            from pineon.native.quantization import Quantization

            scale, zero_point = tensor.parameters()
            if not scale.all():
                raise ModelError(f"{tensor.dtype} tensor {quoted(name)} cannot have the scale {scale.min()}")
            quantization = Quantization(scale, zero_point, tensor.axis if scale.ndim else None)
        shape = tuple(None if free < 0 else size for size, free in zip(tensor.shape, signature, strict=True))
        return TensorSpec(name, shape, tensor.dtype, quantization, default_shape=tensor.shape, tensor_index=index)

    def _import(self, table: Table, subgraph: Subgraph) -> None:
        for operator in table.tables(description.OPERATORS):
            code = operator.scalar(0, "I")
            if code >= len(self._operators):
                raise ModelError(f"the TFLite file refers to operator code {code}, of {len(self._operators)}")
            op = Operation(subgraph, operator, self._operators[code])
            self.origin = subgraph.names[op.output().index] if op.outputs else op.name
            first = len(self.graph.nodes)
            try:
                if rule := RULES.get(op.name) or all_rules().get(op.name):
                    rule(op)
                else:
                    self._leave_undefined(op, op.name, first)
            except Refusal as refusal:
                self._leave_undefined(op, f"{op.name} with {refusal}", first)
            except ModelError as error:
                if subgraph.depth:
                    raise
                raise type(error)(f"node {quoted(self.origin)} ({quoted(op.name)}): {error}") from None

    def _leave_undefined(self, op: Operation, what: str, first: int) -> None:
        """Adds a node that no definition matches, so that `load` lists it with all the others."""
        made = {name for node in self.graph.nodes[first:] for name in node.outputs}
        inputs = [op.subgraph.names[index] for index in op.inputs if index in op.subgraph.computed]
        outputs = [op.subgraph.made(index) for index in op.outputs]
        self.add(f"TFLite {what}", inputs, [name for name in outputs if name not in made])
        if not outputs:  # it has an effect of another kind, so it may not be dropped as dead
            self.graph.unsupported.append(f"TFLite {what}")

    def inline(self, number: int, arguments: Sequence[str], depth: int) -> list[str]:
        self.check_depth(depth)
        origin, (table, tensors) = self.origin, self._open(number)
        inner = Subgraph(self, number, tensors, [self.fresh(tensor.name) for tensor in tensors], depth)
        self.taken.update(inner.names, arguments)
        if len(inputs := table.integers(description.INPUTS)) != len(arguments):
            raise ModelError(f"its subgraph has {len(inputs)} inputs, and is given {len(arguments)}")
        for index, name in zip(inputs, arguments, strict=True):
            inner.names[inner.tensor(index).index] = name
            inner.made(index)
        self._import(table, inner)
        self.origin = origin
        return [
            inner.names[n] if inner.tensor(n).is_handle else inner.raw(n) for n in table.integers(description.OUTPUTS)
        ]

"""Builds TFLite files with LiteRT's own schema classes."""

from typing import NamedTuple

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema


class Tensor(NamedTuple):
    """`fed` tensors are the model's inputs, and other ones with data its constants."""

    data: np.ndarray | None
    shape: tuple
    dtype: np.dtype
    fed: bool = False
    scale: object = None
    zero_point: object = 0
    axis: int = 0
    fields: tuple = ()  # more of the schema's, as (name, value)


def const(data, dtype=None, *quantization, **fields):
    data = np.asarray(data, dtype or ("i4" if np.asarray(data).dtype == np.int64 else None))
    return Tensor(data, data.shape, data.dtype, False, *quantization)._replace(fields=tuple(fields.items()))


def fed(data, dtype=None, *quantization, **fields):
    return const(data, dtype, *quantization, **fields)._replace(fed=True)


def out(dtype="f4", *quantization, shape=()):
    return Tensor(None, shape, np.dtype(dtype), False, *quantization)


def table(kind, /, **fields):
    value = getattr(schema, kind + "T")()
    for key, field in fields.items():
        assert hasattr(value, key), key
        setattr(value, key, field)
    return value


class Op(NamedTuple):
    """`name` is a builtin's if it is in capitals. `options` is a `table`, or a custom operator's bytes."""

    name: str
    inputs: list
    outputs: list
    options: object = None


def _tensor(model, tensor, name):
    entry = table("Tensor", name=name, shape=list(tensor.shape), hasRank=True)
    entry.type = getattr(schema.TensorType, tensor.dtype.name.upper())
    if tensor.scale is not None:
        scales = np.atleast_1d(np.float32(tensor.scale))
        zeros = np.full(scales.size, tensor.zero_point, np.int64)
        entry.quantization = table(
            "QuantizationParameters", scale=scales, zeroPoint=zeros, quantizedDimension=tensor.axis
        )
    if tensor.data is not None and not tensor.fed:
        entry.buffer = len(model.buffers)
        model.buffers.append(table("Buffer", data=np.frombuffer(tensor.data.tobytes(), np.uint8)))
    for key, value in tensor.fields:
        setattr(entry, key, value)
    return entry


def add_subgraph(model, ops, inputs=None, outputs=None):
    """By default its outputs are those that no operator reads. Gives the arrays to feed it."""
    tensors = {id(t): t for op in ops for t in (*op.inputs, *op.outputs) if t is not None}
    tensors |= {id(t): t for t in (*(inputs or ()), *(outputs or ()))}
    index = {key: n for n, key in enumerate(tensors)} | {id(None): -1}
    read = {id(t) for op in ops for t in op.inputs}
    subgraph = table("SubGraph", tensors=[_tensor(model, t, f"t{index[key]}") for key, t in tensors.items()])
    subgraph.inputs = [index[key] for key, t in tensors.items() if t.fed]
    subgraph.outputs = [index[id(t)] for op in ops for t in op.outputs if id(t) not in read]
    if inputs is not None:
        subgraph.inputs, subgraph.outputs = ([index[id(t)] for t in side] for side in (inputs, outputs))
    subgraph.operators = []
    for op in ops:
        entry = table("Operator", opcodeIndex=len(model.operatorCodes))
        entry.inputs, entry.outputs = ([index[id(t)] for t in side] for side in (op.inputs, op.outputs))
        code = getattr(schema.BuiltinOperator, op.name if op.name.isupper() else "CUSTOM")
        model.operatorCodes.append(table("OperatorCode", builtinCode=code, deprecatedBuiltinCode=min(code, 127)))
        model.operatorCodes[-1].version = 2 if op.name == "BROADCAST_TO" else 1  # LiteRT has no first version of it
        kind = type(op.options).__name__[:-1]
        if not op.name.isupper():
            model.operatorCodes[-1].customCode, entry.customOptions = op.name, list(op.options or b"")
        elif hasattr(schema.BuiltinOptions2, kind):
            entry.builtinOptions2Type, entry.builtinOptions2 = getattr(schema.BuiltinOptions2, kind), op.options
        elif op.options is not None:
            entry.builtinOptionsType, entry.builtinOptions = getattr(schema.BuiltinOptions, kind), op.options
        subgraph.operators.append(entry)
    model.subgraphs.append(subgraph)
    return [t.data for t in tensors.values() if t.fed]


def model_of(*ops):
    """The schema's object, to change or `pack`, and the arrays to feed it."""
    model = table("Model", version=3, buffers=[table("Buffer")], operatorCodes=[], subgraphs=[])
    return model, add_subgraph(model, ops)


def pack(model):
    builder = flatbuffers.Builder(1024)
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())

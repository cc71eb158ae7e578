"""Models that ignore their photo and give set outputs, to test what is made of those."""

import io
import zipfile

import numpy as np
import pytest


def canned_model(path, *outputs, side=64, last="Identity", **metadata):
    """`last` is the operator that each output goes through, or a list of them. A `side` of None is free."""
    onnx = pytest.importorskip("onnx")
    from support import onnx_files

    constants = {f"c{n}": np.asarray(y, np.float32) for n, y in enumerate(outputs)}
    operators = [last] * len(outputs) if isinstance(last, str) else last
    nodes = [onnx_files.node(op, [name], [f"y{name}"]) for op, name in zip(operators, constants, strict=True)]
    model = onnx_files.model_of(nodes, {}, constants, {f"y{name}": np.float32 for name in constants})
    model.graph.input.append(onnx_files.value_info("x", shape=(1, 3, side, side)))
    onnx.helper.set_model_props(model, {key: str(value) for key, value in metadata.items()})
    onnx.save(model, path)
    return path


def canned_tflite(*outputs, side=64, metadata=b"", files=None):
    """`metadata` is the flatbuffer of TFLite's tools, and `files` are zipped onto the end."""
    pytest.importorskip("ai_edge_litert")
    from support.tflite_files import Op, add_subgraph, const, fed, model_of, out, pack, table

    ops = [Op("NEG", [const(-np.asarray(y), "f4")], [out()]) for y in outputs]
    model, _ = model_of()
    model.subgraphs.clear()
    add_subgraph(model, ops, [fed(np.zeros((1, side, side, 3)), "f4")], [op.outputs[0] for op in ops])
    if metadata:
        model.metadata = [table("Metadata", name="TFLITE_METADATA", buffer=len(model.buffers))]
        model.buffers.append(table("Buffer", data=np.frombuffer(metadata, np.uint8)))
    file = io.BytesIO(pack(model))
    with zipfile.ZipFile(file, "a", zipfile.ZIP_DEFLATED) as archive:
        for name, text in (files or {}).items():
            archive.writestr(name, text)
    return file.getvalue()


def flatbuffer(fields):
    """A table is a dict by slot, a vector of tables a list, and a number a NumPy scalar of its type."""
    builder = pytest.importorskip("flatbuffers").Builder()

    def write(value):
        if isinstance(value, str | bytes):
            return builder.CreateString(value)
        if isinstance(value, np.ndarray):
            return builder.CreateNumpyVector(value)
        if isinstance(value, list):
            tables = [*map(write, value)]
            builder.StartVector(4, len(tables), 4)
            for table in reversed(tables):
                builder.PrependUOffsetTRelative(table)
            return builder.EndVector()
        inner = {slot: write(field) for slot, field in value.items() if not isinstance(field, np.generic)}
        builder.StartObject(max(value) + 1)
        for slot, field in value.items():
            kind = "UOffsetTRelative" if slot in inner else field.dtype.name.capitalize()
            getattr(builder, f"Prepend{kind}Slot")(slot, inner[slot] if slot in inner else field.item(), 0)
        return builder.EndObject()

    builder.Finish(write(fields))
    return bytes(builder.Output())

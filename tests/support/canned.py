"""Models that ignore their photo and give set outputs, to test what is made of those."""

import numpy as np
import pytest


def canned_model(path, *outputs, side=64, **metadata):
    onnx = pytest.importorskip("onnx")
    from support import onnx_files

    constants = {f"c{n}": np.asarray(y, np.float32) for n, y in enumerate(outputs)}
    nodes = [onnx_files.node("Identity", [name], [f"y{name}"]) for name in constants]
    ends = {f"y{name}": np.float32 for name in constants}
    model = onnx_files.model_of(nodes, {"x": np.zeros((1, 3, side, side), np.float32)}, constants, ends)
    onnx.helper.set_model_props(model, {key: str(value) for key, value in metadata.items()})
    onnx.save(model, path)
    return path

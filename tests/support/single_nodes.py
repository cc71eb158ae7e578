"""One ONNX node, run by ONNX Runtime."""

import pytest


def in_onnx_runtime(op, *inputs, outputs=1, **attributes):
    helper, runtime = pytest.importorskip("onnx.helper"), pytest.importorskip("onnxruntime")
    feed = {f"x{n}": array for n, array in enumerate(inputs)}
    results = [f"y{n}" for n in range(outputs)]
    graph = helper.make_graph(
        [helper.make_node(op, list(feed), results, **attributes)],
        op,
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), None)
            for name, x in feed.items()
        ],
        [helper.make_empty_tensor_value_info(name) for name in results],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 1
    arrays = runtime.InferenceSession(model.SerializeToString(), options).run(None, feed)
    return arrays[0] if outputs == 1 else arrays

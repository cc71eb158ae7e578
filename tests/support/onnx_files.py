"""Builds ONNX files with the official package."""

import numpy as np
from onnx import helper, numpy_helper

node = helper.make_node


def value_info(name, dtype=np.float32, shape=None):
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)


def graph_of(nodes, inputs=None, constants=None, outputs=None):
    """`inputs` and `constants` map names to arrays, and `outputs` to dtypes (default: the last node's, float)."""
    return helper.make_graph(
        nodes,
        "test",
        [value_info(name, x.dtype, x.shape) for name, x in (inputs or {}).items()],
        [value_info(*entry) for entry in (outputs or dict.fromkeys(nodes[-1].output, np.float32)).items()],
        [numpy_helper.from_array(np.asarray(x), name) for name, x in (constants or {}).items()],
    )


def model_of(nodes, inputs=None, constants=None, outputs=None, *, opset=17, functions=()):
    opsets = [helper.make_opsetid(*entry) for entry in (("", opset), ("com.microsoft", 1), ("local", 1))]
    graph = graph_of(nodes, inputs, constants, outputs)
    return helper.make_model(graph, opset_imports=opsets, functions=functions, ir_version=10)


def function_of(name, inputs, outputs, nodes, **attributes):
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("local", 1)]
    defaults = [helper.make_attribute(*entry) for entry in attributes.items()]
    return helper.make_function("local", name, inputs, outputs, nodes, opsets, attribute_protos=defaults)

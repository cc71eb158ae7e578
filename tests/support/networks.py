"""Writes small networks in the IR, and checks them against ONNX Runtime."""

import numpy as np
import pytest
from pineon.graph.nodes import Node
from pineon.model import Model

from support.graphs import graph_of
from support.other_sizes import replayed


class Network:
    """`net.Relu(x)` adds a node and gives its output's name. Arrays, floats and lists of ints become constants."""

    def __init__(self, seed=0):
        self.random = np.random.default_rng(seed)
        self.nodes, self.inputs, self.constants, self.shapes = [], {}, {}, {}

    def normal(self, *shape):
        return self.random.standard_normal(shape).astype(np.float32)

    def input(self, *shape):
        name = f"x{len(self.inputs)}"
        self.inputs[name] = self.normal(*shape)
        return name

    def node(self, op, *inputs, outputs=1, **attributes):
        names = []
        for x in inputs:
            if not isinstance(x, str):
                array = np.asarray(x, np.float32 if isinstance(x, float) else None)
                x = f"c{len(self.constants)}"
                self.constants[x] = array
            names.append(x)
        made = [f"t{len(self.nodes)}_{n}" for n in range(outputs)]
        self.nodes.append(Node(op, names, made, attributes))
        return made[0] if outputs == 1 else made

    def __getattr__(self, op):
        if not op[0].isupper():
            raise AttributeError(op)
        return lambda *inputs, **attributes: self.node(op, *inputs, **attributes)

    def conv(self, x, inputs, outputs, kernel=1, group=1, **attributes):
        weights = self.normal(outputs, inputs // group, kernel, kernel) / np.float32(kernel * (inputs // group) ** 0.5)
        return self.Conv(x, weights, self.normal(outputs), group=group, **attributes)

    def batch_norm(self, x, channels):
        return self.BatchNormalization(x, *(self.normal(channels) for _ in range(3)), self.normal(channels) ** 2 + 1)

    def graph(self, *outputs, shapes=None):
        """`shapes` replaces the shapes of the inputs, in order, to make sizes free."""
        inputs = dict(self.inputs)
        for name, shape in zip(inputs, shapes or (), strict=False):
            inputs[name] = (shape, inputs[name].dtype)
        return graph_of(self.nodes, inputs, self.constants, outputs)

    def model(self, *outputs, shapes=None, **options):
        return Model(self.graph(*outputs, shapes=shapes), **options)

    def to_onnx(self, *outputs, shapes=None):
        onnx = pytest.importorskip("onnx")
        helper = onnx.helper
        graph = self.graph(*outputs, shapes=shapes)

        def attribute(value):
            return helper.np_dtype_to_tensor_dtype(value) if isinstance(value, np.dtype) else value

        nodes = [
            helper.make_node(n.op, n.inputs, n.outputs, **{k: attribute(v) for k, v in n.attributes.items()})
            for n in graph.nodes
        ]
        inputs = [helper.make_tensor_value_info(s.name, attribute(s.dtype), s.shape) for s in graph.inputs]
        results = [helper.make_empty_tensor_value_info(spec.name) for spec in graph.outputs]
        weights = [onnx.numpy_helper.from_array(array, name) for name, array in graph.constants.items()]
        proto = helper.make_graph(nodes, "network", inputs, results, weights)
        model = helper.make_model(proto, ir_version=9, opset_imports=[helper.make_opsetid("", 20)])
        return onnx.shape_inference.infer_shapes(model).SerializeToString()

    def expected(self, *outputs):
        ort = pytest.importorskip("onnxruntime")
        options = ort.SessionOptions()
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads, options.log_severity_level = 1, 3
        session = ort.InferenceSession(self.to_onnx(*outputs), options)
        return dict(zip((spec.name for spec in session.get_outputs()), session.run(None, self.inputs), strict=True))

    def check(self, *outputs, model=None):
        """Compares the results with ONNX Runtime's, with fixed sizes and replayed. Gives each layer's operator."""
        model = model or self.model(*outputs)
        free = self.model(*outputs, shapes=[(None,) * x.ndim for x in self.inputs.values()])
        expected = self.expected(*outputs)
        for results in (model.run(self.inputs), replayed(free, self.inputs, {node.op for node in self.nodes})):
            for name, wanted in expected.items():
                assert (results[name].shape, results[name].dtype) == (wanted.shape, wanted.dtype)
                tolerance = 1e-4 * max(np.abs(wanted).max(initial=0), 1e-2)
                np.testing.assert_allclose(results[name], wanted, rtol=0, atol=tolerance)
        return [layer.op for layer in model.layers({name: x.shape for name, x in self.inputs.items()})]


class ImageNetwork(Network):
    """With channels last at both ends, so that any Transpose left in the plan is a needless one."""

    def image(self, channels, height=6, width=5, batch=1):
        return self.Transpose(self.input(batch, height, width, channels), perm=(0, 3, 1, 2))

    def check_image(self, y):
        return self.check(self.Transpose(y, perm=(0, 2, 3, 1)))


def work_of(session, x):
    """The multiply-adds of the session's next call, which it makes."""
    return sum(layer.multiply_adds for layer in session.profile({session.inputs[0].name: x}))

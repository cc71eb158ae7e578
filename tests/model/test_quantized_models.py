"""Published quantised models: each layer against NumPy, and whole models against their makers' own kernels."""

import numpy as np
import pineon
import pytest
from pineon import formats
from pineon.graph.nodes import Graph, Node
from pineon.graph.specs import TensorSpec
from pineon.model import Model
from support import corpus
from support.quantized import assert_rounds, unrounded
from support.quantized_models import DEFINITIONS, LARGE, SMALL, feed_for


def with_outputs(graph, names, nodes=None, inputs=None):
    outputs = [TensorSpec(name, None, np.dtype(np.float32)) for name in names]
    return Model(Graph(nodes or graph.nodes, inputs or graph.inputs, outputs, graph.constants))


def all_tensors(graph, feed):
    names = [name for node in graph.nodes for name in node.outputs if name]
    return {**graph.constants, **feed, **with_outputs(graph, names).run(feed)}


def litert(content, feed, kernels, **options):
    module = pytest.importorskip("ai_edge_litert.interpreter")
    interpreter = module.Interpreter(
        model_content=content, experimental_op_resolver_type=module.OpResolverType[kernels], **options
    )
    interpreter.allocate_tensors()
    for details in interpreter.get_input_details():
        interpreter.set_tensor(details["index"], feed[details["name"]])
    interpreter.invoke()
    return interpreter


def check_layers(graph, tensors):
    """Cuts the graph after every QuantizeLinear, and feeds each piece from `tensors`."""
    ends = [node for node in graph.nodes if node.op == "QuantizeLinear" and node.inputs[0] not in graph.constants]
    producers = {node.outputs[0]: node for node in graph.nodes}
    fed, kept = {}, {}

    def exact(name):
        node = producers.get(name)
        if node is None or tensors[name].dtype.kind != "f":
            if name not in graph.constants:
                fed[name] = tensors[name]
            return tensors[name]
        inputs = [exact(source) for source in node.inputs if source]
        kept[name] = node
        return DEFINITIONS[node.op](node, tensors[name].shape, *inputs)

    expected = {}
    for node in ends:
        steps = unrounded(*(exact(name) for name in node.inputs), tensors[node.outputs[0]].dtype)
        expected[node.outputs[0] + " alone"] = steps
    nodes = [*kept.values(), *(Node(n.op, n.inputs, [n.outputs[0] + " alone"], n.attributes) for n in ends)]
    specs = [TensorSpec(name, array.shape, array.dtype) for name, array in fed.items()]
    model = with_outputs(graph, expected, nodes, specs)
    for name, steps in model.run(fed).items():
        # A multiplier has 31 fraction bits, which tells in a channel whose bias is near 2**30.
        assert_rounds(steps, expected[name], slack=0.25)
    assert {layer.dtype.itemsize for layer in model.layers() if layer.multiply_adds} == {1}


@pytest.mark.parametrize("name", [*SMALL, *(pytest.param(name, marks=pytest.mark.slow) for name in LARGE)])
def test_each_layer_rounds_its_definition(name):
    graph = formats.read(corpus.model(name))
    check_layers(graph, all_tensors(graph, feed_for(graph)))


@pytest.mark.host
@pytest.mark.parametrize("name", [*SMALL[:5], *(pytest.param(name, marks=pytest.mark.slow) for name in LARGE)])
def test_each_layer_on_the_input_that_litert_gives_it(name):
    graph = formats.read(corpus.model(name))
    feed = feed_for(graph)
    tensors = all_tensors(graph, feed)
    reference = litert(corpus.model(name).read_bytes(), feed, "BUILTIN_REF", experimental_preserve_all_tensors=True)
    shared = [
        each for each in reference.get_tensor_details() if each["name"] in tensors.keys() - graph.constants.keys()
    ]
    assert len(shared) > 5
    check_layers(graph, tensors | {each["name"]: reference.get_tensor(each["index"]) for each in shared})


def tflite_results(name, graph, feeds):
    """The last 8-bit tensors' names, and for each feed their values from the reference kernels and from XNNPACK."""
    schema = pytest.importorskip("ai_edge_litert.schema_py_generated")
    builder = pytest.importorskip("flatbuffers").Builder()
    file = schema.ModelT.InitFromPackedBuf(corpus.model(name).read_bytes())
    main, codes = file.subgraphs[0], schema.BuiltinOperator
    kinds = [max(code.builtinCode, code.deprecatedBuiltinCode) for code in file.operatorCodes]
    # Whatever follows an ArgMax or the detection post-process can change completely for one step before it.
    late, early = set(), []
    for op in main.operators:
        if kinds[op.opcodeIndex] in (codes.ARG_MAX, codes.CUSTOM, codes.DEQUANTIZE) or late.intersection(op.inputs):
            late.update(op.outputs)
        else:
            early.append(op)
    read = {index for op in early for index in op.inputs}
    main.operators, main.outputs = early, [index for op in early for index in op.outputs if index not in read]
    file.signatureDefs = None
    builder.Finish(file.Pack(builder), b"TFL3")
    runs = [[litert(bytes(builder.Output()), feed, kernels) for kernels in ("BUILTIN_REF", "AUTO")] for feed in feeds]
    names = [main.tensors[index].name.decode() for index in main.outputs]
    return names, [[[run.get_tensor(index) for index in main.outputs] for run in pair] for pair in runs]


def onnx_results(name, graph, feeds):
    """Likewise, from ONNX Runtime with optimisation off and on."""
    onnx, ort = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")
    file = onnx.load(corpus.model(name))
    names = [[node for node in file.graph.node if node.op_type == "DequantizeLinear"][-1].input[0]]
    file.graph.output.append(onnx.ValueInfoProto(name=names[0]))
    sessions = []
    for level in (ort.GraphOptimizationLevel.ORT_DISABLE_ALL, ort.GraphOptimizationLevel.ORT_ENABLE_ALL):
        options = ort.SessionOptions()
        options.graph_optimization_level = level
        sessions.append(ort.InferenceSession(file.SerializeToString(), options))
    return names, [[session.run(names, feed) for session in sessions] for feed in feeds]


@pytest.mark.host
@pytest.mark.parametrize("name", [*SMALL, *(pytest.param(name, marks=pytest.mark.slow) for name in LARGE)])
def test_whole_models_lie_within_the_spread_of_their_makers_kernels(name):
    graph = formats.read(corpus.model(name))
    feeds = [feed_for(graph, photo) for photo in ("astronaut.png", "chelsea.png")]
    names, results = (onnx_results if name.endswith(".onnx") else tflite_results)(name, graph, feeds)
    model = with_outputs(graph, names)
    for feed, (references, optimised) in zip(feeds, results, strict=True):
        ours = model.run(feed)
        for tensor, reference, other in zip(names, references, optimised, strict=True):
            distance, spread = (np.abs(y.astype(np.int32) - reference).mean() for y in (ours[tensor], other))
            print(f"{name}: {distance:.3f} steps from the reference; its optimised kernels, {spread:.3f}")
            assert distance <= 2 * spread + 0.5


@pytest.mark.host
@pytest.mark.parametrize("name", SMALL + LARGE)
def test_no_layer_multiplies_in_float(name):
    model = pineon.load(corpus.model(name))
    layers = model.layers({spec.name: tuple(size or 1 for size in spec.shape) for spec in model.inputs})
    assert {layer.dtype.itemsize for layer in layers if layer.multiply_adds} == {1}

"""Our reader against LiteRT's, and on files that are wrong."""

import io
import struct
import zipfile

import numpy as np
import pineon
import pytest
from pineon import formats
from pineon.compat._description import TensorInfo
from pineon.formats.tflite import builtins, description
from pineon.formats.tflite.flatbuffer import Flatbuffer
from pineon.formats.tflite.flexbuffer import read_map
from support import corpus

pytest.importorskip("ai_edge_litert")
from flatbuffers import flexbuffers
from support.tflite_files import Op, add_subgraph, const, fed, model_of, out, pack, schema, table

pytestmark = pytest.mark.host
ONES = np.ones(4, np.float32)


def adding():
    """Its tensors are the input, the weights and the output."""
    return model_of(Op("ADD", [fed(ONES), const(ONES)], [out(shape=(4,))], table("AddOptions")))[0]


@pytest.mark.parametrize("path", sorted(corpus.FOLDER.glob("models/*.tflite")), ids=lambda path: path.name)
def test_reads_what_litert_reads(path):
    from ai_edge_litert.interpreter import Interpreter

    data, official = path.read_bytes(), Interpreter(str(path), num_threads=1)
    graph, tensors = formats.read(data), description.tensors_in(data, 0, only_ends=False)
    for spec, details in zip(
        graph.inputs + graph.outputs, official.get_input_details() + official.get_output_details(), strict=True
    ):
        assert (spec.name, spec.tensor_index, spec.dtype) == (details["name"], details["index"], details["dtype"])
        assert spec.shape == tuple(None if size < 0 else size for size in details["shape_signature"])
        quantization = spec.quantization
        assert ((quantization.scale, quantization.zero_point) if quantization else (0, 0)) == details["quantization"]
    stored, compared = schema.Model.GetRootAs(data).Subgraphs(0), 0
    for details in official.get_tensor_details()[: len(tensors)]:
        info, index = TensorInfo(*tensors[details["index"]]), details["index"]
        assert (info.name, info.shape) == (details["name"], tuple(details["shape"]))
        np.testing.assert_array_equal(
            np.frombuffer(info.scales, np.float32), details["quantization_parameters"]["scales"]
        )
        if (
            info.name in graph.constants
            and schema.Model.GetRootAs(data).Buffers(stored.Tensors(index).Buffer()).DataLength()
        ):
            np.testing.assert_array_equal(graph.constants[info.name], official.get_tensor(index))
            compared += 1
    assert compared > 10


def test_the_builtins_names_are_litert_s():
    official = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}
    assert all(official[code] == name for code, name in enumerate(builtins.NAMES))


def test_weights_may_follow_the_flatbuffer():
    model = adding()
    model.buffers[1] = table("Buffer", offset=1024, size=16)
    data = pack(model).ljust(1024, b"\0") + (ONES * 3).tobytes()
    weights = formats.read(data).constants["t1"]
    assert weights.tolist() == [3] * 4


def test_tensors_that_share_a_name_stay_apart():
    model = adding()
    for tensor in model.subgraphs[0].tensors:
        tensor.name = "same"
    assert pineon.load(pack(model))(ONES * 2).tolist() == [3] * 4


def test_signatures_and_free_sizes():
    model = adding()
    model.subgraphs[0].tensors[0].shapeSignature = [-1]
    add_subgraph(model, [Op("NEG", [fed(ONES)], [out()])])
    model.signatureDefs = [
        table(
            "SignatureDef", signatureKey=key, subgraphIndex=number,
            inputs=[table("TensorMap", name="a", tensorIndex=0)],
            outputs=[table("TensorMap", name="b", tensorIndex=2 - number)],
        )
        for number, key in enumerate(("add", "negate"))
    ]  # fmt: skip
    graph = formats.read(pack(model))
    assert graph.signatures == {"add": ({"a": "t0"}, {"b": "t2"})}
    assert (graph.inputs[0].shape, graph.inputs[0].default_shape) == ((None,), (4,))
    assert description.signatures_in(pack(model))["negate"] == (1, {"a": 0}, {"b": 1})
    assert [node.op for node in formats.read(pack(model), subgraph=1).nodes] == ["Neg"]


@pytest.mark.parametrize("name", ["mobilenet_v1_0.25_128_quant.tflite", "tf2_mobilenet_v2_1.0_224_ptq.tflite"])
def test_metadata_and_labels(name):
    path = corpus.FOLDER / "models" / name
    if not path.exists():
        pytest.skip(f"{name} is not in the corpus")
    graph, data = formats.read(path), path.read_bytes()
    with zipfile.ZipFile(path) as archive:
        assert graph.labels == archive.read("imagenet_labels.txt").decode().splitlines()
        bare = data[: archive.infolist()[0].header_offset]
    assert (graph.metadata["mean"], graph.metadata["std"]) == ("127.5", "127.5")
    assert formats.read(bare).labels == formats.read(data[:-9]).labels == []

    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("notes.txt", "first")
        archive.writestr("imagenet_labels.txt", "\ufeffcaf\xe9\r\n\r\ndog\r\n\r\n")
    assert formats.read(bare + packed.getvalue()).labels == ["caf\xe9", "", "dog"]


def test_flexbuffers():
    values = {"small": -3, "large": 2**40, "real": 0.5, "yes": True, "no": False, "text": "x"}
    data = bytes(flexbuffers.Dumps(values))
    assert read_map(memoryview(data)) == values | {"text": None}
    for damaged in (b"", data[-3:], data[:-1] + b"\x03", bytes(flexbuffers.Dumps([1]))):
        with pytest.raises(pineon.ModelError):
            read_map(memoryview(damaged))


def quantization(scale, zero_point):
    return table("QuantizationParameters", scale=scale, zeroPoint=zero_point)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"shape": [5]}, "holds 16 bytes"),
        ({"shape": [-2, -2]}, "negative"),
        ({"shape": [1] * 50}, "rank 50"),
        ({"buffer": 9}, "buffer 9, of 2"),
        ({"type": 99}, "99 is not a TFLite tensor type"),
        ({"type": 9, "quantization": quantization([-1.0], [0])}, "impossible quantisation"),
        ({"type": 9, "quantization": quantization([float("nan")], [0])}, "impossible quantisation"),
        ({"type": 9, "quantization": quantization([1.0], [128])}, "impossible quantisation"),
        ({"type": 9, "quantization": quantization([1.0] * 3, [0] * 3)}, "3 scales"),
        ({"sparsity": table("SparsityParameters", traversalOrder=[1])}, "sparse tensor"),
        ({"shape": [2**30, 2**30], "sparsity": table("SparsityParameters")}, r"Limits\.memory"),
    ],
)
def test_weights_that_make_no_sense(fields, message):
    model = adding()
    vars(model.subgraphs[0].tensors[1]).update(fields)
    with pytest.raises(pineon.ModelError, match=message):
        formats.read(pack(model))


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"inputs": [0, 7]}, "tensor 7, of 3"),
        ({"inputs": [0]}, "lacks input 1"),
        ({"outputs": [-2]}, "tensor -2"),
        ({"opcodeIndex": 3}, "code 3"),
    ],
)
def test_indices_out_of_range(fields, message):
    model = adding()
    vars(model.subgraphs[0].operators[0]).update(fields)
    with pytest.raises(pineon.ModelError, match=message):
        formats.read(pack(model))


def test_widened_weights_that_belie_their_shape():
    weights, options = out(shape=(1, 1, 1, 4)), table("DepthwiseConv2DOptions", strideH=1, strideW=1)
    layer = Op("DEPTHWISE_CONV_2D", [fed(ONES.reshape(1, 1, 1, 4)), weights], [out()], options)
    with pytest.raises(pineon.ModelError):
        pineon.load(pack(model_of(Op("DEQUANTIZE", [const(ONES, "f2")], [weights]), layer)[0]))


def test_tables_that_share_one_long_vector_run_out_of_allowance():
    count = 2000
    offsets = b"".join(struct.pack("<I", 4 * (count - n)) for n in range(count))
    head = struct.pack("<I4HiII", 12, 6, 8, 4, 0, 8, 4, count)
    shared = struct.pack("<iII", len(head) + len(offsets) - 4, 4, count) + bytes(4 * count)
    tables = Flatbuffer(head + offsets + shared).root().tables(0)
    assert tables[0].integers(0) == (0,) * count
    with pytest.raises(pineon.ModelError, match="far more than it holds"):
        [each.integers(0) for each in tables]


def test_a_composite_that_contains_itself():
    model, _ = model_of(Op("STABLEHLO_COMPOSITE", [fed(ONES)], [out()], table("StableHLOCompositeOptions")))
    with pytest.raises(pineon.LimitError, match="call themselves"):
        formats.read(pack(model))


def test_an_edge_tpu_model_is_named():
    with pytest.raises(pineon.UnsupportedError, match="Edge TPU"):
        pineon.load(pack(model_of(Op("edgetpu-custom-op", [fed(ONES)], [out()]))[0]))


def test_one_error_lists_all_that_is_missing():
    a, b, c = out(), out(), out()
    ops = [
        Op("SVDF", [fed(ONES)], [a]),
        Op("Conv", [a], [b]),
        Op("ADD", [b, b], [c], table("AddOptions", fusedActivationFunction=5)),
        Op("SVDF", [c], [out()]),
    ]
    with pytest.raises(pineon.UnsupportedError) as caught:
        pineon.load(pack(model_of(*ops)[0]))
    for part in (
        "SVDF (nodes 't1', 't4')",
        "custom operator Conv (node 't2')",
        "ADD with fused activation 5 (node 't3')",
    ):
        assert part in str(caught.value)

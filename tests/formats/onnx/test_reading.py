"""Our reader against the official package, and on files that are wrong."""

import os

import numpy as np
import pineon
import pytest
from pineon import formats
from pineon.formats.onnx import schemas
from pineon.formats.onnx.protobuf import Message
from support import corpus

pytest.importorskip("onnx")
import onnx
from onnx import helper, numpy_helper
from support.onnx_files import function_of, graph_of, model_of, node

pytestmark = pytest.mark.host
X = {"x": np.zeros(4, np.float32)}


def adding(weights=None):
    return model_of(
        [node("Add", ["x", "w"], ["y"])], X, {"w": np.float32([1, 2, 3, 4]) if weights is None else weights}
    )


def read(model, **limits):
    return formats.read(model.SerializeToString(), pineon.Limits(**limits))


@pytest.mark.parametrize("path", sorted(corpus.FOLDER.glob("models/*.onnx")), ids=lambda path: path.name)
def test_reads_what_the_official_package_reads(path):
    official, graph = onnx.load(path).graph, formats.read(path)
    for tensor in official.initializer:
        np.testing.assert_array_equal(graph.constants[tensor.name], numpy_helper.to_array(tensor))
    assert [spec.name for spec in graph.outputs] == [value.name for value in official.output]
    ours = {n.outputs[0]: n for n in graph.nodes}
    convolutions = [n for n in official.node if n.op_type in ("Conv", "QLinearConv")]
    assert convolutions
    for source in convolutions:
        mine = ours[source.output[0]]
        mine = mine if source.op_type == "Conv" else ours[mine.inputs[0]]
        for attribute in filter(lambda a: a.ints, source.attribute):
            assert mine.attributes[attribute.name] == tuple(attribute.ints)


@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize("count", [0, 3, 200])
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "?"])
def test_every_way_to_store_a_tensor(dtype, count, raw):
    values = np.random.default_rng(1).integers(0, 256, count * np.dtype(dtype).itemsize).astype(np.uint8)
    values = values > 99 if dtype == "?" else np.nan_to_num(values.view(dtype))
    model, code = adding(), helper.np_dtype_to_tensor_dtype(values.dtype)
    model.graph.initializer[0].CopyFrom(
        helper.make_tensor("w", code, [count], values.tobytes() if raw else values, raw)
    )
    np.testing.assert_array_equal(
        read(model).constants["w"], values.astype("f4" if dtype == "f2" else dtype), strict=True
    )


@pytest.mark.parametrize(
    ("indices", "sound"),
    [([1, 5], True), ([[0, 1], [1, 2]], True), ([1, 6], False), ([[0, 3], [1, 0]], False), ([1], False)],
)
def test_sparse_weights(indices, sound):
    model = model_of([node("Neg", ["w"], ["y"])])
    values, places = numpy_helper.from_array(np.float32([7, 8]), "w"), numpy_helper.from_array(np.array(indices))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, places, [2, 3]))
    if sound:
        assert read(model).constants["w"].tolist() == [[0, 7, 0], [0, 0, 8]]
    else:
        with pytest.raises(pineon.ModelError, match="sparse tensor 'w'"):
            read(model)


def test_specs_and_metadata():
    model = adding()
    model.graph.input[0].CopyFrom(helper.make_tensor_value_info("x", 1, ["batch", None, -1, 4]))
    model.graph.input.append(helper.make_tensor_value_info("w", 1, [4]))
    helper.set_model_props(model, {"names": "caf\xe9"})
    graph = read(model)
    assert [(s.name, s.shape, s.dim_names) for s in graph.inputs] == [
        ("x", (None, None, None, 4), ("batch", None, None, None))
    ]
    assert (graph.metadata["names"], graph.metadata["onnx.graph_name"]) == ("caf\xe9", "test")


def test_the_schemas_are_onnxs():
    kinds = {1: "f", 2: "i", 3: "s", 4: "t", 5: "g", 6: "F", 7: "I", 8: "S", 11: "p"}
    checked = set()
    for official in onnx.defs.get_all_schemas_with_history():
        ours = schemas.find(official.name)
        if ours and not official.domain and 7 <= official.since_version <= schemas.NEWEST_OPSET:
            checked.add(official.name)
            assert ours.fewest_inputs <= official.min_input, official.name
            assert ours.most_inputs >= min(official.max_input, schemas.ANY), official.name
            assert {
                name: kinds[int(a.type)] for name, a in official.attributes.items()
            }.items() <= ours.attributes.items()
    assert len(checked) > 150


@pytest.fixture
def outside(tmp_path):
    """Saves a model in a folder, with its weights said to be elsewhere."""
    folder = tmp_path / "model"
    (folder / "sub").mkdir(parents=True)
    for path in (tmp_path / "other.bin", folder / "sub" / "w.bin"):
        path.write_bytes(np.arange(6, dtype=np.float32).tobytes())
    (folder / "link.bin").symlink_to(tmp_path / "other.bin")
    (folder / "up").symlink_to(tmp_path)
    (folder / "inside.bin").symlink_to("sub/w.bin")
    (folder / "loop").symlink_to("loop")
    os.mkfifo(folder / "pipe")

    def save(location, **entries):
        model = adding()
        tensor = model.graph.initializer[0]
        tensor.ClearField("raw_data")
        tensor.data_location = onnx.TensorProto.EXTERNAL
        for key, value in (entries | {"location": location.format(tmp_path)}).items():
            tensor.external_data.add(key=key, value=value)
        (folder / "m.onnx").write_bytes(model.SerializeToString())
        return folder / "m.onnx"

    return save


@pytest.mark.parametrize("location", ["sub/w.bin", "inside.bin"])
def test_external_weights(outside, location):
    path = outside(location, offset="8", length="16")
    assert formats.read(path).constants["w"].tolist() == [2, 3, 4, 5]
    with pytest.raises(pineon.ModelError, match="from its path"):
        formats.read(path.read_bytes())
    with pytest.raises(pineon.LimitError):
        formats.read(path, pineon.Limits(memory=15))


@pytest.mark.parametrize(
    ("location", "entries", "message"),
    [
        ("../other.bin", {}, "not a path within"),
        ("{}/other.bin", {}, "not a path within"),
        ("a\0b", {}, "not a path within"),
        ("link.bin", {}, "outside the model's folder"),
        ("up/other.bin", {}, "outside the model's folder"),
        ("loop", {}, "cannot be read"),
        ("absent.bin", {}, "'absent.bin', which cannot be read"),
        ("pipe", {}, "not a regular file"),
        ("", {}, "not a regular file"),
        ("sub/w.bin", {"offset": "12"}, "cut off"),
        ("sub/w.bin", {"offset": "-4"}, "offset -4"),
        ("sub/w.bin", {"length": "12"}, "takes 16"),
        ("sub/w.bin", {"length": "many"}, "not a number"),
    ],
)
def test_external_weights_that_cannot_be_used(outside, location, entries, message):
    with pytest.raises(pineon.ModelError, match=message):
        formats.read(outside(location, **entries))


@pytest.mark.parametrize(
    ("dims", "message"),
    [
        ([5], "holds 16 bytes"),
        ([-2, -2], "negative"),
        ([2**62, 2**62], "holds 16"),
        ([0, 2**62], "impossible"),
        ([1] * 40 + [4], "rank 41"),
    ],
)
def test_weights_that_do_not_fit_their_shape(dims, message):
    model = adding()
    model.graph.initializer[0].dims[:] = dims
    with pytest.raises(pineon.ModelError, match=message):
        read(model)


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        (node("Conv", ["x", "x"], ["y"], strides="2"), "'strides' has the wrong type"),
        (node("Conv", ["x"] * 4, ["y"]), "4 inputs"),
        (node("Cast", ["x"], ["y"], to=99), "99 is not an ONNX data type"),
        (node("Constant", [], ["y"]), "one value"),
        (node("If", ["x"], ["y"]), "then_branch"),
    ],
)
def test_malformed_nodes_are_named(wrong, message):
    with pytest.raises(pineon.ModelError, match=f"node 'y' .*{message}"):
        read(model_of([wrong], X))


@pytest.mark.parametrize(
    "data", [b"\x08" + b"\xff" * 11, b"\x0b", b"\x00\x00", b"\x0a\x05a", b"\x0a" + b"\xff" * 9 + b"\x01", b"\x0d\x00"]
)
def test_damaged_wire_format(data):
    with pytest.raises(pineon.ModelError):
        Message(data)


def test_functions_that_multiply_are_refused_before_they_are_inlined():
    functions = [function_of("F0", ["a"], ["b"], [node("Neg", ["a"], ["b"])])]
    for n in range(1, 30):
        twice = [node(f"F{n - 1}", [source], [target], domain="local") for source, target in ("at", "tb")]
        functions.append(function_of(f"F{n}", ["a"], ["b"], twice))
    with pytest.raises(pineon.LimitError, match=r"at least \d{10} nodes"):
        read(model_of([node("F29", ["x"], ["y"], domain="local")], X, functions=functions))


def test_recursion_and_nesting_are_limited():
    call = node("F", ["x"], ["y"], domain="local")
    with pytest.raises(pineon.LimitError, match="call themselves"):
        read(model_of([call], X, functions=[function_of("F", ["x"], ["y"], [call])]), depth=10**6)
    inner = leaf = node("Neg", ["x"], ["y"])
    for _ in range(5):
        inner = node("If", ["x"], ["y"], then_branch=graph_of([inner]), else_branch=graph_of([leaf]))
    assert read(model_of([inner], X), depth=5).nodes
    with pytest.raises(pineon.LimitError, match=r"Limits\.depth is 4"):
        read(model_of([inner], X), depth=4)


def test_a_later_opset_is_not_guessed_at():
    with pytest.raises(pineon.UnsupportedError, match="opset 99"):
        read(model_of([node("Neg", ["x"], ["y"])], X, opset=99))

"""ONNX Runtime's C interface. The tests that take `either` hold the original to the same."""

import ctypes
import re
import subprocess
from ctypes import byref, c_char_p, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path

import numpy as np
import pytest
from pineon import _native
from pineon.compat.onnxruntime import _c_table
from pineon.compat.onnxruntime._c_order import ORDER, RELEASE_WITH_STATUS, WITHOUT_STATUS
from pineon.graph.onnx_types import DTYPES
from support import ort_client, sherpa_files, voice_files
from support.ort_client import StatusError

pytestmark = pytest.mark.host
onnx = pytest.importorskip("onnx")
FAIL, INVALID_ARGUMENT, NO_SUCH_FILE, INVALID_PROTOBUF, NOT_IMPLEMENTED = 1, 2, 3, 7, 9
X, PLACES = np.arange(6, dtype=np.float32).reshape(2, 3), np.int64([2, 0])


def parsed(graph, **metadata):
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17], producer_name: "tests"> {graph}')
    onnx.helper.set_model_props(model, metadata)
    return model.SerializeToString()


PICKER = parsed(
    """picker (float[N, 3] x, int64[K] places) => (float[N, K] picked, float[N, 3] same) {
        picked = Gather<axis = 1>(x, places)
        same = Identity(x)
    }""",
    vocab_size="500",
    name="zoë",
)
NEGATOR = parsed("negator (float[N] x) => (float[N] y) { y = Neg(x) }")


@pytest.fixture
def c():
    return ort_client.ours()


@pytest.fixture(params=["ours", "original"])
def either(request):
    return getattr(ort_client, request.param)()


def refusal(call, *arguments):
    with pytest.raises(StatusError) as caught:
        call(*arguments)
    return caught.value.args


def test_a_models_description(either):
    c, session = either, either.open(PICKER)
    assert (c.names(session, "Input"), c.names(session, "Output")) == (["x", "places"], ["picked", "same"])
    assert c.described(c.get("SessionGetInputTypeInfo", session, 0)) == (np.float32, [-1, 3], [b"N", b""])
    assert c.described(c.get("SessionGetOutputTypeInfo", session, 0)) == (np.float32, [-1, -1], [b"N", b"K"])
    refusal(c.get, "SessionGetInputName", session, 2, c.allocator)
    refusal(c.get, "SessionGetOutputTypeInfo", session, 2)

    metadata, keys = c.get("SessionGetModelMetadata", session), ctypes.POINTER(c_char_p)()
    c.plain("ReleaseSession", session)
    fields = [c.text(f"ModelMetadataGet{field}", metadata, c.allocator) for field in ("ProducerName", "GraphName")]
    assert fields == ["tests", "picker"]
    values = [c.text("ModelMetadataLookupCustomMetadataMap", metadata, c.allocator, key) for key in (b"name", b"other")]
    assert values == ["zoë", None]
    count = c.get("ModelMetadataGetCustomMetadataMapKeys", metadata, c.allocator, byref(keys), kind=c_int64)
    assert sorted(keys[:count]) == [b"name", b"vocab_size"]


@pytest.mark.parametrize("dtype", DTYPES.values())
@pytest.mark.parametrize("shape", [(), (0, 2), (3, 5)])
def test_tensors(either, dtype, shape):
    c, array = either, np.arange(np.prod(shape, dtype=int)).astype(dtype).reshape(shape)
    np.testing.assert_array_equal(c.taken(c.view(array)), array, strict=True)
    sizes, code = (c_int64 * len(shape))(*shape), ort_client.ELEMENT_TYPES[dtype]
    tensor = c.get("CreateTensorAsOrtValue", c.allocator, sizes, len(shape), code)
    assert c.get("GetTensorShapeElementCount", c.get("GetTensorTypeAndShape", tensor), kind=c_size_t) == array.size
    assert c.get("MemoryInfoGetName", c.get("GetTensorMemoryInfo", tensor), kind=c_char_p) == b"Cpu"
    assert c.taken(tensor).dtype == dtype


@pytest.mark.parametrize("sizes", [(-1, 2), (2, 4), (2**62, 2**62)])
def test_a_tensor_must_fit_its_memory(either, sizes):
    data, shape = c_void_p(X.ctypes.data), (c_int64 * 2)(*sizes)
    assert refusal(either.get, "CreateTensorWithDataAsOrtValue", either.memory, data, X.nbytes, shape, 2, 1)[1]


def test_runs(either, tmp_path):
    (path := tmp_path / "mödel.onnx").write_bytes(PICKER)
    session, unaligned = either.open(path), np.frombuffer(b"." + X.tobytes(), np.float32, offset=1).reshape(2, 3)
    for x in (X, X[:1], X[:0], unaligned, np.tile(X, (999, 1))):
        same, picked = either.run(session, {"places": PLACES, "x": x}, ["same", "picked"])
        np.testing.assert_array_equal(picked, x[:, PLACES], strict=True)
        np.testing.assert_array_equal(same, x, strict=True)


def test_results_are_the_callers_to_keep_and_change(c):
    session, x, results = c.open(NEGATOR), np.ones(9, np.float32), []
    for x[:] in (1, 2):
        names, outputs = ort_client.strings("yy"), (c_void_p * 2)()
        c.call("Run", session, None, ort_client.strings("x"), byref(c.view(x)), 1, names, 2, outputs)
        results += outputs
    c.plain("ReleaseSession", session)
    ctypes.memset(c.get("GetTensorMutableData", results[0]), 0, 4)
    assert [c.taken(tensor)[0] for tensor in results] == [0, -1, -2, -2]


def test_io_binding(either):
    c, session, picked = either, either.open(PICKER), np.zeros((2, 2), np.float32)
    binding, values = c.get("CreateIoBinding", session), ctypes.POINTER(c_void_p)()
    for name, array in ((b"x", -X), (b"places", PLACES), (b"x", X)):
        c.call("BindInput", binding, name, tensor := c.view(array))
        c.plain("ReleaseValue", tensor)
    c.call("BindOutputToDevice", binding, b"same", c.memory)
    c.call("BindOutput", binding, b"picked", c.view(picked))
    c.call("SynchronizeBoundInputs", binding), c.call("RunWithBinding", session, None, binding)
    count = c.get("GetBoundOutputValues", binding, c.allocator, byref(values), kind=c_size_t)
    assert [c.taken(value).tolist() for value in values[:count]] == [X.tolist(), picked.tolist()]
    assert picked.tolist() == X[:, PLACES].tolist()

    c.call("BindOutput", binding, b"picked", c.view(small := np.zeros((2, 1), np.float32)))
    refusal(c.call, "RunWithBinding", session, None, binding)
    assert not small.any()
    c.plain("ReleaseIoBinding", binding)


WRONG_RUNS = [
    ({"x": X.T.copy(), "places": PLACES}, None, "input 'x' must be float32 of shape (None, 3), not (3, 2)"),
    ({"x": X, "places": np.int32(PLACES)}, None, "int32"),
    ({"x": X, "places": PLACES, "z": X}, None, "no input 'z'; it has 'x', 'places'"),
    ({"x": X, "places": PLACES}, ["z"], "no output 'z'; it has 'picked', 'same'"),
    ({"x": X}, None, "input 'places' is missing"),
    ({"x": X, "places": PLACES + 1}, None, "3"),
]


@pytest.mark.parametrize(("feed", "names", "says"), WRONG_RUNS)
def test_a_wrong_run_is_a_status_and_the_next_one_works(c, feed, names, says):
    session = c.open(PICKER)
    code, message = refusal(c.run, session, feed, names)
    assert code == INVALID_ARGUMENT and says in message
    assert c.run(session, {"x": X, "places": PLACES})[0].tolist() == X[:, PLACES].tolist()


def test_wrong_files(either, tmp_path):
    (path := tmp_path / "cut.onnx").write_bytes(PICKER[:40])
    assert [refusal(either.open, each)[0] for each in (tmp_path / "none.onnx", path)] == [
        NO_SUCH_FILE,
        INVALID_PROTOBUF,
    ]
    assert refusal(either.open, b"")[1] and refusal(either.open, tmp_path)[1]


def test_null_pointers(c):
    assert refusal(c.get, "SessionGetInputCount", None) == (INVALID_ARGUMENT, "an argument is a null pointer")
    names, nothing = ort_client.strings("x"), (c_void_p * 1)()
    assert "null" in refusal(c.call, "Run", c.open(NEGATOR), None, names, nothing, 1, names, 1, nothing)[1]
    assert refusal(c.get, "CreateTensorAsOrtValue", c.allocator, None, 0, 8)[0] == NOT_IMPLEMENTED  # of strings


def test_a_run_can_be_stopped(either):
    session, options, feed = either.open(NEGATOR), either.get("CreateRunOptions"), {"x": X[1]}
    either.call("RunOptionsSetTerminate", options)
    assert "terminate" in refusal(either.run, session, feed, None, options)[1]
    either.call("RunOptionsUnsetTerminate", options)
    assert either.run(session, feed, None, options)[0].tolist() == [-3, -4, -5]


def test_every_other_function_says_its_name(c, capsys):
    served = _native.onnxruntime_functions()
    assert served.keys() < {*ORDER} and all(c.addresses.values())
    assert [bool(ort_client.table_of(_c_table.library(), version)) for version in (0, 1, 28, 29)] == [0, 1, 1, 0]
    for name in {*ORDER} - served.keys():
        if name in WITHOUT_STATUS:
            assert not c.plain(name, None) and capsys.readouterr().err.endswith(f" {name}\n")
        elif name.startswith("Release") and name not in RELEASE_WITH_STATUS:
            c.plain(name, None)
        else:
            code, message = refusal(c.call, name, None, None)
            assert code == NOT_IMPLEMENTED and message.endswith(f" {name}")


@pytest.mark.slow
def test_the_layout_is_the_official_headers():
    header = sherpa_files.official_headers() / "onnxruntime_c_api.h"
    words = {*re.findall(r"\w+", subprocess.check_output(["g++", "-E", "-w", "-xc++", header], text=True))}
    known = [name for name in ORDER if name in words]  # an older header lacks the last few
    lines = [f'#include "{header}"', "#include <cstddef>", "#include <functional>"]
    for name in known:
        has_status = name in RELEASE_WITH_STATUS or not (name in WITHOUT_STATUS[1:] or name.startswith("Release"))
        result = f"decltype(std::function(OrtApi().{name}))::result_type"
        lines.append(f"static_assert(offsetof(OrtApi, {name}) == {ORDER.index(name)} * sizeof(void*));")
        lines.append(f"static_assert(std::is_same_v<{result}, OrtStatus*> == {has_status:d});")
    lines.append(f"static_assert(ORT_API_VERSION > 28 || sizeof(OrtApi) == {len(known)} * sizeof(void*));")
    subprocess.run(["g++", "-std=c++20", "-fsyntax-only", "-xc++", "-"], input="\n".join(lines), text=True, check=True)
    assert len(known) > 410


def test_threads_that_python_did_not_start(c, tmp_path):
    source, program = Path(__file__).with_name("foreign_threads.cpp"), tmp_path / "threads.so"
    subprocess.run(["g++", "-std=c++20", "-shared", "-fPIC", source, "-o", program], check=True)
    names = "CreateTensorWithDataAsOrtValue", "Run", "GetTensorMutableData", "ReleaseValue"
    interface = (c_void_p * 6)(*map(c.addresses.get, names), c.memory, c.open(NEGATOR))
    assert ctypes.CDLL(program).run_in_threads(interface, c_int(4), c_int(100)) == 400  # all at once, they compile it
    assert ctypes.PyDLL(program).run_in_threads(interface, c_int(4), c_int(100)) == 400  # and we keep the GIL


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "tolerance"), [("", 1e-4), ("_int8", 0.02)])
@pytest.mark.parametrize("name", ["zipformer", "parakeet"])
def test_encoders_give_the_originals_outputs(c, name, kind, tolerance):
    """In 8 bits, a value that rounds the other way moves all that follows a little."""
    path, clients = voice_files.path(f"{name}_encoder{kind}.onnx"), (c, ort_client.original())
    results = [[*_encoded(client, client.open(path), name)] for client in clients]
    errors = [np.linalg.norm(ours - theirs) / np.linalg.norm(theirs) for ours, theirs in zip(*results, strict=True)]
    print(f"\n{path.name}: within {np.max(errors):.2g}")
    assert np.max(errors) < tolerance


def _encoded(c, session, name):
    rng = np.random.default_rng(0)
    if name == "parakeet":
        for lengths in ([300], [171, 64]):
            features = rng.standard_normal((len(lengths), 128, lengths[0]), np.float32)
            encoded, counts = c.run(session, {"audio_signal": features, "length": np.int64(lengths)})
            yield from (each[:, :count] for each, count in zip(encoded, counts, strict=True))
        return
    names = c.names(session, "Input")
    types = [c.described(c.get("SessionGetInputTypeInfo", session, n)) for n in range(len(names))]
    x, *states = (np.zeros(np.abs(sizes), dtype) for dtype, sizes, _ in types)
    for _ in range(12):  # past the 8 chunks that it remembers
        encoded, *states = c.run(
            session, dict(zip(names, [rng.standard_normal(x.shape, np.float32), *states], strict=True))
        )
        yield encoded

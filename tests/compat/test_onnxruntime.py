"""One script runs against ONNX Runtime and against our look-alike, and must see the same."""

import contextlib
import itertools
import pickle
import queue
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pineon
import pytest
from pineon.compat import _settings
from pineon.compat import onnxruntime as ours
from support import corpus
from support.array_cases import Cases
from support.array_oracles import assert_close
from support.networks import Network, work_of

pytestmark = pytest.mark.host
CLASSIFIER = "ch_ppocr_mobile_v2.0_cls_infer.onnx"
METADATA = (
    "producer_name",
    "graph_name",
    "graph_description",
    "domain",
    "description",
    "version",
    "custom_metadata_map",
)


def script(ort, source, x):
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.execution_mode = ort.ExecutionMode.ORT_SEQUENTIAL
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = ort.InferenceSession(
        source, sess_options=options, providers=["CPUExecutionProvider"], provider_options=[{}]
    )
    inputs, outputs = session.get_inputs(), session.get_outputs()
    facts = (
        [(each.name, each.type, each.shape) for each in inputs + outputs],
        [getattr(session.get_modelmeta(), name) for name in METADATA],
        (session.get_providers(), session.get_provider_options(), ort.get_device()),
        "CPUExecutionProvider" in ort.get_available_providers(),
        session.get_session_options().get_session_config_entry("session.intra_op.allow_spinning"),
    )
    backwards = [each.name for each in reversed(outputs)]
    return facts, session.run(None, {inputs[0].name: x}) + session.run(backwards, {inputs[0].name: x.tolist()})


@pytest.mark.parametrize(
    ("name", "shape", "as_bytes"),
    [(CLASSIFIER, (2, 3, 48, 96), True), ("version-RFB-320.onnx", (1, 3, 240, 320), False)],
)
def test_a_script_sees_the_same(name, shape, as_bytes):
    source, x = corpus.model(name).read_bytes() if as_bytes else corpus.model(name), Cases(0).floats(*shape)
    facts, results = script(ours, source, x)
    their_facts, their_results = script(pytest.importorskip("onnxruntime"), source, x)
    assert facts == their_facts
    for actual, expected in zip(results, their_results, strict=True):
        assert actual.dtype == expected.dtype
        assert_close(actual, expected, tolerance=1e-3)


def test_mistakes_are_named():
    with pytest.warns(UserWarning, match="CUDAExecutionProvider"):
        session = ours.InferenceSession(corpus.model(CLASSIFIER), providers=[("CUDAExecutionProvider", {})])
    x = np.zeros((1, 3, 48, 48), np.float32)
    for names, feed, message in [
        (["missing"], {"x": x}, "no output 'missing'"),
        ("y", {"x": x}, "list of names"),
        (None, {}, "is missing"),
        (None, {"x": x.astype(float)}, "must be float32"),
        (None, {"x": [[1], [2, 3]]}, "not an array of float32"),
    ]:
        with pytest.raises(pineon.Error, match=message):
            session.run(names, feed)
    with pytest.raises(pineon.ModelError, match="a TFLite model"):
        ours.InferenceSession(corpus.model("face_landmark.tflite"))


@pytest.fixture(params=["ours", "theirs"])
def ort(request):
    """What both must do."""
    return ours if request.param == "ours" else pytest.importorskip("onnxruntime")


def scaling():
    """y = x * factor, where x has `rows` rows."""
    helper = pytest.importorskip("onnx.helper")
    x, factor, y = (
        helper.make_tensor_value_info(n, 1, s) for n, s in (("x", ["rows", 2]), ("k", []), ("y", ["rows", 2]))
    )
    graph = helper.make_graph([helper.make_node("Mul", ["x", "k"], ["y"])], "g", [x, factor], [y])
    return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)]).SerializeToString()


X, THREE = np.arange(6, dtype=np.float32).reshape(3, 2), np.array(3, np.float32)


def test_what_scripts_and_libraries_lean_on(ort, tmp_path):
    options, path = ort.SessionOptions(), tmp_path / "model.onnx"
    options.intra_op_num_threads = -1
    options.add_free_dimension_override_by_name("rows", 3)
    path.write_bytes(scaling())
    ort.disable_telemetry_events()
    session = ort.InferenceSession(path, options, providers=ort.get_available_providers()[-1:])
    assert (session._model_path, session._providers) == (str(path), ["CPUExecutionProvider"])
    assert [each.shape for each in {session.get_inputs()[0]: 1, session.get_outputs()[0]: 2}] == [[3, 2]] * 2
    assert session.run(None, {"x": X, "k": THREE[None]})[0].tolist() == (X * 3).tolist()
    with pytest.raises(ort.capi.onnxruntime_pybind11_state.InvalidArgument):
        session.run(None, {"x": X[:2], "k": THREE})


def test_errors_have_its_classes(ort):
    errors, session = ort.capi.onnxruntime_pybind11_state, ort.InferenceSession(scaling())
    stopped = ort.RunOptions()
    stopped.add_run_config_entry("key", "value")
    stopped.terminate = stopped.get_run_config_entry("key") == "value"
    for error, call in [
        (errors.NoSuchFile, lambda: ort.InferenceSession("missing.onnx")),
        (errors.InvalidProtobuf, lambda: ort.InferenceSession(scaling()[:30])),
        (errors.InvalidArgument, lambda: session.run(None, {"x": X[0], "k": THREE})),
        (errors.InvalidArgument, lambda: session.run(None, {"x": X.astype(float), "k": THREE})),
        (errors.InvalidArgument, lambda: session.run(["z"], {"x": X, "k": THREE})),
        (ValueError, lambda: session.run(None, {"x": X})),
        (errors.Fail, lambda: session.run(None, {"x": X, "k": THREE}, stopped)),
        (RuntimeError, lambda: session.run_with_iobinding(session.io_binding())),
    ]:
        with pytest.raises(error) as caught:
            call()
        if ort is ours:
            again = pickle.loads(pickle.dumps(caught.value))
            assert isinstance(again, pineon.Error) and (type(again), str(again)) == (caught.type, str(caught.value))


def test_values_and_bindings(ort):
    session, x = ort.InferenceSession(scaling()), ort.OrtValue.ortvalue_from_numpy(X.copy())
    assert (x.shape(), x.data_type(), x.element_type(), x.device_name()) == ([3, 2], "tensor(float)", 1, "cpu")
    binding, y = session.io_binding(), np.zeros_like(X)
    binding.bind_ortvalue_input("x", x)
    binding.bind_input("k", "cpu", 0, np.float32, [], THREE.ctypes.data)
    binding.bind_output("y")
    session.run_with_iobinding(binding)
    assert binding.get_outputs()[0].numpy().tolist() == binding.copy_outputs_to_cpu()[0].tolist() == (X * 3).tolist()
    x.update_inplace(-X)
    binding.bind_output("y", "cpu", 0, 1, y.shape, y.ctypes.data)
    session.run_with_iobinding(binding)
    (value,) = session.run_with_ort_values(["y"], {"x": x, "k": ort.OrtValue.ortvalue_from_numpy(THREE)})
    assert y.tolist() == value.numpy().tolist() == (X * -3).tolist()
    binding.bind_ortvalue_output("y", ort.OrtValue.ortvalue_from_shape_and_type([2, 2], np.float32))
    with pytest.raises(RuntimeError):
        session.run_with_iobinding(binding)


def test_run_async(ort):
    options, answers = ort.SessionOptions(), queue.Queue()
    options.intra_op_num_threads = 2
    session = ort.InferenceSession(scaling(), options, providers=["CPUExecutionProvider"])
    session.run_async(["y"], {"x": X, "k": THREE}, lambda *answer: answers.put(answer), "mine")
    (y,), mine, problem = answers.get(timeout=60)
    assert (y.tolist(), mine, problem) == ((X * 3).tolist(), "mine", "")


def test_every_public_name_is_there_or_refused_by_name():
    theirs = pytest.importorskip("onnxruntime")
    for make in (
        lambda ort: ort.InferenceSession(scaling()),
        lambda ort: ort.InferenceSession(scaling()).io_binding(),
        lambda ort: ort.OrtValue.ortvalue_from_numpy(X),
        lambda ort: ort.SessionOptions(),
        lambda ort: ort.RunOptions(),
    ):
        own = make(ours)
        for name in (name for name in dir(make(theirs)) if not name.startswith("_")):
            with contextlib.suppress(pineon.UnsupportedError):
                getattr(own, name)
    with pytest.raises(pineon.UnsupportedError, match="register_custom_ops_library"):
        ours.SessionOptions().register_custom_ops_library("ops.so")


def test_terminate_stops_a_run_that_has_begun():
    net = Network()
    y, weights = net.input(512, 512), net.normal(512, 512)
    for _ in range(60):
        y = net.Tanh(net.MatMul(y, weights))

    class AfterTheStart(ours.RunOptions):
        looks = itertools.count()
        terminate = property(lambda self: next(self.looks) > 0, lambda self, value: None)

    session = ours.InferenceSession(net.to_onnx())
    with pytest.raises(ours.Fail, match="terminate"):
        session.run(None, net.inputs, AfterTheStart())
    assert np.isfinite(session.run(None, net.inputs, ours.RunOptions())[0]).all()


def test_a_seed_makes_sessions_repeat(monkeypatch):
    monkeypatch.setattr(ours._loading, "_seed", None)
    net = Network()
    net.RandomNormalLike(net.input(8))
    net.RandomNormalLike("x0", seed=3.0)
    series = []
    for seed in (1, 1, 2):
        ours.set_seed(seed)
        session = ours.InferenceSession(net.to_onnx(*(node.outputs[0] for node in net.nodes)))
        series.append([[y.tobytes() for y in session.run(None, net.inputs)] for _ in range(3)])
    assert series[0] == series[1] != series[2]
    assert len({draw for call in series[0] for draw in call}) == 6


@pytest.mark.parametrize("from_bytes", [False, True])
def test_weights_in_a_folder_that_the_options_name(from_bytes, tmp_path):
    onnx, net = pytest.importorskip("onnx"), Network()
    weights, path, options = net.normal(64, 64), tmp_path / "model.onnx", ours.SessionOptions()
    net.MatMul(net.input(2, 64), weights)
    onnx.save(onnx.load_from_string(net.to_onnx()), path, save_as_external_data=True, location="weights.bin")
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "weights.bin").rename(tmp_path / "elsewhere/weights.bin")
    options.add_session_config_entry(
        "session.model_external_initializers_file_folder_path", str(tmp_path / "elsewhere")
    )
    (y,) = ours.InferenceSession(path.read_bytes() if from_bytes else path, options).run(None, net.inputs)
    np.testing.assert_allclose(y, net.inputs["x0"] @ weights, atol=1e-4)


@pytest.mark.parametrize("shape", [(2, 3, 8), ("batch", 3, "time"), (None, 3, 8), None])
def test_shapes_that_the_file_leaves_out(shape):
    ort, files = pytest.importorskip("onnxruntime"), pytest.importorskip("support.onnx_files")
    nodes = [files.node("Concat", ["x", "x"], [name], axis=axis) for axis, name in enumerate("abc")]
    model = files.model_of(nodes, outputs=dict.fromkeys("abc", np.float32))
    model.graph.input.append(files.value_info("x", np.float32, shape))
    shapes = [[y.shape for y in each.InferenceSession(model.SerializeToString()).get_outputs()] for each in (ours, ort)]
    assert shapes[0] == shapes[1]


def test_threads_share_a_session_whose_windows_slide(monkeypatch):
    monkeypatch.setattr(_settings, "_current", _settings.Settings(overlap=True))
    net = Network()
    net.Conv(net.Relu(net.Conv(net.input(1, 4, 64), net.normal(8, 4, 3))), net.normal(8, 8, 3))
    session, model, (name,) = ours.InferenceSession(net.to_onnx()), net.model(), net.inputs

    def listen(seed):
        signal = Cases(seed).floats(1, 4, 400)
        for window in (signal[..., start : start + 64] for start in range(0, 330, 2)):
            assert_close(session.run(None, {name: window})[0], model(window), tolerance=1e-4)

    listen(9)
    following = Cases(9).floats(1, 4, 400)[..., 330:394]
    assert work_of(session._idle[0], following) < work_of(model.session(), following) / 2
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(listen, range(4)))

"""Each script runs against LiteRT's interpreter and against ours, and must see the same."""

import numpy as np
import pineon
import pytest
from pineon.compat import compiled_model, tflite
from support import corpus, voice_files
from support.array_cases import Cases

pytestmark = pytest.mark.host
FLOAT_MODEL = "face_landmark.tflite"


def assert_alike(ours, theirs, tolerance):
    assert type(ours) is type(theirs)
    if isinstance(theirs, dict):
        assert list(ours) == list(theirs)
        assert_alike(list(ours.values()), list(theirs.values()), tolerance)
    elif isinstance(theirs, list | tuple):
        for pair in zip(ours, theirs, strict=True):
            assert_alike(*pair, tolerance)
    elif isinstance(theirs, np.ndarray):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        slack = tolerance * np.abs(theirs.astype(float)).max(initial=0)
        np.testing.assert_allclose(ours.astype(float), theirs, rtol=0, atol=slack)
    else:
        assert ours == theirs


def compare(script, name, tolerance=0):
    original, path = pytest.importorskip("ai_edge_litert.interpreter"), str(corpus.model(name))
    assert_alike(script(tflite, path), script(original, path), tolerance)


def pattern(details):
    values = np.random.default_rng(0).random(details["shape"])
    return (values if details["dtype"] is np.float32 else values * 127).astype(details["dtype"])


@pytest.mark.parametrize("name", [FLOAT_MODEL, "kws_ref_model.tflite", "traffic_model.tflite"])
def test_details(name):
    def script(module, path):
        interpreter = module.Interpreter(model_path=path, num_threads=2)
        before = interpreter.get_input_details(), interpreter.get_output_details(), interpreter.get_signature_list()
        interpreter.allocate_tensors()
        return before, interpreter.get_input_details(), interpreter.get_output_details()

    compare(script, name)


def test_copies_and_views():
    def script(module, path):
        with open(path, "rb") as file:
            interpreter = module.Interpreter(model_content=file.read())
        interpreter.allocate_tensors()
        (x,), outputs = interpreter.get_input_details(), interpreter.get_output_details()
        interpreter.set_tensor(x["index"], pattern(x))
        interpreter.invoke()
        first = [interpreter.get_tensor(y["index"]) for y in outputs]
        interpreter.tensor(x["index"])()[0, :90] = 0.25
        interpreter.invoke()
        return first, [interpreter.tensor(y["index"])().copy() for y in outputs], interpreter.get_tensor(x["index"])

    compare(script, FLOAT_MODEL, 1e-3)


@pytest.mark.parametrize(
    ("name", "shape", "tolerance"),
    [
        ("ad01_int8.tflite", [3, 640], 0.05),
        (FLOAT_MODEL, [2, 192, 192, 3], 1e-3),
        (FLOAT_MODEL, [1, 192, 384, 3], 1e-3),
    ],
)
def test_resizing_free_and_fixed_sizes(name, shape, tolerance):
    def script(module, path):
        interpreter = module.Interpreter(path)
        (x,), seen = interpreter.get_input_details(), []
        for sizes in (shape, x["shape"]):
            interpreter.resize_tensor_input(x["index"], sizes)
            interpreter.allocate_tensors()
            seen += interpreter.get_input_details(), interpreter.get_output_details()
            interpreter.set_tensor(x["index"], pattern(interpreter.get_input_details()[0]))
            interpreter.invoke()
            seen += [interpreter.get_tensor(y["index"]) for y in interpreter.get_output_details()]
        return seen

    compare(script, name, tolerance)


def test_signature_runner():
    photo = pytest.importorskip("PIL.Image").open(corpus.photo("astronaut.png")).convert("RGB").resize((192, 192))

    def script(module, path):
        interpreter = module.Interpreter(path)
        runner = interpreter.get_signature_runner()
        (keypoints,) = runner(input=np.asarray(photo)[None]).items()
        face = keypoints[1][0, 0, :5, :2]
        return (
            interpreter.get_signature_list(),
            runner.get_input_details(),
            runner.get_output_details(),
            keypoints[0],
            face,
        )

    compare(script, "movenet_single_pose_lightning_ptq.tflite", 0.05)


def test_mistakes_raise_the_same_builtin_errors():
    def script(module, path):
        fresh, ready = module.Interpreter(path), module.Interpreter(path)
        ready.allocate_tensors()
        x = np.zeros((1, 192, 192, 3), np.float32)
        for error, mistake in [
            (RuntimeError, fresh.invoke),
            (ValueError, lambda: fresh.set_tensor(0, x)),
            (ValueError, lambda: ready.set_tensor(0, x.astype(np.float64))),
            (ValueError, lambda: ready.set_tensor(0, x[0])),
            (ValueError, lambda: ready.get_tensor(99999)),
            (RuntimeError, lambda: ready.resize_tensor_input(0, [2, 192, 192, 3], strict=True)),
            (ValueError, lambda: ready.get_signature_runner("missing")),
            (ValueError, module.Interpreter),
            (ValueError, lambda: module.Interpreter(path + ".missing")),
            (ValueError, lambda: module.Interpreter(model_content=b"<html></html>")),
            (ValueError, lambda: module.Interpreter(path, num_threads=0)),
        ]:
            with pytest.raises(error):
                mistake()

    compare(script, FLOAT_MODEL)


def test_what_we_cannot_do_is_refused():
    with pytest.raises(ValueError, match="CPU only"):
        tflite.load_delegate("libedgetpu.so.1")
    with pytest.raises(pineon.ModelError, match="an ONNX model"):
        tflite.Interpreter(corpus.model("super_resolution.onnx"))
    interpreter = tflite.Interpreter(corpus.model(FLOAT_MODEL))
    interpreter.allocate_tensors()
    with pytest.raises(pineon.ArgumentError, match="pass experimental_preserve_all_tensors"):
        interpreter.get_tensor(5)


@pytest.mark.parametrize("name", ["face_detection_short_range.tflite", "micro_wake.tflite"])
def test_inner_tensors_and_weights(name):
    path = str((voice_files.path if "wake" in name else corpus.model)(name))
    litert, seen = pytest.importorskip("ai_edge_litert.interpreter"), []
    for module in (litert, tflite):
        interpreter = module.Interpreter(
            path, None, None, 1, module.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES, True
        )
        interpreter.allocate_tensors()
        (x,) = interpreter.get_input_details()
        for seed in range(3):
            interpreter.set_tensor(
                x["index"], (Cases(seed).floats(*x["shape"]) * (60 if "wake" in name else 1)).astype(x["dtype"])
            )
            interpreter.invoke()
        if module is litert:
            layers = [op for op in interpreter._get_ops_details() if op["op_name"] == "CONV_2D"][1:3]
            indices = [int(index) for op in layers for index in (*op["inputs"], *op["outputs"])]
        seen.append([interpreter.get_tensor(index) for index in indices])
    for theirs, own in zip(*seen, strict=True):
        assert (own.dtype, own.shape) == (theirs.dtype, theirs.shape)
        np.testing.assert_allclose(own, theirs, atol=2 if own.dtype == np.int8 else 1e-4)


def test_a_failing_allocation_is_a_runtime_error():
    for module in (tflite, pytest.importorskip("ai_edge_litert.interpreter")):
        interpreter = module.Interpreter(str(voice_files.path("wake_head.tflite")))
        interpreter.resize_tensor_input(interpreter.get_input_details()[0]["index"], [1, 5, 7])
        with pytest.raises(RuntimeError):
            interpreter.allocate_tensors()


@pytest.mark.parametrize("name", [FLOAT_MODEL, "vww_96_int8.tflite", "wake_head.tflite"])
def test_compiled_model(name):
    path, seen = str((voice_files.path if "wake" in name else corpus.model)(name)), []
    for module in (compiled_model, pytest.importorskip("ai_edge_litert.compiled_model")):
        model = module.CompiledModel.from_file(path, options=module.Options(cpu_options=module.CpuOptions(2)))
        key = model.get_signature_by_index(0)["key"]
        inputs, outputs = model.create_input_buffers(0), model.create_output_buffers(0)
        x, y = inputs[0].get_tensor_details(), outputs[0].get_tensor_details()
        inputs[0].write(Cases(0).floats(*x["shape"]).astype(x["dtype"]))
        model.run_by_index(0, inputs, outputs)
        details = {**model.get_input_tensor_details(key), **model.get_output_tensor_details(key)}
        facts = details, x, y, model.get_signature_list(), model.get_output_buffer_requirements(0)["buffer_size"]
        seen.append((facts, outputs[0].read(int(np.prod(y["shape"])), np.dtype(y["dtype"]).type)))
    assert seen[0][0] == seen[1][0]
    np.testing.assert_allclose(seen[0][1], seen[1][1], atol=4 if "int8" in name else 1e-3)

"""One script runs against ONNX Runtime and against our look-alike, and must see the same."""

import numpy as np
import pineon
import pytest
from pineon.compat import onnxruntime as ours
from support import corpus
from support.array_cases import Cases
from support.array_oracles import assert_close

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

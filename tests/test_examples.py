import contextlib
import itertools
import json
import re
import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pineon
import pytest
from support import cameras, corpus, servers, videos, voice, voice_files

pytestmark = pytest.mark.host
EXAMPLES = Path(__file__).resolve().parents[1] / "examples"
FACE = [178, 60, 272, 173]  # in astronaut.png


@pytest.fixture
def example(monkeypatch, capsys):
    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return capsys.readouterr().out.splitlines()

    return run


def test_classify(example):
    lines = example("classify.py", corpus.model("mobilenet_v2_1.0_224_quant.tflite"), corpus.photo("chelsea.png"))
    assert "cat" in lines[0]


def test_detect_in_a_photo(example):
    pytest.importorskip("av")
    (line,) = example("detect.py", corpus.model("version-RFB-320.onnx"), corpus.photo("astronaut.png"))
    np.testing.assert_allclose(json.loads(line.partition(":")[2]), [FACE], atol=12)


def test_detect_with_a_mock_camera(example, monkeypatch, capsys):
    cv2 = pytest.importorskip("cv2")
    scene = np.zeros((720, 1280, 3), np.uint8)
    scene[100:612, 400:912] = cv2.imread(str(corpus.photo("astronaut.png")))
    monkeypatch.setitem(
        sys.modules, "picamera2", SimpleNamespace(Picamera2=lambda: cameras.Picamera2([scene[..., ::-1]]))
    )
    with pytest.raises(KeyboardInterrupt):
        example("detect.py", corpus.model("version-RFB-320.onnx"))
    boxes = json.loads(capsys.readouterr().out.partition(":")[2])
    np.testing.assert_allclose(boxes, [np.add(FACE, [400, 100] * 2)], atol=16)


def test_blur_background(example, tmp_path):
    image = pytest.importorskip("PIL.Image")
    photo, result = corpus.photo("astronaut.png"), tmp_path / "blurred.png"
    example("blur_background.py", corpus.model("selfie_segmentation.tflite"), photo, result)
    change = np.abs(np.asarray(image.open(result), float) - np.asarray(image.open(photo).convert("RGB")))
    assert change[80:160, 190:260].mean() < 0.5  # the face
    assert change[20:200, 370:450].mean() > 10  # the rocket


def test_small_network(example):
    assert [line.split()[0] for line in example("small_network.py")] == ["upright", "level"]


@pytest.mark.slow
def test_transcribe_writes_what_it_does_on_onnx_runtime(example, monkeypatch):
    names = "whisper_encoder.onnx", "whisper_decoder.onnx", "whisper_vocab.json", "speech.wav"
    files = [*map(voice_files.path, names)]
    ours, load = example("transcribe.py", *files), pineon.load

    class OnOnnxRuntime:
        def __init__(self, path, feedback=()):
            self.path, self.feedback, self.state = path, dict(feedback), {}
            self.runtime, model = voice.own_runtime(Path(path)), load(path)
            self.inputs, self.outputs = model.inputs, model.outputs

        def run(self, feed):
            results = self.runtime(self.state | feed)
            self.state = {x: results.pop(y) for y, x in self.feedback.items()}
            return results

        def __call__(self, x):
            return self.run({self.inputs[0].name: x})[self.outputs[0].name]

        def session(self, feedback):
            return OnOnnxRuntime(self.path, feedback)

    monkeypatch.setattr(pineon, "load", OnOnnxRuntime)
    assert ours == example("transcribe.py", *files)
    assert "fail better" in ours[0].lower()

    monkeypatch.setattr(pineon, "load", lambda path: load(path, precision="int8"))
    assert re.findall(r"\w+", example("transcribe.py", *files)[0].lower()) == re.findall(r"\w+", ours[0].lower())


TABLE = "0.42,0.62", "0.76,0.62", "0.8,0.98", "0.38,0.98"  # the floor around it


def test_count_sees_a_visitor_only_in_the_zone(example, tmp_path):
    pytest.importorskip("trackers")
    frames = itertools.islice(pineon.vision.frames_of(corpus.video("one_by_one.mp4")), 76, 84)
    words = corpus.model("yolox_nano.onnx"), videos.write(tmp_path / "v.mp4", [each.pixels for each in frames], rate=10)
    assert example("count.py", *words, *TABLE)[-1] == "1"
    assert example("count.py", *words, "0,0.6", "0.2,0.6", "0.2,1", "0,1") == ["0"]


@pytest.mark.slow
@pytest.mark.parametrize("is_over_rtsp", [False, True])
def test_count_sees_all_six(example, is_over_rtsp, monkeypatch):
    """The stream waits for the model, since a busy machine would drop so many frames that a track would break."""
    pytest.importorskip("trackers")
    monkeypatch.setattr("pineon.vision.sources.addresses._LIVE_SCHEMES", ())
    video = corpus.video("one_by_one.mp4")
    with servers.Rtsp(video) if is_over_rtsp else contextlib.nullcontext() as server:
        lines = example("count.py", corpus.model("yolox_nano.onnx"), server.url() if server else video, *TABLE)
    assert lines[-1] == "6", lines


def test_landmarks(example):
    pytest.importorskip("av")
    models = map(corpus.model, ("face_detection_short_range.tflite", "face_landmark.tflite"))
    (line,) = example("landmarks.py", "face", *models, corpus.photo("astronaut.png"))
    points = np.array(json.loads(line.partition(":")[2]))
    assert points.shape == (468, 2)
    np.testing.assert_allclose([*points.min(axis=0), *points.max(axis=0)], FACE, atol=14)

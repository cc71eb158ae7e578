import json
import math
import os
import subprocess
import sys

import numpy as np
import pineon
import pytest
from support import corpus

pytestmark = pytest.mark.host
Image = pytest.importorskip("PIL.Image")
SELFIE, CLASSIFIER = "selfie_segmentation.tflite", "mobilenet_v1_0.25_128_quant.tflite"


def onnx_file(path, node, inputs, output=None):
    """One node; with `output`, the model ignores its input and gives that."""
    onnx = pytest.importorskip("onnx")
    helper, value = onnx.helper, onnx.helper.make_tensor_value_info
    constants = [] if output is None else [onnx.numpy_helper.from_array(np.asarray(output, np.float32), "c")]
    nodes = [helper.make_node(node, ["c" if constants else "x"], ["y\x1b[2J"])]
    ends = [value("x", 1, inputs)], [value("y\x1b[2J", 1, np.shape(output) if constants else None)]
    onnx.save(helper.make_model(helper.make_graph(nodes, "g", *ends, constants)), path)
    return path


def test_it_names_the_cat(command):
    out, err = command("run", corpus.model("mobilenet_v2_1.0_224_quant.tflite"), corpus.photo("chelsea.png"))
    assert "Egyptian cat" in out.splitlines()[1]
    assert "metadata" in err


@pytest.mark.parametrize("model", ["traffic_model.tflite", "FastestDet.onnx"])
def test_it_boxes_the_vehicles(command, model, tmp_path):
    photo = corpus.photo("traffic_0001.bmp")
    report = command("run", corpus.model(model), photo, "--json", "-o", tmp_path / "boxes.png")
    boxes = np.array([found["box"] for found in report["results"][0]["found"]])
    for car in ([52, 148, 127, 198], [213, 144, 256, 191]):
        assert np.abs(boxes - car).max(axis=1).min() < 20
    assert "assuming" in report["notes"][0]
    changed = (np.asarray(Image.open(tmp_path / "boxes.png")) != np.asarray(Image.open(photo))).any(axis=2)
    assert changed[140:200].any()
    assert not changed[:100, :150].any()  # the wall


def test_it_cuts_out_the_astronaut(command, tmp_path):
    out, _ = command("run", corpus.model(SELFIE), corpus.photo("astronaut.png"), "-o", tmp_path / "a.PNG", "--kernels")
    alpha = np.asarray(Image.open(tmp_path / "a.PNG"))[..., 3]
    assert 0.5 < (alpha > 127).mean() < 0.6
    assert (alpha[120, 225], alpha[50, 480]) == (255, 0)
    assert "resize_across" in out
    assert os.listdir(tmp_path) == ["a.PNG"]


@pytest.mark.parametrize("style", ["v5", "v8", "v8 in fractions", "end to end"])
def test_yolo_boxes_return_to_the_photo(command, tmp_path, style):
    table = np.zeros((200, 7))
    table[:2] = [[32, 32, 16, 8, 0.9, 0, 1], [33, 32, 16, 8, 0.8, 0, 1]]
    if style.startswith("v8"):
        table = np.hstack([table[:, :4] / (64 if "fractions" in style else 1), table[:, [5, 4]]]).T
    elif style == "end to end":
        table = np.vstack([[24, 28, 40, 36, 0.9, 1], np.zeros((299, 6))])
    model = onnx_file(tmp_path / "m.onnx", "Identity", [1, 3, 64, 64], table[None])
    Image.new("RGB", (256, 128)).save(tmp_path / "p.png")
    (found,) = command("run", model, tmp_path / "p.png", "--json")["results"][0]["found"]
    assert (found["class"], found["box"], found["score"]) == (1, [96, 48, 160, 80], pytest.approx(0.9))


def test_a_folder_goes_on_past_a_bad_file(command, tmp_path):
    for name in ("é té.JPG", "é té.png"):
        Image.new("RGB", (9, 7), "red").save(tmp_path / name)
    (tmp_path / "bad.png").write_text("<html>")
    (tmp_path / "notes.txt").write_text("")
    report = command("run", corpus.model(CLASSIFIER), tmp_path, "-o", tmp_path / "out", "--json", status=1)
    assert ["error" in result for result in report["results"]] == [True, False, False]
    assert sorted(os.listdir(tmp_path / "out")) == ["é té-2.png", "é té.png"]


def test_an_input_is_never_written_over(command, tmp_path):
    photo = tmp_path / "p.png"
    Image.new("RGB", (9, 7)).save(photo)
    (tmp_path / "link.png").symlink_to(photo)
    before = photo.read_bytes()
    for target in (photo, tmp_path / "link.png", tmp_path):
        assert "destroy" in command("run", corpus.model(CLASSIFIER), photo, "-o", target, status=1)[1]
    assert photo.read_bytes() == before


def test_arrays_in_and_out(command, tmp_path):
    model, x = onnx_file(tmp_path / "m.onnx", "Neg", [2, 3]), np.arange(6, dtype=np.float32).reshape(2, 3)
    np.save(tmp_path / "x.npy", x)
    out, _ = command("run", model, tmp_path / "x.npy", "-o", tmp_path / "y.npy")
    np.testing.assert_array_equal(np.load(tmp_path / "y.npy"), -x)
    assert "y\\x1b[2J: 2x3 float32, from -5" in out
    command("run", model, tmp_path / "x.npy", "-o", tmp_path / "y.npz")
    np.testing.assert_array_equal(np.load(tmp_path / "y.npz")["y\x1b[2J"], -x)


@pytest.mark.parametrize(
    ("words", "status", "says"),
    [
        ("", 2, "COMMAND"),
        ("run m.onnx x.npy --top 0", 2, "--top"),
        ("run m.onnx x.npy --max-objects 0", 2, "--max-objects"),
        ("run m.onnx x.npy --output-range 1,0", 2, "--output-range"),
        ("inspect missing.onnx", 1, "No such file"),
        ("bench page.onnx", 1, "not an ONNX or TFLite model"),
        ("bench m.onnx", 1, "--shape"),
        ("bench m.onnx --shape other=1x2", 1, "inputs"),
        ("run m.onnx missing.png", 1, "No such file"),
        ("run m.onnx p.png", 1, "not a photo"),
        ("run m.onnx cut.npy", 1, "NumPy file"),
        ("run m.onnx x.npy", 1, "float32"),
        ("run m.onnx x.npy -o y.txt", 1, "end it in"),
        ("run m.onnx x.npy -o nowhere/y.npy", 1, "no such folder"),
        ("run odd.onnx x.npy", 3, "Frobnicate"),
    ],
)
def test_errors_take_one_line(command, tmp_path, monkeypatch, words, status, says):
    monkeypatch.chdir(tmp_path)
    onnx_file("m.onnx", "Neg", [1, None])
    onnx_file("odd.onnx", "Frobnicate", [1])
    np.save("x.npy", np.zeros((1, 2), np.int16))
    (tmp_path / "cut.npy").write_bytes((tmp_path / "x.npy").read_bytes()[:-1])
    (tmp_path / "page.onnx").write_text("<!DOCTYPE html><html></html>")
    Image.new("L", (2, 2)).save("p.png")
    out, err = command(*words.split(), status=status)
    assert (out, err.count("\n")) == ("", 1)
    assert says in err


def test_inspect(command, tmp_path):
    report = command("inspect", corpus.model(CLASSIFIER), "--json")
    first = next(layer for layer in report["layers"] if layer["multiply_adds"])
    assert (first["shape"], first["padding"]) == ([1, 64, 64, 8], [[0, 1], [0, 1]])
    assert first["multiply_adds"] == 64 * 64 * 8 * 27
    free = onnx_file(tmp_path / "m.onnx", "Neg", [1, None])
    assert "--shape" in command("inspect", free)[1]
    assert "1x7 float32" in command("inspect", free, "--shape", "1x7")[0]
    assert "Frobnicate" in command("inspect", onnx_file(tmp_path / "odd.onnx", "Frobnicate", [1]), status=3)[0]


def test_bench(command, monkeypatch):
    words = "bench", corpus.model(CLASSIFIER), "--runs", "3", "--threads", "1", "--profile"
    report = command(*words, "--json")
    assert (report["runs"], report["threads"]) == (3, 1)
    assert list(report["latency_ms"].values()) == sorted(report["latency_ms"].values())
    assert any(step["kernels"] for step in report["profile"])
    monkeypatch.setattr("pineon.cli.bench.is_emulated", lambda: True)
    assert "mean nothing" in command(*words)[0]


def test_bench_takes_inputs_from_a_file(command, tmp_path):
    model = corpus.model("ch_PP-OCRv4_det_infer.onnx")
    np.savez(tmp_path / "good.npz", x=np.zeros((1, 3, 32, 64), np.float32))
    np.savez(tmp_path / "bad.npz", y=np.zeros(1))
    report = command("bench", model, tmp_path / "good.npz", "--runs", "1", "--profile", "--json")
    assert math.prod(report["profile"][-1]["shape"]) == 32 * 64
    assert "lacks 'x'; it has 'y'" in command("bench", model, tmp_path / "bad.npz", status=1)[1]


def test_boxes_are_in_the_pixels_of_a_large_jpeg(command, tmp_path):
    Image.open(corpus.photo("astronaut.png")).convert("RGB").resize((4096, 4096)).save(tmp_path / "p.jpg")
    report = command(
        "run", corpus.model("version-RFB-320.onnx"), tmp_path / "p.jpg", "--json", "-o", tmp_path / "y.jpg"
    )
    np.testing.assert_allclose(np.divide(report["results"][0]["found"][0]["box"], 8), [178, 60, 272, 173], atol=12)
    assert Image.open(tmp_path / "y.jpg").size == (4096, 4096)


def test_info_as_a_module(command):
    done = subprocess.run([sys.executable, "-m", "pineon", "info", "--json"], capture_output=True, check=True)
    assert json.loads(done.stdout)["isa"] == pineon.cpu_info().isa
    assert "kernels:" in command("info")[0]
    assert "examples:" in command("run", "--help")[0]

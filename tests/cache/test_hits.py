"""What a hit gives, and what it spares."""

import json
import pickle

import numpy as np
import pineon
import pytest
from support import corpus, large_weights, launcher, voice, voice_files
from support.large_weights import bits, picture, sound
from support.other_sizes import counted_traces


def files_in(cache):
    return {file: file.stat().st_mtime_ns for file in cache.glob("*/*")}


def described(model):
    return repr([model.format, model.inputs, model.optional_inputs, model.outputs, model.metadata, model.labels,
                 model.signatures, model.precision, model.layers()])  # fmt: skip


@pytest.mark.parametrize("precision", ["exact", "fp16"])
@pytest.mark.parametrize(
    "name", ["selfie_segmentation.tflite", "vww_96_int8.tflite", "micro_kws_m_static_qdq.onnx", "version-RFB-320.onnx"]
)
def test_a_hit_is_the_same_model(isa, cache, name, precision):
    first = pineon.load(corpus.model(name), cache=cache, precision=precision)
    generator = np.random.default_rng(0)
    feed = {x.name: generator.integers(-9, 9, [n or 1 for n in x.shape]).astype(x.dtype) for x in first.inputs}
    expected = bits(first.run(feed))
    with counted_traces() as programs:
        second = pineon.load(corpus.model(name), cache=cache, precision=precision, threads=3)
        assert bits(second.run(feed)) == expected
    assert (first.cached, second.cached, programs) == (False, True, [])
    if all(None not in x.shape for x in first.inputs):
        assert described(second) == described(first)
    assert corpus.model(name).read_bytes() in pickle.dumps(second)


@pytest.mark.parametrize("case", [case for case in voice.CASES if case.small], ids=str)
def test_a_hit_keeps_state_and_takes_branches_as_before(cache, case):
    def answers(model):
        session = model.session(feedback=case.feedback)
        return [bits(session.run(feed)) for feed in case.feeds()]

    expected = answers(pineon.load(voice_files.path(case.model), cache=cache))
    with counted_traces() as programs:
        assert answers(pineon.load(voice_files.path(case.model), cache=cache)) == expected
    assert not programs


def test_a_hit_imports_no_reader_definition_or_pass(cache):
    script = (
        "import sys, numpy, pineon; model = pineon.load(sys.argv[1]); model(numpy.zeros((1, 96, 96, 3), 'i1')); "
        "print(model.cached, *{name.split('.')[1] for name in sys.modules if name.startswith('pineon.')})"
    )
    miss, hit = (
        {*launcher.python("-c", script, corpus.model("vww_96_int8.tflite"), PINEON_CACHE=str(cache)).stdout.split()}
        for _ in range(2)
    )
    compiling = {"formats", "definitions", "compiler", "store", "weights"}
    assert {"False", *compiling} <= miss
    assert "True" in hit and not hit & compiling


def test_there_is_no_cache_unless_one_is_asked_for(tmp_path, cache, monkeypatch):
    path = corpus.model("vww_96_int8.tflite")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("PINEON_CACHE", raising=False)
    assert [pineon.load(path).cached for _ in range(2)] == [False, False]
    monkeypatch.setenv("PINEON_CACHE", str(cache))
    assert not pineon.load(path, cache=False).cached and not [*tmp_path.iterdir()]
    assert [pineon.load(path).cached for _ in range(2)] == [False, True]


@pytest.mark.parametrize("wrong", [True, 3, "", "a\0b"])
def test_a_cache_is_a_path(wrong):
    with pytest.raises(pineon.ArgumentError, match="cache must be a folder's path"):
        pineon.load(b"", cache=wrong)


@pytest.mark.host
def test_a_later_variant_joins_the_entry_and_rewrites_no_weights(tmp_path, cache):
    (path := tmp_path / "m.onnx").write_bytes(large_weights.signal())
    expected = [bits(pineon.load(path).run(sound(length))) for length in (300, 1)]
    pineon.load(path, cache=cache).run(sound(300))
    weights = {file: time for file, time in files_in(cache).items() if file.suffix == ".weights"}
    later = pineon.load(path, cache=cache)
    with counted_traces() as programs:
        later.run(sound(77))
        assert later.cached and not programs
        assert bits(later.run(sound(1))) == expected[1] and len(programs) == 1
        last = pineon.load(path, cache=cache)
        assert [bits(last.run(sound(length))) for length in (300, 1)] == expected and len(programs) == 1
    assert weights and weights.items() < files_in(cache).items()


@pytest.mark.host
def test_a_branch_that_was_never_taken_is_compiled_from_the_entry_alone(tmp_path, cache):
    from support import control_onnx

    x = np.ones((2, 3), np.float32)
    for name, proto in control_onnx.MODELS.items():
        (path := tmp_path / f"{name}.onnx").write_bytes(proto.SerializeToString())
        pineon.load(path, cache=cache).run({"x": x})
        model = pineon.load(path, cache=cache)
        path.unlink()
        assert model.cached
        assert bits(model.run({"x": -x})) == bits(pineon.load(proto.SerializeToString()).run({"x": -x}))


@pytest.mark.host
def test_bytes_are_known_by_their_contents(cache):
    one, other = large_weights.images(), large_weights.images(1)
    models = [pineon.load(data, cache=cache) for data in (one, other, bytearray(one), other)]
    assert [model.cached for model in models] == [False, False, True, True]
    answers = [bits(model.run(picture())) for model in models]
    assert answers[0] == answers[2] != answers[1] == answers[3]


@pytest.mark.host
def test_a_hit_writes_nothing_and_outlives_its_entry(path, cache, settled):
    expected = bits(pineon.load(path, cache=cache).run(picture()))
    before, model = files_in(cache), pineon.load(path, cache=cache)
    model.run(picture())
    assert files_in(cache) == before
    launcher.python("-m", "pineon", "cache", cache, "--clear")
    assert not files_in(cache) and bits(model.run(picture())) == expected


def test_the_command_lists_and_clears_only_entries(cache):
    def listed(*options):
        return json.loads(launcher.python("-m", "pineon", "cache", "--json", *options, PINEON_CACHE=str(cache)).stdout)

    assert listed()["entries"] == []
    launcher.python("-m", "pineon", "inspect", corpus.model("vww_96_int8.tflite"), "--cache", cache)
    size = sum(file.stat().st_size for file in files_in(cache))
    (cache / "photos.pineon").mkdir()
    assert [(each["model"], each["bytes"]) for each in listed()["entries"]] == [("vww_96_int8.tflite", size)]
    assert listed("--clear")["removed"] and [each.name for each in cache.iterdir()] == ["photos.pineon"]


def test_vision_reads_a_cached_model_alike(cache):
    from PIL import Image

    frame = np.asarray(Image.open(corpus.photo("astronaut.png")).convert("RGB"))
    first, second = (pineon.vision.load(corpus.model("face_detection_short_range.tflite"), cache=cache) for _ in "12")
    assert second.model.cached and len(first(frame).boxes) == 1
    np.testing.assert_array_equal(second(frame).boxes, first(frame).boxes)


@pytest.mark.parametrize(
    ("name", "script"),
    [
        ("vww_96_int8.tflite", "from tflite_runtime.interpreter import Interpreter; "
         "m = Interpreter(sys.argv[1]); m.allocate_tensors(); "
         "m.set_tensor(m.get_input_details()[0]['index'], numpy.ones((1, 96, 96, 3), 'i1')); m.invoke(); "
         "print(m.get_signature_list(), m.get_tensor_details(), m.get_tensor(m.get_output_details()[0]['index']))"),
        ("micro_kws_m_static_qdq.onnx", "import onnxruntime; m = onnxruntime.InferenceSession(sys.argv[1]); "
         "x = m.get_inputs()[0]; print(x.shape, m.run(None, {x.name: numpy.ones((1, *x.shape[1:]), 'f4')}))"),
    ],
)  # fmt: skip
def test_the_launcher_caches(cache, tmp_path, name, script):
    (tmp_path / "app.py").write_text(f"import sys, numpy; {script}; print('pineon.formats' in sys.modules)")
    miss, hit = (
        launcher.python("-m", "pineon.compat", "--cache", cache, tmp_path / "app.py", corpus.model(name)).stdout
        for _ in range(2)
    )
    assert miss.endswith("True\n") and hit == miss.replace("True\n", "False\n")

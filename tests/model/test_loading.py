"""`load`'s `outputs`, models on the hub, and what a loaded model holds."""

import pickle
import sys
from types import SimpleNamespace

import numpy as np
import pineon
import pytest
from support import corpus
from support.networks import Network

pytestmark = pytest.mark.host


def test_outputs_may_be_inner_and_what_they_do_not_need_is_dropped():
    net = Network()
    scores = net.Relu(net.input(2, 2))
    best = net.ArgMax(scores)
    net.Det(net.Add(scores, net.input(2, 2)))
    model, x = pineon.load(net.to_onnx(), outputs=[best, scores]), net.inputs["x0"]
    assert [spec[:3] for spec in model.outputs] == [(best, (1, 2), np.int64), (scores, (2, 2), np.float32)]
    assert [spec.name for spec in model.inputs] == ["x0"]
    for results in (model(x), pickle.loads(pickle.dumps(model))(x), [*model.run(net.inputs).values()]):
        np.testing.assert_array_equal(results[0], x.clip(0).argmax(0)[None])
        np.testing.assert_array_equal(results[1], x.clip(0))
    free = pineon.load(net.to_onnx(shapes=[(None, 2)]), outputs=[best])
    assert free.outputs[0].dtype == free(x).dtype == np.int64


def test_an_inner_tensor_of_a_tflite_model():
    litert, path = pytest.importorskip("ai_edge_litert.interpreter"), corpus.model("vww_96_int8.tflite")
    kernels = litert.OpResolverType.BUILTIN_REF
    oracle = litert.Interpreter(
        str(path), experimental_op_resolver_type=kernels, experimental_preserve_all_tensors=True
    )
    oracle.allocate_tensors()
    x = np.random.default_rng(0).integers(-128, 128, (1, 96, 96, 3), np.int8)
    oracle.set_tensor(oracle.get_input_details()[0]["index"], x)
    oracle.invoke()
    inner = next(each for each in oracle.get_tensor_details() if each["shape"].tolist() == [1, 48, 48, 8])
    model = pineon.load(path, outputs=[inner["name"]])
    assert model.outputs[0].quantization.scale == inner["quantization"][0]
    np.testing.assert_allclose(model(x), oracle.get_tensor(inner["index"]), atol=1)


@pytest.mark.parametrize(("outputs", "words"), [(["absent"], "'absent'"), ("y", "a list"), ([], "a list")])
def test_bad_outputs(outputs, words):
    net = Network()
    net.Relu(net.input(2))
    with pytest.raises(pineon.ArgumentError, match=words):
        pineon.load(net.to_onnx(), outputs=outputs)


def test_a_model_on_the_hub_brings_its_external_weights(tmp_path, monkeypatch):
    onnx, net, asked = pytest.importorskip("onnx"), Network(), []
    net.MatMul(net.input(1, 40), weights := net.normal(40, 40))
    (tmp_path / "onnx").mkdir()
    onnx.save(
        onnx.load_from_string(net.to_onnx()), tmp_path / "onnx/m.onnx", save_as_external_data=True, location="m.data"
    )

    def download(repository, path, revision):
        asked.append((repository, path, revision))
        return (tmp_path / path).resolve(strict=True)

    monkeypatch.setitem(sys.modules, "huggingface_hub", SimpleNamespace(hf_hub_download=download))
    x = net.inputs["x0"]
    np.testing.assert_allclose(pineon.load("hf://owner/name@v2/onnx/m.onnx")(x), x @ weights, atol=1e-4)
    assert asked == [("owner/name", "onnx/m.onnx", "v2"), ("owner/name", "onnx/m.data", "v2")]
    with pytest.raises(pineon.ModelError, match=r"cannot fetch 'absent\.onnx' from 'owner/name'"):
        pineon.load("hf://owner/name/absent.onnx")
    with pytest.raises(pineon.ArgumentError, match="OWNER/REPO/PATH"):
        pineon.load("hf://owner/name")
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    with pytest.raises(pineon.ArgumentError, match="`hub` extra"):
        pineon.load("hf://owner/name/onnx/m.onnx")


@pytest.fixture
def hub_cache(tmp_path, monkeypatch):
    """A model and its weights as huggingface_hub 2.8 keeps them: the large file is in a store that all share."""
    onnx, net, asked = pytest.importorskip("onnx"), Network(), []
    net.MatMul(net.input(1, 40), weights := net.normal(40, 40))
    repository = tmp_path / "cache/models--owner--name"
    snapshot, own, shared = repository / "snapshots/0abc/onnx", repository / "blobs", tmp_path / "cache/blobs/7f"
    for folder in (snapshot, own, shared):
        folder.mkdir(parents=True)
    onnx.save(onnx.load_from_string(net.to_onnx()), tmp_path / "m.onnx", save_as_external_data=True, location="m.data")
    (tmp_path / "m.onnx").rename(own / "e1")
    (tmp_path / "m.data").rename(shared / "7f00")
    (own / "e2").symlink_to("../../blobs/7f/7f00")
    (snapshot / "m.onnx").symlink_to("../../../blobs/e1")
    (snapshot / "m.data").symlink_to("../../../blobs/e2")

    def download(repository, path, revision, **options):
        asked.append((repository, path, revision, *options.values()))
        return snapshot.parent / path

    monkeypatch.setitem(sys.modules, "huggingface_hub", SimpleNamespace(hf_hub_download=download))
    x = net.inputs["x0"]
    return SimpleNamespace(snapshot=snapshot, asked=asked, x=x, y=x @ weights)


def test_weights_may_lie_in_the_hubs_shared_store(hub_cache):
    for source in ("hf://owner/name/onnx/m.onnx", hub_cache.snapshot / "m.onnx"):
        model = pineon.load(source)
        for each in (model, pickle.loads(pickle.dumps(model))):
            np.testing.assert_allclose(each(hub_cache.x), hub_cache.y, atol=1e-4)


def test_but_nowhere_else(hub_cache, tmp_path):
    link = hub_cache.snapshot / "m.data"
    (tmp_path / "cache/token").write_bytes(link.read_bytes())
    link.unlink()
    link.symlink_to(tmp_path / "cache/token")
    with pytest.raises(pineon.ModelError, match="outside the model's folder"):
        pineon.load(hub_cache.snapshot / "m.onnx")


@pytest.mark.parametrize(
    ("start", "asked"),
    [
        ("models/owner/name", (None,)),
        ("models/owner/name@v2", ("v2",)),
        ("owner/name@refs/pr/3", ("refs/pr/3",)),
        ("owner/name@new%2Fhead", ("new/head",)),
        ("spaces/owner/name", (None, "space")),
    ],
)
def test_the_hubs_own_spellings(hub_cache, start, asked):
    np.testing.assert_allclose(pineon.load(f"hf://{start}/onnx/m.onnx")(hub_cache.x), hub_cache.y, atol=1e-4)
    assert hub_cache.asked[0] == ("owner/name", "onnx/m.onnx", *asked)


@pytest.mark.parametrize("address", ["hf://models/owner/name", "hf://owner/name@refs/pr/3", "hf://owner/name@/m.onnx"])
def test_an_address_with_a_part_missing(address):
    with pytest.raises(pineon.ArgumentError, match="OWNER/REPO/PATH"):
        pineon.load(address)


def test_the_memory_of_free_sizes_that_only_sessions_have_run():
    net = Network()
    net.MatMul(net.Tanh(net.MatMul(net.input(50, 40), net.normal(40, 400))), net.normal(400, 8))
    model, alike = (net.model(shapes=[(None, 40)], threads=1) for _ in range(2))
    assert model.memory().arena == 0
    session = model.session()
    session.run(net.inputs)
    alike.run(net.inputs)
    assert model.memory() == alike.memory()
    assert model.memory().weights >= 4 * 48 * 400
    assert model.memory().arena > 0

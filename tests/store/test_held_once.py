"""A model holds each weight once, and needs its file no more."""

import os
import pickle

import numpy as np
import pineon
import pytest
from support import large_weights
from support.large_weights import bits, picture, sound
from support.networks import Network

pytestmark = pytest.mark.host


def overwrite(path, other):
    with path.open("r+b") as file:
        file.write(other)


def replace(path, other):
    path.with_suffix(".new").write_bytes(other)
    os.replace(path.with_suffix(".new"), path)


CHANGES = [overwrite, replace, lambda path, _: path.unlink(), lambda path, _: os.truncate(path, 100)]


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("calls_before", [0, 1])
def test_whatever_becomes_of_the_file_changes_nothing(tmp_path, change, calls_before):
    path, shape = tmp_path / "m.onnx", (1, 32, None, None)
    path.write_bytes(data := large_weights.images(shape=shape))
    model, untouched = pineon.load(path), pineon.load(data)
    feeds = [picture(), picture(30, 7), picture(1, 1)]
    for feed in feeds[:calls_before]:
        model.run(feed)
    change(path, large_weights.images(1, shape))
    assert [bits(model.run(feed)) for feed in feeds] == [bits(untouched.run(feed)) for feed in feeds]
    copy = pickle.loads(pickle.dumps(model))
    np.testing.assert_allclose(copy(*picture().values()), model(*picture().values()), atol=1e-4)


@pytest.mark.parametrize("change", CHANGES)
def test_a_large_layer_keeps_to_the_packing_that_it_has(tmp_path, change):
    path = tmp_path / "m.onnx"
    path.write_bytes(data := large_weights.signal(outputs=512))
    (tmp_path / "untouched.onnx").write_bytes(data)
    model, untouched = pineon.load(path), pineon.load(tmp_path / "untouched.onnx")
    assert bits(model.run(sound(300))) == bits(untouched.run(sound(300)))
    held = model.memory().weights
    change(path, large_weights.signal(1, outputs=512))
    assert bits(model.run(sound(1))) == bits(untouched.run(sound(1)))
    assert model.memory().weights < 1.01 * held < 2.1 * len(data)
    for each in (model, pickle.loads(pickle.dumps(model))):
        np.testing.assert_allclose(each(*sound(1).values()), pineon.load(data)(*sound(1).values()), atol=1e-5)


@pytest.mark.parametrize("precision", ["exact", "fp16", "int8"])
@pytest.mark.parametrize("from_path", [False, True])
def test_a_pickle_has_the_files_own_bytes(tmp_path, precision, from_path):
    path = tmp_path / "m.onnx"
    path.write_bytes(data := large_weights.images())
    model = pineon.load(path if from_path else data, precision=precision)
    model.run(picture())
    assert data in pickle.dumps(model)


def test_a_table_that_is_tied_to_a_product_is_that_products_entry(tmp_path):
    data, table = large_weights.tied_table()
    model = pineon.load(data)
    for tokens in (np.array([5, -1, 0]), np.array([7]), np.arange(40)):
        np.testing.assert_allclose(model(tokens), np.tanh(table[tokens]) @ table.T, atol=1e-3)
        assert table.nbytes <= model.memory().weights < 1.05 * table.nbytes
    with pytest.raises(pineon.Error, match="2500"):
        model(np.array([2500]))
    assert data in pickle.dumps(model)


@pytest.mark.parametrize(("precision", "share"), [("exact", 1), ("int8", 0.25)])
def test_one_packing_serves_one_row_and_many(tmp_path, precision, share):
    net = Network()
    x = net.MatMul(net.Relu(net.MatMul(net.input(2, 1024), net.normal(1024, 768))), net.normal(768, 1024))
    net.Add(x, net.ConstantOfShape(net.Shape(x)))
    (path := tmp_path / "m.onnx").write_bytes(net.to_onnx(shapes=[(None, 1024)]))
    model = pineon.load(path, precision=precision)
    for rows in (9, 1, 100):
        model(net.normal(rows, 1024))
    assert share <= model.memory().weights / (2 * 1024 * 768 * 4) < 1.05 * share


def test_overlap_packs_nothing_again(tmp_path):
    net = Network()
    x = net.Transpose(net.input(1, 60, 8, 96), perm=(0, 3, 1, 2))
    for _ in range(3):
        x = net.Relu(net.conv(x, 96, 96, 3, pads=[0, 1, 0, 1]))
    (path := tmp_path / "m.onnx").write_bytes(net.to_onnx())
    model, stream = pineon.load(path), net.normal(1, 90, 8, 96)
    session, held = model.session(overlap=True), model.memory().weights
    path.unlink()
    for start in range(0, 24, 4):
        window = stream[:, start : start + 60]
        np.testing.assert_allclose(session(window), model(window), atol=1e-4)
    slid = sum(layer.multiply_adds for layer in session.profile({"x0": stream[:, 24:84]}))
    assert slid < 0.2 * sum(layer.multiply_adds for layer in model.layers())
    assert model.memory().weights < 1.02 * held


def test_ctrl_c_at_any_layer_of_the_first_call_loses_no_weight(monkeypatch):
    from pineon.store import store

    net = Network()
    x = net.input(2, 1024)
    for _ in range(3):
        x = net.Tanh(net.MatMul(x, net.normal(1024, 1024) / 32))
    data, make_layer = net.to_onnx(shapes=[(None, 1024)]), store.make_layer
    expected = bits(pineon.load(data).run(net.inputs))
    for layers in range(3):
        countdown = iter(range(layers, -99, -1))

        def interrupted(*arguments, countdown=countdown):
            layer = make_layer(*arguments)  # which has given the file's pages back
            if next(countdown) == 0:
                raise KeyboardInterrupt
            return layer

        monkeypatch.setattr(store, "make_layer", interrupted)
        model = pineon.load(data)
        with pytest.raises(KeyboardInterrupt):
            model.run(net.inputs)
        assert bits(model.run(net.inputs)) == expected
        assert data in pickle.dumps(model)

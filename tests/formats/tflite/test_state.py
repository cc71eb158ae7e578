"""Variables, control flow and recurrent layers, call after call, against LiteRT."""

import pickle

import numpy as np
import pineon
import pytest
from pineon.compat.tflite import Interpreter

pytest.importorskip("ai_edge_litert")
from ai_edge_litert import interpreter as litert
from support.stateful_tflite import MODELS
from support.tflite_files import Op, const, fed, model_of, out, pack, table

pytestmark = pytest.mark.host


def calls(interpreter, inputs):
    interpreter.allocate_tensors()
    for x in inputs:
        interpreter.set_tensor(interpreter.get_input_details()[0]["index"], x)
        interpreter.invoke()
        yield [interpreter.get_tensor(details["index"]) for details in interpreter.get_output_details()]


def reference(data):
    return litert.Interpreter(model_content=data, experimental_op_resolver_type=litert.OpResolverType.BUILTIN_REF)


def assert_same(results, expected):
    for y, wanted in zip(results, expected, strict=True):
        assert (y.shape, y.dtype) == (wanted.shape, wanted.dtype)
        np.testing.assert_allclose(y, wanted, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("name", MODELS)
def test_state_is_kept_as_litert_keeps_it(name):
    data = pack(MODELS[name])
    model = pineon.load(data)
    (spec,) = model.inputs
    inputs = np.random.default_rng(1).standard_normal((8, *spec.shape), np.float32) / 2
    expected = list(calls(reference(data), inputs))
    session, other = model.session(), model.session()
    for runner in (model, session, session, model, pickle.loads(pickle.dumps(model))):
        for x, wanted in zip(inputs, expected, strict=True):
            other(-x)
            assert_same(runner.run({spec.name: x}).values(), wanted)
        runner.reset()
    for results, wanted in zip(calls(Interpreter(model_content=data), inputs), expected, strict=True):
        assert_same(results, wanted)


def test_a_failed_call_leaves_the_variables_as_they_were():
    model = pineon.load(pack(MODELS["loop"]), limits=pineon.Limits(turns=20))
    x = np.float32([1, 0, 0])
    expected = list(calls(reference(pack(MODELS["loop"])), [x, x]))
    assert_same(model(x), expected[0])
    with pytest.raises(pineon.LimitError, match="turns"):
        model(x * 1e-20)
    with pytest.raises(pineon.ShapeError):
        model(x[:2])
    assert_same(model(x), expected[1])


@pytest.mark.parametrize(
    ("name", "mean", "deviation"), [("RANDOM_UNIFORM", 0.5, 12**-0.5), ("RANDOM_STANDARD_NORMAL", 0, 1)]
)
def test_random_operators(name, mean, deviation):
    noise = out(shape=(200, 100))
    ops = Op(name, [const([200, 100])], [noise], table("RandomOptions")), Op("ADD", [noise, fed([0], "f4")], [out()])
    model, (zero,) = model_of(*ops)
    model = pineon.load(pack(model))
    first, second = model(zero), model(zero)
    np.testing.assert_allclose([first.mean(), first.std()], [mean, deviation], atol=0.03)
    assert abs(np.corrcoef(first.ravel(), second.ravel())[0, 1]) < 0.04


def test_multinomial():
    chances = np.float32([[0.1, 0, 0.9], [0.5, 0.25, 0.25]])
    with np.errstate(divide="ignore"):
        inputs = [fed(np.log(chances) + 3), const(np.int32(9000))]
    model, (logits,) = model_of(Op("MULTINOMIAL", inputs, [out("i8", shape=(2, 9000))], table("RandomOptions")))
    draws = pineon.load(pack(model))(logits)
    np.testing.assert_allclose([np.bincount(row) / 9000 for row in draws], chances, atol=0.02)


@pytest.mark.parametrize("name", ["rnn", "lstm"])
def test_allocating_after_a_resize_clears_recurrent_state(name):
    data, rng = pack(MODELS[name]), np.random.default_rng(2)
    ours, theirs = Interpreter(model_content=data), reference(data)
    for length in (5, 5, 7, 7, 5):
        inputs = rng.standard_normal((2, 2, length, 3), np.float32)
        for interpreter in (ours, theirs):
            interpreter.resize_tensor_input(0, inputs.shape[1:])
        for results, wanted in zip(calls(ours, inputs), calls(theirs, inputs), strict=True):
            assert_same(results, wanted)

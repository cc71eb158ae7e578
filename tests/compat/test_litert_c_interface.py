"""LiteRT's C interface, as ctypes reaches it."""

import ctypes
from ctypes import c_size_t, c_void_p

import numpy as np
import pineon
import pytest
from pineon.compat import tflite
from support import voice_files


class Quantization(ctypes.Structure):
    _fields_ = (("scale", ctypes.c_float), ("zero_point", ctypes.c_int32))


class Pointer(c_void_p):
    """ctypes gives a subclass as it is, and not as an int."""


@pytest.fixture
def c():
    library = ctypes.CDLL(tflite.c_library())
    makers = "ModelCreate ModelCreateFromFile InterpreterCreate InterpreterOptionsCreate TensorData"
    for name in (*makers.split(), "InterpreterGetInputTensor", "InterpreterGetOutputTensor"):
        getattr(library, f"TfLite{name}").restype = Pointer
    library.TfLiteTensorQuantizationParams.restype, library.TfLiteTensorName.restype = Quantization, ctypes.c_char_p
    return lambda name, *arguments: getattr(library, f"TfLite{name}")(*arguments)


def opened(c, name):
    data, options = voice_files.path(name).read_bytes(), c("InterpreterOptionsCreate")
    c("InterpreterOptionsSetNumThreads", options, -1)
    model = c("ModelCreate", data, c_size_t(len(data)))
    interpreter = c("InterpreterCreate", model, options)
    c("ModelDelete", model), c("InterpreterOptionsDelete", options)
    assert c("InterpreterAllocateTensors", interpreter) == 0
    return interpreter, c("InterpreterGetInputTensor", interpreter, 0), c("InterpreterGetOutputTensor", interpreter, 0)


def test_an_inputs_description(c):
    model, (interpreter, x, _) = pineon.load(voice_files.path("micro_wake.tflite")), opened(c, "micro_wake.tflite")
    (spec,), grid = model.inputs, c("TensorQuantizationParams", x)
    assert tuple(c("TensorDim", x, axis) for axis in range(c("TensorNumDims", x))) == spec.shape
    assert (c("TensorName", x).decode(), c("TensorType", x), c("TensorByteSize", x)) == (spec.name, 9, 120)
    assert (grid.scale, grid.zero_point) == (spec.quantization.scale, spec.quantization.zero_point)
    assert c("InterpreterGetInputTensorCount", interpreter) == c("InterpreterGetOutputTensorCount", interpreter) == 1


def test_it_gives_what_load_gives(c):
    model, (interpreter, x, y) = pineon.load(voice_files.path("wake_head.tflite")), opened(c, "wake_head.tflite")
    ours, expected = [], []
    for frame in np.random.default_rng(0).standard_normal((3, 1, 16, 96), np.float32):
        assert c("TensorCopyFromBuffer", x, frame.tobytes(), c_size_t(frame.nbytes)) == 0
        assert c("InterpreterInvoke", interpreter) == 0
        ours.append(ctypes.string_at(c("TensorData", y), 4))
        expected.append(model(frame).tobytes())
    assert ours == expected
    assert len({*ours}) > 1


def test_a_failure_is_a_status_and_a_message(c, capsys):
    interpreter, x, y = opened(c, "wake_head.tflite")
    for call, message in [
        (lambda: not c("ModelCreateFromFile", b"missing.tflite"), "missing.tflite"),
        (lambda: not c("ModelCreate", b"<html>", c_size_t(6)), "not an ONNX or TFLite"),
        (lambda: not c("InterpreterCreate", None, None), "0x0"),
        (lambda: not c("InterpreterGetInputTensor", interpreter, 1), "no input 1, of 1"),
        (lambda: c("TensorDim", x, 3) == -1, "no axis 3"),
        (lambda: c("TensorCopyFromBuffer", x, b"1234", c_size_t(4)), "6144 bytes and not 4"),
        (lambda: c("TensorCopyToBuffer", y, None, c_size_t(4)), "null"),
        (lambda: c("InterpreterResizeInputTensor", interpreter, 0, (ctypes.c_int * 1)(-2), 1), "-2"),
        (lambda: (c("InterpreterDelete", interpreter), c("InterpreterInvoke", interpreter))[1], "live Interpreter"),
        (lambda: c("TensorNumDims", x) == -1, "live Tensor"),
    ]:
        assert call()
        assert message in capsys.readouterr().err


def test_ctrl_c_during_a_call_is_not_lost(c, monkeypatch):
    def interrupted(*arguments):
        raise KeyboardInterrupt

    interpreter, *_ = opened(c, "wake_head.tflite")
    monkeypatch.setattr(pineon.Session, "run_with", interrupted)
    with pytest.raises(KeyboardInterrupt):
        for _ in range(3):
            c("InterpreterInvoke", interpreter)

"""Runs ONNX's own node conformance cases through a backend adapter."""

import functools
import warnings

import numpy as np
from onnx import TensorProto, numpy_helper
from onnx.backend.base import Backend, BackendRep
from onnx.backend.test.loader import load_model_tests

import pineon


class PineonRep(BackendRep):
    def __init__(self, model):
        self.model = model

    def run(self, inputs, **options):
        results = self.model.run({spec.name: x for spec, x in zip(self.model.inputs, inputs, strict=True)})
        return [results[spec.name] for spec in self.model.outputs]


class PineonBackend(Backend):
    @classmethod
    def prepare(cls, model, device="CPU", **options):
        return PineonRep(pineon.load(model.SerializeToString(), threads=1))

    @classmethod
    def supports_device(cls, device):
        return device == "CPU"


def _array(value):
    return numpy_helper.to_array(value) if isinstance(value, TensorProto) else np.asarray(value)


def _judge(case):
    try:
        prepared = PineonBackend.prepare(case.model)
        for inputs, outputs in case.data_sets:
            for actual, expected in zip(prepared.run([_array(x) for x in inputs]), map(_array, outputs), strict=True):
                assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype), (
                    f"{actual.dtype} {actual.shape} in place of {expected.dtype} {expected.shape}"
                )
                if expected.dtype.kind == "f":
                    np.testing.assert_allclose(actual, expected, rtol=case.rtol, atol=case.atol)
                else:
                    np.testing.assert_array_equal(actual, expected)
    except pineon.UnsupportedError as error:
        return "refused", str(error)
    except (AssertionError, pineon.Error) as error:
        return "wrong", f"{type(error).__name__}: {error}"
    return "passed", ""


@functools.cache
def cases():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the cases overflow on purpose as they are made
        return load_model_tests(kind="node")


@functools.cache
def outcomes():
    """Each case's name, with "passed", "refused" or "wrong", and the reason."""
    return {case.name: _judge(case) for case in cases()}

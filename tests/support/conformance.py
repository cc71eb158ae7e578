"""Runs ONNX's own node conformance cases through a backend adapter."""

import copy
import functools
import re
import warnings

import numpy as np
import pineon
from onnx import TensorProto, numpy_helper
from onnx.backend.base import Backend, BackendRep
from onnx.backend.test.loader import load_model_tests
from pineon.graph.specs import is_fixed

from support.other_sizes import replayed

# The only reasons for which a case may be refused, by a pattern of the error's text.
REFUSALS = {
    r"operator ai\.onnx\.": "an operator that is not listed",
    r"with dtype (string|complex|bfloat16|float[468]\b|u?int[24]\b)": "a dtype that is not listed",
    r"a sequence, map or optional type": "a sequence, map or optional value",
    r"Dropout with training_mode": "`Dropout` whose `training_mode` is not a constant false",
    r"as in opset 8": "`Scan` of opset 8",
    r"Conv\w*: rank 5": "convolution of rank 5",
    r"AveragePool: rank 5": "`AveragePool` of rank 5 that counts padding in an overhanging window",
}
# Cases that miss their own tolerance, by name. Each must still be within one rounding of its largest expected value.
ROUNDINGS = {
    r"logsoftmax_small_log_probability.*_expanded": (
        "`LogSoftmax` spelt out as `Log` of a sum that rounds to 1; ONNX's own evaluator misses them too"
    ),
    r"dft_inverse": "an inverse `DFT` that expects 1.9e-7 where the exact answer is 0; ONNX Runtime misses it too",
    r"attention_4d_causal_fp16_expanded": "attention that expects each step rounded to float16, where we keep float32",
}
DRAWS = r"^test_bernoulli"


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


def _run(case):
    """Each output, beside the expected one."""
    prepared = PineonBackend.prepare(case.model)
    for inputs, outputs in case.data_sets:
        if not is_fixed(specs := prepared.model.inputs):
            fed = {spec.name: _array(x) for spec, x in zip(specs, inputs, strict=True)}
            replayed(prepared.model, fed, {node.op_type for node in case.model.graph.node})
        for actual, expected in zip(prepared.run([_array(x) for x in inputs]), map(_array, outputs), strict=True):
            assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
            yield actual, expected


def _matches(case, actual, expected):
    if expected.dtype.kind != "f":
        return np.array_equal(actual, expected)
    return np.allclose(actual, expected, case.rtol, case.atol, equal_nan=True)


def _within_rounding(actual, expected):
    return np.abs(actual - expected).max() <= np.finfo(expected.dtype).eps * np.abs(expected).max()


def _explained(reasons, text):
    return next((reason for pattern, reason in reasons.items() if re.search(pattern, text)), None)


def judge(case):
    try:
        misses = [pair for pair in _run(case) if not _matches(case, *pair)]
    except pineon.UnsupportedError as error:
        reason = _explained(REFUSALS, str(error))
        return ("refused", reason) if reason else ("wrong", str(error))
    except (AssertionError, pineon.Error) as error:
        return "wrong", repr(error)
    if misses and re.search(DRAWS, case.name):
        return "random", "the case expects the draws of NumPy's generator"
    if not misses:
        return "passed", ""
    reason = _explained(ROUNDINGS, case.name)
    if reason and all(_within_rounding(*pair) for pair in misses):
        return "rounded", reason
    return "wrong", f"{misses[0][0]} in place of {misses[0][1]}"


@functools.cache
def cases():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the cases overflow on purpose as they are made
        return load_model_tests(kind="node")


def with_stored_inputs(case):
    """The case with all inputs but the first as weights, as real models have them, for the passes to pack and fold."""
    inputs, outputs = case.data_sets[0]
    stored = copy.copy(case)
    stored.model, stored.data_sets = copy.deepcopy(case.model), [(inputs[:1], outputs)]
    for spec, value in list(zip(stored.model.graph.input, inputs, strict=True))[1:]:
        stored.model.graph.initializer.append(numpy_helper.from_array(_array(value), spec.name))
    return stored


def with_free_sizes(case):
    """The case as it is replayed: traced at other sizes, where it takes any."""
    free = copy.copy(case)
    free.model = copy.deepcopy(case.model)
    for spec in (*free.model.graph.input, *free.model.graph.output, *free.model.graph.value_info):
        for dim in spec.type.tensor_type.shape.dim:
            dim.Clear()
    return free


@functools.cache
def outcomes():
    """Each case's name, with "passed", "refused", "rounded", "random" or "wrong", and the reason."""
    return {case.name: judge(case) for case in cases()}

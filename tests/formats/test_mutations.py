"""Mutated models for each import rule, which the corpus and ONNX's cases do not all reach."""

import collections
import random

import pytest

pytest.importorskip("onnx")
pytest.importorskip("ai_edge_litert")
import onnx
from support.fuzzing.mutations import mutated
from support.fuzzing.trial import attempt
from support.tflite_files import model_of

from .onnx import test_rules
from .tflite import test_operators

pytestmark = pytest.mark.host


def seeds():
    older = [test_rules.single(op, opset, test_rules.IMAGE, *rest) for op, opset, *rest in test_rules.OLDER]
    quantized = [test_rules.quantized_model(*row) for row in test_rules.quantized_rows()]
    return [*map(onnx.load_from_string, older + quantized), *(model_of(*ops)[0] for ops in test_operators.CASES)]


def files(count):
    models, generator = seeds(), random.Random(count)
    for _ in range(count):
        try:
            yield mutated(generator.choice(models), generator)
        except TypeError:  # the mutation gave a field a value that the schema cannot hold
            continue


@pytest.mark.parametrize("count", [400, pytest.param(8000, marks=pytest.mark.slow)])
def test_the_only_outcomes_are_a_result_and_an_error_of_ours(count):
    outcomes = collections.Counter(map(attempt, files(count)))
    assert min(outcomes["refused"], outcomes["ran"]) > count // 10

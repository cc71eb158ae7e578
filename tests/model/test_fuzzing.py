import collections
import random

import pytest

pytestmark = pytest.mark.host


def test_mutated_models_give_a_result_or_a_pineon_error():
    pytest.importorskip("onnx")
    pytest.importorskip("ai_edge_litert")
    from support.fuzzing.mutations import mutated
    from support.fuzzing.seeds import quick_seeds
    from support.fuzzing.trial import attempt

    seeds, generator = quick_seeds(), random.Random(0)
    outcomes = collections.Counter(attempt(mutated(generator.choice(seeds), generator)) for _ in range(500))
    assert outcomes["ran"] > 25 and outcomes["refused"] > 25

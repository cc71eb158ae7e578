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


def test_so_do_mutated_cache_entries(tmp_path):
    pytest.importorskip("onnx")
    pytest.importorskip("ai_edge_litert")
    from support.fuzzing.entries import attempt_entry
    from support.fuzzing.mutations import serialized
    from support.fuzzing.seeds import quick_seeds, with_large_weights

    models, generator = [*map(serialized, [*quick_seeds()[::3], *with_large_weights()])], random.Random(0)
    outcomes = collections.Counter(attempt_entry(generator.choice(models), tmp_path, generator) for _ in range(300))
    assert outcomes["ran"] > 25 and outcomes["refused"] > 25

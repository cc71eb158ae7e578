"""Published voice and text models, call after call, against their own runtimes."""

import numpy as np
import pineon
import pytest
from support import voice, voice_files
from support.other_sizes import counted_traces

CASES = [pytest.param(case, id=str(case), marks=() if case.small else pytest.mark.slow) for case in voice.CASES]


@pytest.mark.parametrize("case", CASES)
def test_agrees_with_its_own_runtime(case):
    expected = voice.answers(case)
    session = pineon.load(voice_files.path(case.model), threads=2).session(feedback=case.feedback)
    results = {f"{n}/{name}": y for n, feed in enumerate(case.feeds()) for name, y in session.run(feed).items()}
    assert {key: (y.shape, y.dtype) for key, y in results.items()} == {
        k: (y.shape, y.dtype) for k, y in expected.items()
    }
    for name in {key.partition("/")[2] for key in expected}:
        ours, theirs = (
            np.concatenate([each[key].ravel() for key in expected if key.endswith(f"/{name}")])
            for each in (results, expected)
        )
        if theirs.size:
            error = np.linalg.norm(ours.astype(float) - theirs) / (np.linalg.norm(theirs) or 1)
            print(f"{case} {name}: {error:.1e}")
            assert error <= case.tolerance, name


@pytest.mark.host
@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "feeds"),
    [
        ("piper.onnx", lambda: voice.piper(range(6, 30, 3))),
        ("minilm_int8.onnx", lambda: voice.minilm([(1, n) for n in range(5, 200, 20)])),
    ],
)
def test_new_sizes_are_not_traced(name, feeds):
    model, (first, *others) = pineon.load(voice_files.path(name)), feeds()
    model.run(first)
    with counted_traces() as programs:
        for feed in others:
            model.run(feed)
    assert not programs

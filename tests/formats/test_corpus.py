"""The corpus's float models against their makers' runtimes."""

import platform

import pytest
from support import corpus, references

EMULATED = platform.machine() != "x86_64"


def marked(case):
    return pytest.param(case, id=str(case), marks=[pytest.mark.slow] if EMULATED and not case.small else [])


@pytest.mark.parametrize("case", [marked(case) for case in references.CASES])
def test_agrees_with_its_runtime_on_a_photo(case):
    x, expected = references.answers(case)
    worst = references.worst_error(references.ours(corpus.model(case.model), [x]), expected)
    print(f"the worst error is {worst:.1e} of an output's range")
    assert worst <= 1e-3

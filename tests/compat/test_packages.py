"""Packages give their own runtime's answers under the launcher, unmodified, and that runtime is never loaded."""

import array
import difflib

import numpy as np
import pytest
from support import packages


def assert_same(ours, theirs, job):
    if isinstance(theirs, tuple):
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair, job)
    elif isinstance(theirs, np.ndarray | array.array):
        ours, theirs = np.asarray(ours), np.asarray(theirs)
        assert theirs.any()
        assert ours.shape == theirs.shape
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=job.tolerance * max(np.abs(theirs).max(), 1e-3))
    elif job.agreement is not None:
        assert len({*theirs}) > 3, "the seeded weights say too little to compare"
        assert difflib.SequenceMatcher(None, ours, theirs, autojunk=False).ratio() >= job.agreement
    else:
        assert theirs
        assert ours == theirs


def originals(libraries):
    return [path for path in libraries if packages.ORIGINALS.search(path.rpartition("/site-packages/")[2])]


def marked(job):
    """sherpa-onnx's jobs run under QEMU too."""
    return pytest.param(job, marks=[pytest.mark.slow] * (not job.light) + [pytest.mark.host] * (job in packages.JOBS))


@pytest.mark.parametrize("job", [*map(marked, packages.JOBS + packages.SHERPA_JOBS)], ids=str)
def test_the_same_answers(job, tmp_path):
    ours, theirs = (packages.run(job, tmp_path / str(launched), launched) for launched in (True, False))
    assert_same(ours.answer, theirs.answer, job)
    assert len(ours.libraries) == len(theirs.libraries) == 1 + job.name.endswith("parallel")
    assert all(map(originals, theirs.libraries))
    assert not any(map(originals, ours.libraries))
    assert all(any("_native" in path for path in libraries) for libraries in ours.libraries)

import itertools

import numpy as np
import pytest
from pineon.compiler.arena import CACHE_LINE, place
from pineon.native.base import Operand, Step

pytestmark = pytest.mark.host


@pytest.mark.parametrize("seed", range(10))
def test_buffers_that_live_together_never_overlap(seed):
    random = np.random.default_rng(seed)
    sizes = dict(enumerate(random.integers(0, 5000, 60).tolist()))
    reads = [random.integers(max(0, n - 8), n, 2).tolist() if n else [] for n in sizes]
    offsets, total = place([Step(None, tuple(map(Operand, reads[n])), (Operand(n),)) for n in sizes], sizes)
    last = {n: max([n] + [step for step in sizes if n in reads[step]]) for n in sizes}
    for a, b in itertools.combinations(sizes, 2):
        assert last[a] < b or offsets[a] + sizes[a] <= offsets[b] or offsets[b] + sizes[b] <= offsets[a]
    assert all(offsets[n] % CACHE_LINE == 0 and offsets[n] + sizes[n] <= total for n in sizes)
    assert total < 2 * max(sum(sizes[n] for n in sizes if n <= step <= last[n]) for step in sizes)

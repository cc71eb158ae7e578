"""Every row of the kernel table, between guard pages, at every remainder of its tile.

A row that no recipe reaches fails, so a new kernel cannot go untested. Each runs under the instruction set and core
that it is meant for; a machine runs the rows that its CPU can.
"""

import collections
import functools
import math
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from pineon import _native
from support import guard, kernel_sets
from support.kernel_recipes import RECIPES


def pytest_generate_tests(metafunc):
    if "row" in metafunc.fixturenames:
        sets = kernel_sets.chosen(metafunc.config)
        metafunc.parametrize("row", [row for row in _native.kernels() if kernel_sets.KernelSet.of_row(row) in sets])


@functools.lru_cache(maxsize=1024)
def values(shape, dtype):
    """Integers are fit to divide by and to index with; floats, as coordinates, reach past both edges of an image."""
    pattern = [-3, 2, 0.5, 3, -0.25, 1, 1.5] if dtype.kind == "f" else [1, 2, 3]
    return np.resize(np.array(pattern, dtype), math.prod(shape)).reshape(shape)


def test_a_row_stays_within_its_buffers(row):
    family, variant, dtype = row.split("/")[:3]
    assert family in RECIPES, "add a recipe for this family to tests/support/kernel_recipes.py"
    operators, tile = RECIPES[family]
    missed = collections.defaultdict(lambda: set(range(tile)))
    with kernel_sets.assume(kernel_sets.KernelSet.of_row(row)):
        # Once with less than a tile, and once with a whole tile before the remainder.
        for n in range(1, 2 * tile + 1):
            for dimension, candidates in operators(variant, np.dtype(dtype), n):
                remainders = missed[dimension]
                if operator := next((each for each in candidates if row in each.kernels), None):
                    guard.run(operator, *(values(*each) for each in operator.inputs))
                    remainders.discard(n % tile)
    assert missed
    assert not {dimension: sorted(left) for dimension, left in missed.items() if left}, "remainders that never ran"


def test_rows_have_names_of_their_own():
    assert [row for row, count in collections.Counter(_native.kernels()).items() if count > 1] == []


@pytest.mark.host
@pytest.mark.measures_memory
@pytest.mark.parametrize(("side", "offset"), [("before", -1), ("after", 5)])
def test_a_guard_catches_one_stray_byte(side, offset):
    script = f"""
import ctypes, resource, sys
sys.path.insert(0, {str(Path(__file__).parents[1])!r})
from support import guard
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
array = guard.empty((5,), "uint8", {side!r})
print(len(ctypes.string_at(array.ctypes.data, 5)), flush=True)
ctypes.string_at(array.ctypes.data + {offset}, 1)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.stdout, done.returncode) == ("5\n", -signal.SIGSEGV)

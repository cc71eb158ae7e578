"""Makes a model trace itself at other sizes first, so that the run which a test checks is a replay."""

import contextlib

import numpy as np
import pineon
from pineon.compiler.variants import Trace

TRIES = 4
LARGEST = 1 << 16  # elements


@contextlib.contextmanager
def counted_traces():
    """Gives a list that gains each program which is traced."""
    programs, variant = [], Trace.variant

    def counting(self):
        programs.append(variant(self))
        return programs[-1]

    Trace.variant = counting
    try:
        yield programs
    finally:
        Trace.variant = variant


def _stretched(inputs, sizes):
    """Equal sizes stay equal. Integer vectors are left alone, since they are mostly shapes and axes."""
    return {
        name: x if x.dtype == np.int64 and x.ndim < 2 else np.resize(x, [2 * n if n in sizes else n for n in x.shape])
        for name, x in inputs.items()
    }


def trace_elsewhere(model, inputs):
    """Whether it found other sizes that the model takes: all doubled, or those of one length."""
    sizes = dict.fromkeys(n for x in inputs.values() for n in x.shape if n > 1)
    if any(x.size > LARGEST for x in inputs.values()):
        return False
    for chosen in [sizes, *([n] for n in sizes)][:TRIES]:
        other = _stretched(inputs, chosen)
        if any(other[name].shape != x.shape for name, x in inputs.items()):
            with contextlib.suppress(pineon.Error):
                model.run(other)
                return True
    return False

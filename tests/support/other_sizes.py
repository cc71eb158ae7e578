"""Makes a model trace itself at other sizes first, so that the run which a test checks is a replay."""

import contextlib

import numpy as np
import pineon
from pineon.compiler.variants import Trace

TRIES = 4
LARGEST = 1 << 16  # elements
GUARDED = {  # operators for which doubling a size may fail a guard, and why. `test_free_sizes.py` has their usual uses
    **dict.fromkeys(
        ["CenterCropPad", "Pad", "Resize", "Slice"], "an axis is left alone at one size, and changed at the other"
    ),
    **dict.fromkeys(["AveragePool", "LpPool", "MaxPool", "MaxUnpool"], "indices, and an inner result of size 1"),
    **dict.fromkeys(["Attention", "MultiHeadAttention", "RotaryEmbedding"], "a head's size is fixed"),
    **dict.fromkeys(["ConvInteger", "ConvTranspose"], "a kernel's size and a given output's are fixed"),
    **dict.fromkeys(["DequantizeLinear", "QuantizeLinear"], "a block's size is fixed"),
    **dict.fromkeys(["DFT", "EyeLike", "GridSample", "ReverseSequence", "STFT", "Trilu"], "a table has one size"),
}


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


def _run_elsewhere(model, inputs):
    """The results at other sizes that the model takes, if any are found: all doubled, or those of one length."""
    sizes = dict.fromkeys(n for x in inputs.values() for n in x.shape if n > 1)
    if any(x.size > LARGEST for x in inputs.values()):
        return None
    for chosen in [sizes, *([n] for n in sizes)][:TRIES]:
        other = _stretched(inputs, chosen)
        if any(other[name].shape != x.shape for name, x in inputs.items()):
            with contextlib.suppress(pineon.Error):
                return model.run(other)
    return None


def _meets_0_or_1(inputs, first, results):
    """Those sizes usually have variants of their own."""
    shrunk = (n < 2 <= m for name, y in results.items() for n, m in zip(y.shape, first[name].shape, strict=False))
    return any(shrunk) or any(x.size == 0 for x in (*inputs.values(), *results.values()))


def replayed(model, inputs, operators):
    """The results, which must come from a replay unless one of the model's `operators` is known to guard its sizes."""
    first = _run_elsewhere(model, inputs)
    with counted_traces() as programs:
        results = model.run(inputs)
    if first is not None and not GUARDED.keys() & operators and not _meets_0_or_1(inputs, first, results):
        assert not programs, f"{sorted(operators)} were traced again"
    return results

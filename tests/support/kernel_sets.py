"""The sets of kernels that this CPU can run: each instruction set, with and without the rows for in-order cores."""

import contextlib
import functools
from typing import NamedTuple

from pineon import _native


class KernelSet(NamedTuple):
    isa: str
    core: str = "generic"

    def __str__(self):
        return self.isa if self.core == "generic" else f"{self.isa}-{self.core}"

    @classmethod
    def of_row(cls, row):
        _family, _variant, _dtype, isa, *in_order = row.split("/")
        return cls(isa, next(core for core, is_in_order in _native.cores().items() if is_in_order == bool(in_order)))


@contextlib.contextmanager
def assume(kernel_set):
    """Operators made inside the block are planned for `kernel_set`."""
    before = _native.cpu()
    _native.assume_cpu(*kernel_set)
    try:
        yield kernel_set
    finally:
        _native.assume_cpu(*before)


def _can_run(kernel_set):
    with assume(kernel_set):
        return _native.cpu()[0] == kernel_set.isa


@functools.cache
def available():
    """In the order scalar, neon, neon-v8.2, with the untuned set of each first."""
    tuned = {KernelSet.of_row(row) for row in _native.kernels()}
    sets = tuned | {KernelSet(each.isa) for each in tuned} | {KernelSet("scalar")}
    if _native.detected_cpu()[0] != "scalar":
        sets.add(KernelSet(*_native.detected_cpu()))
    return sorted(
        filter(_can_run, sets), key=lambda each: (each.isa != "scalar", each.isa, each.core != "generic", each.core)
    )


def chosen(config):
    """Those that this run of pytest covers."""
    sets = available()
    return [each for each in sets if each.isa == sets[-1].isa] if config.getoption("--widest-isa") else sets

"""Arrays that touch an unreadable page, so that a kernel which strays by one byte kills the test."""

import ctypes
import math
import mmap

import numpy as np
from pineon.native.base import plan_one

SIDES = ("before", "after")
_PROT_NONE = 0
_POISON = 0xA5
_mprotect = ctypes.CDLL(None, use_errno=True).mprotect
_mprotect.argtypes = (ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int)


def empty(shape, dtype, side):
    """An array of arbitrary bytes with a guard page directly `side` it."""
    nbytes = math.prod(shape) * np.dtype(dtype).itemsize
    page = mmap.PAGESIZE
    body = -(-nbytes // page) * page
    pages = np.frombuffer(mmap.mmap(-1, page + body + page, flags=mmap.MAP_PRIVATE), np.uint8)
    for guard in (0, page + body):
        if _mprotect(pages.ctypes.data + guard, page, _PROT_NONE):
            raise OSError(ctypes.get_errno(), "mprotect failed")
    start = {"before": page, "after": page + body - nbytes}[side]
    own = pages[start : start + nbytes]
    own.fill(_POISON)
    return own.view(dtype).reshape(shape)


def guarded(array, side):
    """A copy of `array` with a guard page directly `side` it."""
    copy = empty(array.shape, array.dtype, side)
    copy[...] = array
    return copy


def run(operator, *inputs, threads=1):
    """A native operator's outputs, from one run with a guard before every buffer and one with a guard after."""
    plan = plan_one(operator, threads)
    results = []
    for side in SIDES:
        outputs = [empty(shape, dtype, side) for shape, dtype in operator.outputs]
        plan.run(*(guarded(x, side) for x in inputs), *outputs)
        results.append(outputs)
    for first, second in zip(*results, strict=True):
        assert first.tobytes() == second.tobytes(), f"{operator.kernels}: the result depends on the buffers' addresses"
    return results[0]

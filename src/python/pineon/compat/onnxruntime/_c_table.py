"""Loads the library that stands in for ONNX Runtime's, and fills its table of functions."""

from __future__ import annotations

import ctypes
import functools
import os
import sys

from pineon import _native
from pineon.compat.onnxruntime._c_order import ORDER, RELEASE_WITH_STATUS, WITHOUT_STATUS

_NOT_IMPLEMENTED = 9

_CreateStatus = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_int, ctypes.c_char_p)
_Refusal = ctypes.CFUNCTYPE(ctypes.c_uint64)  # as wide as any result. Its arguments are left unread


def _refuse(name: str) -> int:
    message = f"pineon's look-alike of ONNX Runtime does not support {name}"
    if name in WITHOUT_STATUS:
        print(message, file=sys.stderr)
        return 0
    return int(_CreateStatus(_native.onnxruntime_functions()["CreateStatus"])(_NOT_IMPLEMENTED, message.encode()))


def _refusal(name: str) -> int | None:
    function = _Refusal(functools.partial(_refuse, name))
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(function))  # for as long as the table lasts
    return ctypes.cast(function, ctypes.c_void_p).value


@functools.cache
def library() -> ctypes.CDLL:
    folder, extension = os.path.split(_native.__file__)
    loaded = ctypes.CDLL(os.path.join(folder, extension.replace("_native", "_ort_entry")))
    table, served = (ctypes.c_void_p * len(ORDER)).in_dll(loaded, "pineon_functions"), _native.onnxruntime_functions()
    idle = served["ReleaseAvailableProviders"]
    for place, name in enumerate(ORDER):
        releases = name.startswith("Release") and name not in RELEASE_WITH_STATUS  # an object that none can make
        table[place] = served.get(name) or (idle if releases else _refusal(name))
    return loaded

"""Watches the native libraries that a program loads: stands in for those that it can, and tells of the others.

Like `_imports.py`, this is loaded by itself in every process, so it imports nothing of pineon's until it has to.
"""

from __future__ import annotations

import ctypes
import functools
import importlib
import os
import struct
import sys
from importlib.machinery import ExtensionFileLoader, ModuleSpec
from typing import Any

SERVED_VERSION = b"VERS_1.28.2"
_MARKS = {"OrtGetApiBase": "ONNX Runtime", "TfLiteInterpreterCreate": "LiteRT", "LiteRtCreateEnvironment": "LiteRT"}
_OURS = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
_DYNAMIC_SECTION = 6

_load = ctypes.CDLL.__init__
_told: set[str] = set()
_stand_in: ctypes.CDLL | None = None


def linked_names(path: str) -> set[bytes]:
    """The libraries, symbols and versions that an ELF file for this machine names to the dynamic linker."""
    with open(path, "rb") as file:

        def read(layout: str, offset: int) -> tuple[Any, ...]:
            return struct.unpack(layout, os.pread(file.fileno(), struct.calcsize(layout), offset))

        *_, first, _, size, count = read("24xPPPI6xHH", 0)
        sections = [read("IIPPPPI", first + n * size) for n in range(count)]  # name, kind, 2 more, offset, length, link
        for _, kind, *_, link in sections:
            if kind == _DYNAMIC_SECTION:
                offset, length = sections[link][4:6]
                return set(read(f"{length}s", offset)[0].split(b"\0"))
    return set()


def _can_serve(path: str) -> bool:
    try:
        names = linked_names(path)
    except (OSError, LookupError, MemoryError, OverflowError, struct.error):
        return False  # the dynamic linker will say what is wrong
    return b"libonnxruntime.so" in names and {name for name in names if name.startswith(b"VERS_")} == {SERVED_VERSION}


def _address(library: ctypes.CDLL | None, symbol: str) -> int | None:
    """The search reaches the libraries that it links to."""
    return ctypes.cast(getattr(library, symbol, 0), ctypes.c_void_p).value


def _tell_of_original(library: ctypes.CDLL, path: str, user: str) -> None:
    if os.path.dirname(os.path.abspath(path)) == _OURS:
        return
    for symbol, runtime in _MARKS.items():
        if runtime not in _told and _address(library, symbol) not in (None, _address(_stand_in, symbol)):
            _told.add(runtime)
            print(f"pineon cannot stand in for the {runtime} of {user!r}, so that runs its own", file=sys.stderr)


def _load_library(self: ctypes.CDLL, name: Any, *arguments: Any, **options: Any) -> None:
    if name and os.path.basename(os.fsdecode(name)).startswith("libtensorflowlite_c."):
        name = importlib.import_module("pineon.compat.tflite").c_library()
    _load(self, name, *arguments, **options)
    if name:
        _tell_of_original(self, os.fsdecode(name), os.fsdecode(name))


def _load_extension(create: Any, loader: ExtensionFileLoader, spec: ModuleSpec) -> Any:
    global _stand_in
    if spec.name.rpartition(".")[2] == "_sherpa_onnx" and _can_serve(loader.path):
        _stand_in = importlib.import_module("pineon.compat.onnxruntime._c_table").library()
    module = create(loader, spec)
    library = object.__new__(ctypes.CDLL)
    _load(library, os.path.abspath(loader.path), os.RTLD_NOLOAD | os.RTLD_LAZY)
    _tell_of_original(library, loader.path, spec.name)
    return module


def watch() -> None:
    if hasattr(ctypes.CDLL.__init__, "stands_in"):
        return
    vars(functools.update_wrapper(_load_library, _load))["stands_in"] = True
    ctypes.CDLL.__init__ = _load_library  # type: ignore[method-assign]
    create = functools.partialmethod(functools.partial(_load_extension, ExtensionFileLoader.create_module))
    ExtensionFileLoader.create_module = create  # type: ignore[method-assign, assignment]

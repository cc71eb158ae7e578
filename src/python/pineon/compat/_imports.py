"""Answers the originals' imports, and the questions about their versions.

The launcher loads a copy of this by itself, in every process, so it imports nothing of pineon's until it is asked.
"""

from __future__ import annotations

import importlib
import sys
from collections.abc import Iterator
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

# Libraries compare these with the releases that they need, so they are those of the interfaces and not pineon's own.
VERSIONS = {"onnxruntime": "1.32.0", "ai_edge_litert": "2.4.1", "tflite_runtime": "2.14.0"}

_BINDINGS = "_pybind_state", "onnxruntime_pybind11_state", "onnxruntime_inference_collection"
_COMPILED = "compiled_model", "cpu_options", "environment", "hardware_accelerator", "options", "tensor_buffer"
_LOOK_ALIKES = {
    "onnxruntime": "onnxruntime",
    "onnxruntime.capi": "onnxruntime.capi",
    **{f"onnxruntime.capi.{name}": "onnxruntime._bindings" for name in _BINDINGS},
    **dict.fromkeys(("ai_edge_litert", "tflite_runtime"), ""),
    **dict.fromkeys(("ai_edge_litert.interpreter", "tflite_runtime.interpreter"), "tflite"),
    **{f"ai_edge_litert.{name}": "compiled_model" for name in _COMPILED},
}


class _Finder:
    stands_in = True  # by which the copies of this module find the one that they share

    def __init__(self) -> None:
        self.packages: set[str] = set()

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name not in _LOOK_ALIKES or name.partition(".")[0] not in self.packages:
            return None
        is_package = name in VERSIONS or name == "onnxruntime.capi"
        spec = ModuleSpec(name, self, origin=__file__, is_package=is_package)  # type: ignore[arg-type]
        spec.has_location = True
        if name in VERSIONS and (original := PathFinder.find_spec(name)):
            spec.submodule_search_locations = original.submodule_search_locations  # for its tools, such as quantisers
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        name = module.__name__
        if name in VERSIONS:
            vars(module)["__version__"] = VERSIONS[name]
        if _LOOK_ALIKES[name]:
            ours = vars(importlib.import_module(f"pineon.compat.{_LOOK_ALIKES[name]}"))
            vars(module).update({key: ours[key] for key in (*ours["__all__"], "__all__", "__getattr__") if key in ours})
        else:
            importlib.import_module(f"{name}.interpreter")

    def find_distributions(self, context: Any = None) -> Iterator[object]:
        """Only by name: pip lists folders, and must see what is really in them."""
        from importlib.metadata import Distribution

        name = (getattr(context, "name", None) or "").lower().replace("-", "_")

        class LookAlike(Distribution):
            def read_text(self, filename: str) -> str | None:
                fields = f"Metadata-Version: 2.1\nName: {name.replace('_', '-')}\nVersion: {VERSIONS[name]}\n"
                return fields if filename == "METADATA" else None

            def locate_file(self, path: Any) -> Any:
                raise FileNotFoundError(f"{path}: pineon stands in for {name}, and has none of its files")

        if name in self.packages and context.path == sys.path:
            yield LookAlike()


_finder: Any = next((each for each in sys.meta_path if hasattr(each, "stands_in")), None) or _Finder()


def take_over(package: str) -> None:
    if package not in _finder.packages:
        _finder.packages.add(package)
        for name in [name for name in sys.modules if name.partition(".")[0] == package]:
            del sys.modules[name]
    if _finder not in sys.meta_path:
        sys.meta_path.insert(0, _finder)


def take_over_all() -> None:
    for package in VERSIONS:
        take_over(package)

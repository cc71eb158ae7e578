"""Look-alikes of LiteRT's and ONNX Runtime's Python interfaces, so that a script changes one import or none."""

from __future__ import annotations

import sys
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec

__all__ = ["install"]


def install() -> None:
    """From now on, importing `tflite_runtime`, `ai_edge_litert` or `onnxruntime` gives pineon's look-alike.

    Call it before importing the library that uses them: a module that already holds the original keeps it.
    """
    from pineon.compat import onnxruntime, tflite

    sys.modules["onnxruntime"] = onnxruntime
    for name in ("tflite_runtime", "ai_edge_litert"):
        package = module_from_spec(ModuleSpec(name, None, is_package=True))
        vars(package).update(interpreter=tflite, __version__=tflite.__version__)
        sys.modules[name], sys.modules[f"{name}.interpreter"] = package, tflite

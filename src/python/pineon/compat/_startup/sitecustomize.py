"""The launcher puts this folder on PYTHONPATH, so every Python that it leads to runs this first."""

import importlib.util
import os
import sys
import types


def _alone(name: str) -> types.ModuleType:
    """A module of `pineon.compat`, loaded apart from its package, which most processes never need."""
    path = os.path.join(os.path.dirname(os.path.dirname(__file__)), f"{name}.py")
    spec = importlib.util.spec_from_file_location(f"_look_alike{name}", path)
    assert spec is not None and spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _start() -> None:
    sys.path[:] = [path for path in sys.path if path != os.path.dirname(__file__)]
    if importlib.util.find_spec("pineon"):  # a child may be another environment's Python
        _alone("_imports").take_over_all()
        _alone("_libraries").watch()
    elif any(map(importlib.util.find_spec, ("onnxruntime", "ai_edge_litert", "tflite_runtime", "sherpa_onnx"))):
        sys.stderr.write(f"pineon is not installed for {sys.executable}, so it will use its own runtime\n")
    # The system's own, which this one hides, must run as well.
    ours = sys.modules.pop(__name__)
    try:
        if importlib.util.find_spec(__name__):
            importlib.import_module(__name__)
    finally:
        sys.modules.setdefault(__name__, ours)


_start()

"""The launcher puts this folder on PYTHONPATH, so every Python that it leads to runs this first."""

import importlib.util
import os
import sys


def _take_over() -> None:
    """The module is loaded apart from its package, which most processes never need."""
    path = os.path.join(os.path.dirname(os.path.dirname(__file__)), "_imports.py")
    spec = importlib.util.spec_from_file_location("_look_alike_imports", path)
    assert spec is not None and spec.loader is not None
    imports = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(imports)
    imports.take_over_all()


def _start() -> None:
    sys.path[:] = [path for path in sys.path if path != os.path.dirname(__file__)]
    if importlib.util.find_spec("pineon"):  # a child may be another environment's Python
        _take_over()
    elif any(map(importlib.util.find_spec, ("onnxruntime", "ai_edge_litert", "tflite_runtime"))):
        sys.stderr.write(f"pineon is not installed for {sys.executable}, so it will use its own runtime\n")
    # The system's own, which this one hides, must run as well.
    ours = sys.modules.pop(__name__)
    try:
        if importlib.util.find_spec(__name__):
            importlib.import_module(__name__)
    finally:
        sys.modules.setdefault(__name__, ours)


_start()

"""The launcher puts this folder on PYTHONPATH, so every Python that it leads to runs this first."""

import importlib.util
import os
import sys


def _start() -> None:
    sys.path[:] = [path for path in sys.path if path != os.path.dirname(__file__)]
    if importlib.util.find_spec("pineon"):  # a child may be another environment's Python
        from pineon.compat import _imports, _settings

        threads, precision, overlap = os.environ.get("PINEON_COMPAT", "0 exact 1").split()
        _settings.use(_settings.Settings(int(threads) or None, precision, None, overlap == "1"))
        _imports.take_over_all()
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

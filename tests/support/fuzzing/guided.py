"""Coverage-guided fuzzing with atheris: `python -m support.fuzzing.guided SEED_FOLDER -runs=100000`."""

import importlib
import sys

import atheris

with atheris.instrument_imports(include=["pineon"]):
    for module in ("pineon.model", "pineon.formats.onnx", "pineon.formats.tflite", "pineon.compiler.passes.quantize"):
        importlib.import_module(module)
    importlib.import_module("pineon.definitions.registry").names()

if __name__ == "__main__":
    from support.fuzzing.trial import attempt

    atheris.Setup(sys.argv, lambda data: attempt(data) and None)
    atheris.Fuzz()

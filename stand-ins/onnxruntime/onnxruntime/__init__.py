"""This is NOT ONNX Runtime. It is pineon's stand-in, and `pip uninstall onnxruntime` removes it."""

import importlib

from pineon.compat._imports import take_over

take_over(__name__)
importlib.import_module(__name__)

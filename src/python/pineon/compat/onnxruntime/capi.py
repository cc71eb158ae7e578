"""`onnxruntime.capi`, where libraries find the exception classes."""

from pineon.compat.onnxruntime import _bindings

__all__ = ["_pybind_state", "onnxruntime_inference_collection", "onnxruntime_pybind11_state"]

_pybind_state = onnxruntime_inference_collection = onnxruntime_pybind11_state = _bindings

"""ONNX Runtime's Python interface, over `pineon.Model`: `from pineon.compat import onnxruntime as ort`."""

from typing import TYPE_CHECKING

from pineon.compat._errors import refusal
from pineon.compat._imports import VERSIONS
from pineon.compat.onnxruntime import _bindings, capi
from pineon.compat.onnxruntime._bindings import *  # noqa: F403

__all__ = ["capi", "version"]
__all__ += [name for name in _bindings.__all__ if name != "NotImplemented"]  # it would hide Python's own

__version__ = version = VERSIONS["onnxruntime"]

if not TYPE_CHECKING:
    __getattr__ = refusal(
        "onnxruntime",
        "AdapterFormat LoraAdapter ModelCompiler ModelPackage OrtAllocatorType OrtArenaCfg OrtCompileApiFlags "
        "OrtDevice OrtEpDevice OrtExecutionProviderDevicePolicy OrtHardwareDevice OrtHardwareDeviceType OrtMemType "
        "OrtMemoryInfo OrtSparseFormat OrtSyncStream SparseTensor copy_tensors create_and_register_allocator "
        "create_and_register_allocator_v2 get_ep_devices print_debug_info register_execution_provider_library "
        "set_default_logger_callback set_global_thread_pool_sizes unregister_execution_provider_library",
    )

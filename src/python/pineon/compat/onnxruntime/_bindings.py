"""What ONNX Runtime's extension module holds, as do the modules of `capi` that wrap it."""

from __future__ import annotations

from pineon.compat._imports import VERSIONS
from pineon.compat.onnxruntime import _exceptions
from pineon.compat.onnxruntime._exceptions import *  # noqa: F403
from pineon.compat.onnxruntime._loading import ModelMetadata, set_seed
from pineon.compat.onnxruntime._options import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
)
from pineon.compat.onnxruntime._session import CPU, InferenceSession, NodeArg
from pineon.compat.onnxruntime._values import IOBinding, OrtValue

__all__ = [
    "ExecutionMode", "ExecutionOrder", "GraphOptimizationLevel", "IOBinding", "InferenceSession", "ModelMetadata",
    "NodeArg", "OrtValue", "RunOptions", "SessionIOBinding", "SessionOptions", "disable_telemetry_events",
    "enable_telemetry_events", "get_all_providers", "get_available_providers", "get_build_info", "get_device",
    "get_version_string", "has_collective_ops", "preload_dlls", "set_default_logger_severity",
    "set_default_logger_verbosity", "set_seed",
]  # fmt: skip
__all__ += _exceptions.__all__

SessionIOBinding = IOBinding


def get_available_providers() -> list[str]:
    return [CPU]


def get_device() -> str:
    return "CPU"


def get_version_string() -> str:
    return VERSIONS["onnxruntime"]


def get_build_info() -> str:
    return f"pineon's look-alike of ONNX Runtime {get_version_string()}"


def has_collective_ops() -> bool:
    return False


def _nothing_to_do(*arguments: object, **options: object) -> None:
    """pineon logs nothing, reports to nobody, and needs no other library."""


get_all_providers = get_available_providers
set_default_logger_severity = set_default_logger_verbosity = preload_dlls = _nothing_to_do
disable_telemetry_events = enable_telemetry_events = _nothing_to_do

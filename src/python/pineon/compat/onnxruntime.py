"""ONNX Runtime's `InferenceSession`, over `pineon.Model`: `from pineon.compat import onnxruntime as ort`."""

from __future__ import annotations

import enum
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pineon.errors import ArgumentError, DTypeError, ModelError
from pineon.graph.inputs import check_names
from pineon.graph.specs import TensorSpec
from pineon.model import Source, load
from pineon.native.base import Array
from pineon.shapes.arguments import shown

__all__ = [
    "ExecutionMode",
    "ExecutionOrder",
    "GraphOptimizationLevel",
    "InferenceSession",
    "ModelMetadata",
    "NodeArg",
    "RunOptions",
    "SessionOptions",
    "get_all_providers",
    "get_available_providers",
    "get_device",
    "set_default_logger_severity",
]

# Libraries compare this with the release that they need, so it is that of the interface and not pineon's own.
__version__ = "1.32.0"

_CPU = "CPUExecutionProvider"
_TYPE_NAMES = {"float32": "float", "float64": "double"}
_NO_VERSION = 2**63 - 1
_OWN_METADATA = ("producer_name", "graph_name", "graph_description", "domain", "description", "version")

Providers = Sequence[str | tuple[str, Mapping[str, Any]]] | None


class GraphOptimizationLevel(enum.IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(enum.IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


@dataclass
class SessionOptions:
    """Only `intra_op_num_threads` has an effect. The others tune ONNX Runtime's own machinery, and are only kept."""

    intra_op_num_threads: int = 0
    inter_op_num_threads: int = 0
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    enable_profiling: bool = False
    profile_file_prefix: str = "onnxruntime_profile_"
    optimized_model_filepath: str = ""
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    use_deterministic_compute: bool = False
    use_per_session_threads: bool = True
    _entries: dict[str, str] = field(default_factory=dict, init=False, repr=False)

    def add_session_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        if key not in self._entries:
            raise ArgumentError(f"SessionOptions has no entry {shown(key)}")
        return self._entries[key]


@dataclass
class RunOptions:
    """Logging options, which have no effect: pineon logs nothing."""

    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""


@dataclass(frozen=True)
class NodeArg:
    name: str
    type: str
    shape: list[int | str | None]


@dataclass(frozen=True)
class ModelMetadata:
    producer_name: str
    graph_name: str
    graph_description: str
    domain: str
    description: str
    version: int
    custom_metadata_map: dict[str, str]


def get_available_providers() -> list[str]:
    return [_CPU]


get_all_providers = get_available_providers


def get_device() -> str:
    return "CPU"


def set_default_logger_severity(severity: int) -> None:
    """Has no effect: pineon logs nothing."""


def _node_arg(spec: TensorSpec) -> NodeArg:
    names = dict(enumerate(spec.dim_names or ()))
    shape = [names.get(axis) if size is None else size for axis, size in enumerate(spec.shape or ())]
    return NodeArg(spec.name, f"tensor({_TYPE_NAMES.get(spec.dtype.name, spec.dtype.name)})", shape)


class InferenceSession:
    """Runs an ONNX model on the CPU, whichever providers are asked for."""

    def __init__(
        self,
        path_or_bytes: Source,
        sess_options: SessionOptions | None = None,
        providers: Providers = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        **other_options: object,
    ) -> None:
        if not isinstance(sess_options, SessionOptions | None):
            raise ArgumentError(f"sess_options must be this module's SessionOptions, not {shown(sess_options)}")
        self._options = sess_options or SessionOptions()
        self.set_providers(providers, provider_options)
        if self._options.enable_profiling or self._options.optimized_model_filepath:
            warnings.warn("pineon writes neither a profile nor an optimised model", stacklevel=2)
        self._model = load(path_or_bytes, threads=self._options.intra_op_num_threads or None)
        if self._model.format != "onnx":
            raise ModelError("this is a TFLite model; use pineon.compat.tflite.Interpreter or pineon.load")
        self._dtypes = {spec.name: spec.dtype for spec in self._model.inputs + self._model.optional_inputs}

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
    ) -> list[Array]:
        """The named outputs in that order, or all of them. Nested lists are taken as arrays of the input's dtype."""
        if isinstance(output_names, str):
            raise ArgumentError(f"output_names must be a list of names or None, not the string {shown(output_names)}")
        names = list(output_names or (spec.name for spec in self._model.outputs))
        if output_names:
            check_names("output", dict.fromkeys(names), self._model.outputs, complete=False)
        if isinstance(input_feed, Mapping):
            input_feed = {name: self._as_input(name, value) for name, value in input_feed.items()}
        results = self._model.run(input_feed)
        return [results[name] for name in names]

    def _as_input(self, name: str, value: Any) -> Any:
        if not isinstance(value, list) or name not in self._dtypes:
            return value
        try:
            return np.array(value, self._dtypes[name])
        except (TypeError, ValueError, OverflowError) as error:
            raise DTypeError(f"input {shown(name)} is not an array of {self._dtypes[name]}: {error}") from None

    def get_inputs(self) -> list[NodeArg]:
        return [_node_arg(spec) for spec in self._model.inputs]

    def get_overridable_initializers(self) -> list[NodeArg]:
        return [_node_arg(spec) for spec in self._model.optional_inputs]

    def get_outputs(self) -> list[NodeArg]:
        return [_node_arg(spec) for spec in self._model.outputs]

    def get_modelmeta(self) -> ModelMetadata:
        custom = dict(self._model.metadata)
        own = {key: custom.pop(f"onnx.{key}", "") for key in _OWN_METADATA}
        return ModelMetadata(version=int(own.pop("version") or 0) or _NO_VERSION, custom_metadata_map=custom, **own)

    def get_providers(self) -> list[str]:
        return [_CPU]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {_CPU: {}}

    def get_session_options(self) -> SessionOptions:
        return self._options

    def set_providers(
        self, providers: Providers = None, provider_options: Sequence[Mapping[str, Any]] | None = None
    ) -> None:
        """Warns of a provider that is not available and goes on without it, as ONNX Runtime does."""
        if isinstance(providers, str):
            raise ArgumentError(f"providers must be a list, not the string {shown(providers)}")
        for provider in providers or ():
            name = provider[0] if isinstance(provider, tuple) else provider
            if name != _CPU:
                warnings.warn(f"provider {shown(name)} is not available; pineon runs on the CPU", stacklevel=2)

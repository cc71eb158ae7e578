"""ONNX Runtime's options for a session and for a run."""

from __future__ import annotations

import enum
from dataclasses import dataclass, field

from pineon.compat._errors import also, refusal
from pineon.errors import ArgumentError
from pineon.shapes.arguments import integer, shown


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
    """The threads, the overrides and the weights' folder have an effect. The others are only kept."""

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
    _sizes: dict[str, int] = field(default_factory=dict, init=False, repr=False)

    __getattr__ = refusal(
        "SessionOptions",
        "add_external_initializers add_external_initializers_from_files_in_memory add_initializer add_provider "
        "add_free_dimension_override_by_denotation add_provider_for_devices clear_ep_context_data_read_func "
        "register_custom_ops_library set_ep_context_data_read_func set_load_cancellation_flag "
        "set_provider_selection_policy set_provider_selection_policy_delegate",
    )

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        self._sizes[name] = integer("add_free_dimension_override_by_name", "the size", size, 0)

    def has_providers(self) -> bool:
        return False

    def add_session_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        return _entry("SessionOptions", self._entries, key)


@dataclass
class RunOptions:
    """Setting `terminate` stops the runs that were given these options. The others are only kept."""

    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    only_execute_path_to_fetches: bool = False
    terminate: bool = False
    _entries: dict[str, str] = field(default_factory=dict, init=False, repr=False)

    __getattr__ = refusal("RunOptions", "add_active_adapter")

    def add_run_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_run_config_entry(self, key: str) -> str:
        return _entry("RunOptions", self._entries, key)


def _entry(owner: str, entries: dict[str, str], key: str) -> str:
    if key not in entries:
        raise also(ArgumentError(f"{owner} has no entry {shown(key)}"), RuntimeError)
    return entries[key]

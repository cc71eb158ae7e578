"""ONNX Runtime's `InferenceSession`, over `pineon.Model`."""

from __future__ import annotations

import functools
import os
import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pineon.compat import _settings
from pineon.compat._errors import also, refusal
from pineon.compat.onnxruntime._exceptions import Fail, as_theirs
from pineon.compat.onnxruntime._loading import ModelMetadata, load, metadata_of
from pineon.compat.onnxruntime._options import RunOptions, SessionOptions
from pineon.compat.onnxruntime._shapes import with_inferred_shapes
from pineon.compat.onnxruntime._values import IOBinding, OrtValue, type_name
from pineon.errors import ArgumentError, DTypeError, Error, ShapeError
from pineon.graph.inputs import apart, check_names, check_shape
from pineon.graph.specs import TensorSpec
from pineon.native import stopping
from pineon.native.base import Array
from pineon.shapes.arguments import shown
from pineon.source import PathOrBytes

CPU = "CPUExecutionProvider"

Providers = str | Sequence[str | tuple[str, Mapping[str, Any]]] | None
Names = Sequence[str] | None
Feed = Mapping[str, Any]


@dataclass(frozen=True)
class NodeArg:
    name: str
    type: str
    shape: list[int | str | None] = field(hash=False)


def _node_arg(spec: TensorSpec) -> NodeArg:
    names = dict(enumerate(spec.dim_names or ()))
    shape = [names.get(axis) if size is None else size for axis, size in enumerate(spec.shape or ())]
    return NodeArg(spec.name, type_name(spec.dtype), shape)


def _overridden(specs: Sequence[TensorSpec], sizes: Mapping[str, int]) -> list[TensorSpec]:
    return [
        spec._replace(shape=tuple(sizes.get(name or "", n) for name, n in zip(spec.dim_names, spec.shape, strict=True)))
        if spec.dim_names and spec.shape
        else spec
        for spec in specs
    ]


class InferenceSession:
    """Runs an ONNX model on the CPU, whichever providers are asked for. Threads may share it."""

    __getattr__ = refusal(
        "InferenceSession",
        "end_profiling get_input_epdevices get_input_memory_infos get_output_memory_infos get_profiling_start_time_ns "
        "get_provider_graph_assignment_info get_tuning_results release_captured_graph run_with_ortvaluevector "
        "set_ep_dynamic_options set_tuning_results",
    )
    create_ortvalue_from_shape_and_type = OrtValue.ortvalue_from_shape_and_type

    def __init__(
        self,
        path_or_bytes: PathOrBytes,
        sess_options: SessionOptions | None = None,
        providers: Providers = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        **other_options: object,
    ) -> None:
        if not isinstance(sess_options, SessionOptions | None):
            raise ArgumentError(f"sess_options must be this module's SessionOptions, not {shown(sess_options)}")
        self._sess_options = options = sess_options or SessionOptions()
        self.set_providers(providers, provider_options)
        self._model = model = load(path_or_bytes, options)
        self._inputs, self._outputs = (_overridden(specs, options._sizes) for specs in (model.inputs, model.outputs))
        self._specs = {spec.name: spec for spec in self._inputs + model.optional_inputs}
        self._narrowed = {
            spec.name for spec, own in zip(self._inputs, model.inputs, strict=True) if spec.shape != own.shape
        }
        # One call at a time takes this out. Any others meanwhile compute their windows in full.
        self._idle = [model.session(overlap=True)] if _settings.current().overlap else []
        # Libraries read these.
        self._model_path = os.fspath(path_or_bytes) if isinstance(path_or_bytes, str | os.PathLike) else None
        self._providers, self._provider_options = self.get_providers(), self.get_provider_options()

    def run(self, output_names: Names, input_feed: Feed, run_options: RunOptions | None = None) -> list[Array]:
        """The named outputs in that order, or all of them. Nested lists are taken as arrays of the input's dtype."""
        try:
            names = self._names(output_names)
            if isinstance(input_feed, Mapping):
                input_feed = {name: self._as_input(name, value) for name, value in input_feed.items()}
            results = self._results(input_feed) if run_options is None else self._until(run_options, input_feed)
        except Error as error:
            raise as_theirs(error) from error.__cause__
        return apart([results[name] for name in names])

    def run_with_ort_values(
        self, output_names: Names, input_dict_ort_values: Feed, run_options: RunOptions | None = None
    ) -> list[OrtValue]:
        return [*map(OrtValue, self.run(output_names, input_dict_ort_values, run_options))]

    def run_async(
        self,
        output_names: Names,
        input_feed: Feed,
        callback: Callable[[list[Array], Any, str], object],
        user_data: Any,
        run_options: RunOptions | None = None,
    ) -> None:
        """Another thread calls back with the results, `user_data`, and an error's message or an empty one."""

        def work(feed: Feed) -> None:
            try:
                results, problem = self.run(output_names, feed, run_options), ""
            except (Error, MemoryError) as error:
                results, problem = [], str(error) or repr(error)
            callback(results, user_data, problem)

        threading.Thread(target=work, args=[dict(input_feed)]).start()

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(self, iobinding: IOBinding, run_options: RunOptions | None = None) -> None:
        try:
            if not iobinding.targets:
                raise ArgumentError("no output is bound; call bind_output first")
            values = self.run_with_ort_values([*iobinding.targets], iobinding.inputs, run_options)
            results = dict(zip(iobinding.targets, values, strict=True))
            filled = {name: (y.numpy(), results[name].numpy()) for name, y in iobinding.targets.items() if y}
            for name, (target, y) in filled.items():
                if (target.dtype, target.shape) != (y.dtype, y.shape):
                    bound = f"{target.dtype} {target.shape}"
                    raise ShapeError(f"output {shown(name)} is {y.dtype} {y.shape}, but is bound to {bound}")
        except Error as error:
            raise also(error, RuntimeError) from error.__cause__
        for target, y in filled.values():
            target[...] = y
        iobinding.results = {name: y for name, y in results.items() if name not in filled}

    def _names(self, output_names: Names) -> list[str]:
        if isinstance(output_names, str):
            raise ArgumentError(f"output_names must be a list of names or None, not the string {shown(output_names)}")
        if not output_names:
            return [spec.name for spec in self._outputs]
        check_names("output", dict.fromkeys(output_names), self._outputs, complete=False)
        return list(output_names)

    def _as_input(self, name: str, value: Any) -> Any:
        if (spec := self._specs.get(name)) is None:
            return value
        if isinstance(value, OrtValue):
            value = value.numpy()
        elif isinstance(value, list):
            try:
                value = np.array(value, spec.dtype)
            except (TypeError, ValueError, OverflowError) as error:
                raise DTypeError(f"input {shown(name)} is not an array of {spec.dtype}: {error}") from None
        if name in self._narrowed:
            check_shape(spec, np.shape(value))
        return value.reshape(()) if spec.shape == () and getattr(value, "shape", ()) == (1,) else value

    def _results(self, feed: Feed) -> dict[str, Array]:
        try:
            session = self._idle.pop()
        except IndexError:
            session = None
        try:
            return (session or self._model).run(feed)
        finally:
            self._idle += [session] if session else []

    def _until(self, options: RunOptions, feed: Feed) -> dict[str, Array]:
        def check() -> None:
            if options.terminate:
                raise Fail("the run was stopped, since RunOptions.terminate is set")

        with stopping.checking(check):
            return self._results(feed)

    def get_inputs(self) -> list[NodeArg]:
        return [*map(_node_arg, self._inputs)]

    def get_overridable_initializers(self) -> list[NodeArg]:
        return [*map(_node_arg, self._model.optional_inputs)]

    def get_outputs(self) -> list[NodeArg]:
        return [*map(_node_arg, self._described_outputs)]

    @functools.cached_property
    def _described_outputs(self) -> list[TensorSpec]:
        return with_inferred_shapes(self._model, self._inputs, self._outputs)

    def get_modelmeta(self) -> ModelMetadata:
        return metadata_of(self._model)

    def get_providers(self) -> list[str]:
        return [CPU]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {CPU: {}}

    def get_session_options(self) -> SessionOptions:
        return self._sess_options

    def set_providers(
        self, providers: Providers = None, provider_options: Sequence[Mapping[str, Any]] | None = None
    ) -> None:
        """Warns of a provider that is not available and goes on without it, as ONNX Runtime does."""
        for provider in [providers] if isinstance(providers, str) else providers or ():
            name = provider[0] if isinstance(provider, tuple | list) else provider
            if name != CPU:
                warnings.warn(f"provider {shown(name)} is not available; pineon runs on the CPU", stacklevel=2)

    def enable_fallback(self) -> None:
        """There is no other provider to fall back from."""

    disable_fallback = enable_fallback

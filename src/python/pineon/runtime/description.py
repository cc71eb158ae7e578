"""What a model says of itself. It outlives the graph, and a cache entry keeps it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from pineon.graph.specs import Signature, TensorSpec
from pineon.records import NamedTuple

if TYPE_CHECKING:
    from pineon.native.base import Array


class Variable(NamedTuple):
    """The names of its value before a call and after it."""

    key: str
    before: str
    after: str
    initial: Array
    room: int


class Description(NamedTuple):
    format: str
    metadata: dict[str, str]
    labels: list[str]
    signatures: dict[str, Signature]
    inputs: list[TensorSpec]
    optional_inputs: list[TensorSpec]
    outputs: list[TensorSpec]
    unused_inputs: list[str]  # those of the file that the chosen outputs do not need
    variables: list[Variable]
    is_random: bool
    has_switches: bool  # inputs whose values pick a variant, so that questions about sizes need a root of their own
    ends: Any  # `graph.ends.Ends`, as plain tuples

    def plain(self) -> tuple[Any, ...]:
        specs = ([*map(_plain_spec, each)] for each in (self.inputs, self.optional_inputs, self.outputs))
        return *self[:4], *specs, *self[7:]

    @classmethod
    def of(cls, plain: tuple[Any, ...]) -> Description:
        """Raises `TypeError` or `ValueError` if it is malformed."""
        format, metadata, labels, signatures, *specs, unused, variables, is_random, has_switches, ends = plain
        inputs, optional_inputs, outputs = ([_spec(*spec) for spec in each] for each in specs)
        return cls(
            _checked(format, str), _texts(metadata), [_checked(label, str) for label in labels],
            {key: Signature(*map(_texts, signature)) for key, signature in signatures},
            inputs, optional_inputs, outputs, [_checked(name, str) for name in unused],
            [Variable(*map(_checked, each, (str, str, str, np.ndarray, int))) for each in variables],
            bool(is_random), bool(has_switches), ends,
        )  # fmt: skip


def _checked(value: Any, kind: Any) -> Any:
    if not isinstance(value, kind):
        raise TypeError(f"a description has a {type(value).__name__} in place of a {kind}")
    return value


def _texts(pairs: Any) -> dict[str, str]:
    return {_checked(key, str): _checked(text, str) for key, text in pairs}


def _shape(sizes: Any) -> Any:
    return None if sizes is None else tuple(size if size is None else len(range(size)) for size in sizes)


def _plain_spec(spec: TensorSpec) -> tuple[Any, ...]:
    q = spec.quantization
    return *spec[:3], q and (q.scale, q.zero_point, q.axis), *spec[4:]


def _spec(name: str, shape: Any, dtype: Any, q: Any, dim_names: Any, default_shape: Any, index: Any) -> TensorSpec:
    if q is not None:
        from pineon.native.quantization import Quantization

        q = Quantization(*q)
    dim_names = dim_names and tuple(_checked(each, str | None) for each in dim_names)
    name, dtype, index = _checked(name, str), _checked(dtype, np.dtype), _checked(index, int | None)
    return TensorSpec(name, _shape(shape), dtype, q, dim_names, _shape(default_shape), index)

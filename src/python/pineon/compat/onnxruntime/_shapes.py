"""The shapes of outputs for which the file declares none. ONNX Runtime infers those, and scripts read them."""

from __future__ import annotations

import contextlib
from collections.abc import Hashable, Mapping, Sequence

from pineon.errors import Error
from pineon.graph.specs import TensorSpec
from pineon.model import Model

# Most networks take a multiple of 32. A batch stays small, so that no trial passes the limits.
_BATCH, _OTHER = 2, 32
_MOST_TRIED_ALONE = 4

Sizes = Mapping[Hashable, int]  # by the name of a free size, or else by its axis


def _labels(spec: TensorSpec) -> dict[int, Hashable]:
    names = dict(enumerate(spec.dim_names or ()))
    return {axis: names.get(axis) or axis for axis, size in enumerate(spec.shape or ()) if size is None}


def _shape(spec: TensorSpec, sizes: Sizes) -> list[int]:
    labels = _labels(spec)
    return [sizes[labels[axis]] if size is None else size for axis, size in enumerate(spec.shape or ())]


def with_inferred_shapes(model: Model, inputs: Sequence[TensorSpec], outputs: Sequence[TensorSpec]) -> list[TensorSpec]:
    """It compiles the model for a few sizes, and sees which of an output's stay, and which follow an input's."""
    if all(y.shape is not None for y in outputs) or any(x.shape is None for x in inputs):
        return [*outputs]
    usual = {label: _OTHER if axis else _BATCH for x in inputs for axis, label in _labels(x).items()}
    one_doubled = [usual | {label: 2 * size} for label, size in usual.items()][:_MOST_TRIED_ALONE]
    trials = []
    for sizes in (usual, *one_doubled, {label: 5 * size for label, size in usual.items()}):
        with contextlib.suppress(Error):
            trials.append((sizes, model.output_types({x.name: _shape(x, sizes) for x in inputs})))

    def inferred(y: TensorSpec) -> TensorSpec:
        shapes = [types[y.name].shape for _, types in trials if y.name in types]
        if y.shape is not None or len(shapes) < max(len(trials), 2) or len({*map(len, shapes)}) > 1:
            return y
        names = {tuple(sizes[name] for sizes, _ in trials): name for name in usual if isinstance(name, str)}
        axes = [*zip(*shapes, strict=True)]
        shape = tuple(seen[0] if len({*seen}) == 1 else None for seen in axes)
        return y._replace(shape=shape, dim_names=tuple(map(names.get, axes)))

    return [*map(inferred, outputs)]

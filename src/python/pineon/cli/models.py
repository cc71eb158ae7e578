"""Loading a model for a command, and the shapes of its inputs."""

from __future__ import annotations

import argparse
import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from pineon.cli.console import CommandError, shape_text
from pineon.errors import ModelError
from pineon.graph.specs import TensorSpec
from pineon.model import Model, load
from pineon.runtime.layers import Layer


class FreeShapeError(CommandError):
    pass


@contextlib.contextmanager
def naming_the_file(path: str) -> Iterator[None]:
    try:
        yield
    except ModelError as error:
        raise CommandError(f"{path}: {error}") from None


def load_model(options: argparse.Namespace) -> Model:
    with naming_the_file(options.model):
        return load(options.model, threads=options.threads, precision=options.precision, cache=options.cache)


def usual_shape(spec: TensorSpec) -> tuple[int, ...]:
    """The input's shape, with a free batch taken as 1."""
    shape = spec.default_shape or spec.shape
    if shape is None or None in shape[1:]:
        raise FreeShapeError(f"input {spec.name!r} has the free shape {shape_text(shape)}; give it with --shape")
    return tuple(1 if n is None else n for n in shape)


def input_shapes(model: Model, given: Sequence[tuple[str | None, tuple[int, ...]]]) -> dict[str, tuple[int, ...]]:
    """From `--shape`: those without a name go to the other inputs in order."""
    shapes = {name: shape for name, shape in given if name is not None}
    others = [spec for spec in model.inputs if spec.name not in shapes]
    unnamed = [shape for name, shape in given if name is None]
    names = [spec.name for spec in model.inputs]
    if len(unnamed) > len(others) or not set(shapes) <= set(names):
        raise CommandError(f"--shape does not match the model's inputs, which are {', '.join(map(repr, names))}")
    return shapes | {spec.name: unnamed[n] if n < len(unnamed) else usual_shape(spec) for n, spec in enumerate(others)}


def layer_report(layer: Layer) -> dict[str, Any]:
    return {
        "name": layer.name,
        "op": layer.op,
        "shape": layer.shape,
        "dtype": str(layer.dtype),
        "padding": layer.padding,
        "multiply_adds": layer.multiply_adds,
        "weight_bytes": layer.weight_bytes,
        "output_bytes": int(np.prod(layer.shape, dtype=np.int64)) * layer.dtype.itemsize,
        "kernels": layer.kernels,
    }

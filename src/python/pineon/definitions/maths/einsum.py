"""Einsum, as transposes, sums and matrix products, taken from left to right."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from pineon.definitions.builder import Builder, Tensor, TensorType, define
from pineon.errors import ArgumentError, ShapeError
from pineon.native import movement
from pineon.records import NamedTuple
from pineon.shapes.products import broadcast

Labels = list[str]


class _Term(NamedTuple):
    """A tensor with a label for each axis."""

    tensor: Tensor
    labels: Labels


def _labels(text: str, spare: int) -> Labels:
    """An ellipsis stands for `spare` axes, numbered from the right so that they broadcast."""
    head, dots, tail = text.partition("...")
    if not all(letter.isascii() and letter.isalpha() for letter in head + tail):
        raise ArgumentError(f"{text!r} is not a term of an equation")
    return [*head, *(str(n) for n in reversed(range(spare if dots else 0))), *tail]


def _parse(equation: str, inputs: Sequence[Tensor]) -> tuple[list[Labels], Labels]:
    left, arrow, right = equation.replace(" ", "").partition("->")
    texts = left.split(",")
    terms = [_labels(text, x.rank - len(text) + 3) for text, x in zip(texts, inputs, strict=False)]
    if len(texts) != len(inputs) or any(len(term) != x.rank for term, x in zip(terms, inputs, strict=True)):
        raise ShapeError(f"equation {equation!r} does not fit the shapes {[x.shape for x in inputs]}")
    used = [label for term in terms for label in term]
    if not arrow:
        right = "..." + "".join(sorted(label for label in used if label.isalpha() and used.count(label) == 1))
    output = _labels(right, len({label for label in used if label.isdigit()}))
    if len(set(output)) != len(output) or not set(output) <= set(used):
        raise ArgumentError(f"the output of equation {equation!r} repeats a label or invents one")
    return terms, output


def _distinct(b: Builder, x: Tensor, labels: Labels) -> _Term:
    """Takes the diagonal of the axes that share a label, and drops those of size 1, which broadcast."""
    sizes: dict[str, int] = {}
    strides: dict[str, int] = {}
    for axis, (label, size) in enumerate(zip(labels, x.shape, strict=True)):
        if sizes.setdefault(label, size) != size:
            raise ShapeError(f"the axes labelled {label!r} in shape {x.shape} differ in size")
        strides[label] = strides.get(label, 0) + math.prod(x.shape[axis + 1 :])
    kept = [label for label, size in sizes.items() if size != 1]
    y = TensorType(tuple(sizes[label] for label in kept), x.dtype)
    if y.size == x.size:
        return _Term(b.reshape(x, y.shape), kept)
    loops = [movement.Loop(sizes[label], 0, strides[label]) for label in kept]
    return _Term(b.emit(lambda: movement.remap(x.type, y, [x.size], loops), [x], y), kept)


def _arranged(b: Builder, term: _Term, *groups: Labels) -> Tensor:
    """One axis for each group of labels, summed over the labels that are in none."""
    x, order = term.tensor, [label for group in groups for label in group]
    sizes = dict(zip(term.labels, x.shape, strict=True))
    if summed := [axis for axis, label in enumerate(term.labels) if label not in order]:
        x = b.apply("ReduceSum", x, b.constant(np.array(summed, np.int64)), keepdims=0)
    remaining = [label for label in term.labels if label in order]
    perm = tuple(remaining.index(label) for label in order if label in sizes)
    if perm != tuple(range(x.rank)):
        x = b.apply("Transpose", x, perm=perm)
    return b.reshape(x, [math.prod(sizes.get(label, 1) for label in group) for group in groups])


@define("Einsum", growth="exponential")
def einsum(b: Builder, *inputs: Tensor, equation: str) -> Tensor:
    labelled, output = _parse(equation, inputs)
    sizes: dict[str, int] = {}
    for labels, x in zip(labelled, inputs, strict=True):
        for label, size in zip(labels, x.shape, strict=True):
            (sizes[label],) = broadcast(f"Einsum, label {label!r}", (sizes.get(label, 1),), (size,))
    left, *rest = (_distinct(b, x, labels) for labels, x in zip(labelled, inputs, strict=True))
    for position, right in enumerate(rest):
        needed = set(output).union(*(term.labels for term in rest[position + 1 :]))
        shared = [label for label in left.labels if label in right.labels]
        batch, inner = (
            [label for label in shared if label in needed],
            [label for label in shared if label not in needed],
        )
        rows, columns = (
            [label for label in t.labels if label in needed and label not in shared] for t in (left, right)
        )
        product = b.apply("MatMul", _arranged(b, left, batch, rows, inner), _arranged(b, right, batch, inner, columns))
        labels = batch + rows + columns
        left = _Term(b.reshape(product, [sizes[label] for label in labels]), labels)
    return _arranged(b, left, *([label] for label in output))

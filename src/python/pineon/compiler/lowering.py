"""Turns an optimised graph into one native plan."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from pineon.compiler import arena
from pineon.compiler.editor import Editor
from pineon.compiler.storage import Recording
from pineon.compiler.windows import Padding, resolved_padding
from pineon.definitions.builder import Builder, Tensor
from pineon.definitions.registry import require
from pineon.errors import Error
from pineon.graph.nodes import Node
from pineon.graph.problems import MALFORMED, blamed
from pineon.native.base import Operand, Plan, Step, TensorType, WeightCache
from pineon.native.schedule import fuse_chains


class Layer(NamedTuple):
    """One step of a plan. `shape` is its output's, as the plan holds it: images have their channels last."""

    name: str
    op: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    multiply_adds: int
    weight_bytes: int
    kernels: tuple[str, ...]
    padding: Padding | None = None  # (before, after) for each axis of a window
    seconds: float = 0.0


class Trim(NamedTuple):
    """An output that fills only part of its array: another output says how much of `axis`."""

    output: int
    counter: int
    axis: int


class Lowered(NamedTuple):
    plan: Plan  # takes the inputs and then the outputs
    outputs: list[TensorType]  # the graph's, and then the counts of `trims`
    trims: list[Trim]
    layers: list[Layer]
    steps: list[range]  # the layers that each of the plan's steps runs together
    weight_bytes: int
    arena_bytes: int


def lower(
    g: Editor, inputs: Mapping[str, TensorType], threads: int, cache_of: Callable[[Node], WeightCache] | None
) -> Lowered:
    """Uses up the graph: its constants are let go one by one, so that they and their packed forms do not pile up."""
    recording = Recording()
    builder = Builder(g.budget, recording, cache_of)
    tensors = {name: Tensor(type) for name, type in inputs.items()}
    for name, x in list(tensors.items()):
        recording.argument(builder.storage(x), x.type)
        if name in g.constants:  # it is empty, and so known
            del tensors[name]

    def tensor(name: str) -> Tensor:
        if name not in tensors:
            tensors[name] = Tensor(g.types[name], g.constants[name])
        return tensors[name]

    nodes = g.nodes
    last_reader = {name: node for node in nodes for name in node.inputs}
    for recording.label, node in enumerate(nodes):
        try:
            results = builder.lower(node, require(node.op), [tensor(name) if name else None for name in node.inputs])
        except (Error, *MALFORMED) as error:
            raise blamed(node, error) from error
        tensors.update((name, y) for name, y in zip(node.outputs, results, strict=False) if name and y is not None)
        for name in node.inputs:
            if name in g.constants and last_reader[name] is node and not g.is_output(name):
                del g.constants[name], tensors[name]

    outputs = [tensor(name) for name in g.outputs]
    trims = []
    for position, y in enumerate(list(outputs)):
        if y.origin[0] == "trim":
            _, outputs[position], count, axis = y.origin
            trims.append(Trim(position, len(outputs), axis))
            outputs.append(count)
    recording.label = len(nodes)
    nodes.append(Node("Copy", (), (), name="outputs"))
    for y in outputs:
        g.budget.hold(y.type.nbytes)
        recording.argument(builder.storage(y), y.type)

    labelled = recording.steps()
    layers = [_layer(g, nodes[label], step) for label, step in labelled]
    plan, covers, constant_bytes, arena_bytes = _assemble(
        g, recording, [step for _, step in labelled], len(inputs) + len(outputs), threads
    )
    weight_bytes = constant_bytes + sum(layer.weight_bytes for layer in layers)
    return Lowered(plan, [y.type for y in outputs], trims, layers, covers, weight_bytes, arena_bytes)


def _layer(g: Editor, node: Node, step: Step) -> Layer:
    operator = step.operator
    shape, dtype = operator.outputs[0]
    counts = operator.multiply_adds, operator.weight_bytes
    return Layer(
        node.name, node.op, tuple(shape), np.dtype(dtype), *counts, tuple(operator.kernels), resolved_padding(g, node)
    )


def _assemble(
    g: Editor, recording: Recording, steps: Sequence[Step], arguments: int, threads: int
) -> tuple[Plan, list[range], int, int]:
    """The plan, the original steps that each of its own covers, and the bytes of its constants and its arena."""
    buffers = recording.buffers
    constants = {number: storage.array for number, storage in enumerate(buffers) if storage.array is not None}
    keep = {*range(arguments), *constants}
    fused = fuse_chains(steps, keep, threads)
    steps = [step for step, _ in fused]
    sizes = {number: storage.size for number, storage in enumerate(buffers) if number not in keep}
    offsets, arena_bytes = arena.place(steps, sizes)
    g.budget.hold(arena_bytes)

    numbers = {old: new for new, old in enumerate((*range(arguments), *constants, *offsets))}

    def renumbered(operands: Sequence[Operand]) -> tuple[Operand, ...]:
        return tuple(Operand(numbers[buffer], offset, stride) for buffer, offset, stride in operands)

    steps = [Step(step.operator, renumbered(step.inputs), renumbered(step.outputs)) for step in steps]
    plan = Plan(steps, arguments, list(constants.values()), list(offsets.values()), arena_bytes, threads)
    return plan, [covered for _, covered in fused], sum(array.nbytes for array in constants.values()), arena_bytes

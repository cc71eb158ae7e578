"""If, Loop and Scan. A Scan becomes a Loop."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Protocol

from pineon.errors import ModelError
from pineon.formats.onnx.nodes import Body
from pineon.formats.onnx.sequences import Sequences
from pineon.formats.writer import Refusal, Writer
from pineon.graph.nodes import Node
from pineon.graph.specs import TensorSpec
from pineon.native.types import FLOAT16, FLOAT32


class Bodies(Protocol):
    @property
    def opset(self) -> int: ...

    def add(self, body: Body, *arguments: str) -> list[str]:
        """Adds a subgraph's nodes, and gives its results."""

    @property
    def sequences(self) -> Sequences: ...

    def rename(self, name: str, new_name: str) -> None: ...

    def outputs(self, body: Body, first: int) -> list[TensorSpec]:
        """From that position on."""


def _attribute(node: Node, name: str) -> Any:
    if name not in node.attributes:
        raise ModelError(f"it has no {name}")
    return node.attributes[name]


def _counted(results: list[str], least: int, most: int | None = None) -> list[str]:
    if not least <= len(results) <= (most or len(results)) or not all(results):
        raise ModelError(f"it needs {least} results of its subgraph, which has {len(results)}")
    return results


def _if(w: Writer, node: Node, bodies: Bodies) -> None:
    count, branches = len(node.outputs), {name: _attribute(node, name) for name in ("then_branch", "else_branch")}
    if (known := w.constants.get(node.input(0))) is not None and known.size == 1:
        results = _counted(bodies.add(branches["then_branch" if known.item() else "else_branch"]), count, count)
        for result, output in zip(results, node.outputs, strict=True):
            bodies.rename(result, output)
        return
    if not node.inputs:
        raise ModelError("it has no condition")
    sequences, given = bodies.sequences, dict[str, list[str]]()
    for name, body in branches.items():
        with w.subgraph() as branches[name]:
            given[name] = _counted(bodies.add(body), count, count)
            branches[name].outputs.extend(sequences.as_tensors(given[name]))
    _check_alike(sequences, *given.values())
    outputs = sequences.made_like([name or w.fresh() for name in node.outputs], given["then_branch"])
    w.add_control("If", node.inputs, outputs, **branches)


def _check_alike(sequences: Sequences, names: Sequence[str], others: Sequence[str]) -> None:
    if any((name in sequences) != (other in sequences) for name, other in zip(names, others, strict=True)):
        raise Refusal("a value that is a sequence on only one side of its subgraph")


def _scan_types(specs: Sequence[TensorSpec]) -> list[tuple[tuple[int, ...], Any]]:
    """For a loop of no turns."""
    return [
        (tuple(n or 0 for n in spec.shape or ()), FLOAT32 if spec.dtype == FLOAT16 else spec.dtype) for spec in specs
    ]


def _loop(w: Writer, node: Node, bodies: Bodies) -> None:
    source, (most, condition), carried = _attribute(node, "body"), (node.input(0), node.input(1)), node.inputs[2:]
    if not all(carried):
        raise ModelError("one of the values that it carries is absent")
    sequences, count = bodies.sequences, len(carried)
    formals = [w.fresh() for _ in range(2 + count)]
    with w.subgraph(formals[:2]) as body:
        body.inputs.extend(sequences.made_like(formals[2:], carried))
        results = _counted(bodies.add(source, *formals), 1 + max(count, len(node.outputs)))
        _check_alike(sequences, carried, results[1 : 1 + count])
        body.outputs.extend([results[0], *sequences.as_tensors(results[1 : 1 + count]), *results[1 + count :]])
    names = [name or w.fresh() for name in node.outputs + [""] * (len(results) - 1 - len(node.outputs))]
    starts, types = sequences.as_tensors(carried), _scan_types(bodies.outputs(source, 1 + count))
    outputs = [*sequences.made_like(names[:count], carried), *names[count:]]
    w.add_control("Loop", [most, condition, *starts], outputs, body=body, carried=len(starts), scan_types=types)


def _scan(w: Writer, node: Node, bodies: Bodies) -> None:
    if bodies.opset < 9:
        raise Refusal("a batch axis, as in opset 8")
    source, count = _attribute(node, "body"), _attribute(node, "num_scan_inputs")
    if not 1 <= count <= len(node.inputs) or not all(node.inputs):
        raise ModelError(f"it scans {count} of its {len(node.inputs)} inputs")
    carried, sequences = node.inputs[:-count], node.inputs[-count:]

    def for_each(name: str, length: int) -> Sequence[int]:
        values: Sequence[int] = node.attributes.get(name) or [0] * length
        if len(values) != length:
            raise ModelError(f"its {name} has {len(values)} entries, and not {length}")
        return values

    axes, directions = (for_each(f"scan_input_{name}", count) for name in ("axes", "directions"))
    turns = w.apply("ScanLength", *sequences, axes=axes)
    with w.subgraph([w.fresh() for _ in range(2 + len(carried))]) as body:
        turn, going, *states = body.inputs
        places = turn, w.apply("Sub", w.constant(-1, "i8"), turn)
        entries = [
            w.apply("Gather", x, places[bool(back)], axis=axis)
            for x, axis, back in zip(sequences, axes, directions, strict=True)
        ]
        body.outputs.extend(
            [going, *_counted(bodies.add(source, *states, *entries), max(len(carried), len(node.outputs)))]
        )
    stacks = [w.fresh() for _ in body.outputs[1 + len(carried) :]]
    finals = (node.outputs + [""] * len(carried))[: len(carried)]
    types = _scan_types(bodies.outputs(source, len(carried)))
    w.add_control("Loop", [turns, "", *carried], finals + stacks, body=body, carried=len(carried), scan_types=types)
    axes, directions = (for_each(f"scan_output_{name}", len(stacks)) for name in ("axes", "directions"))
    for stack, output, axis, back in zip(stacks, node.outputs[len(carried) :], axes, directions, strict=False):
        if back:
            stack = w.apply("Slice", stack, w.ints(-1), w.ints(-(2**63)), w.ints(0), w.ints(-1))
        w.add("MoveAxis", (stack,), (output,), source=0, destination=axis)


RULES: dict[str, Callable[[Writer, Node, Bodies], None]] = {"If": _if, "Loop": _loop, "Scan": _scan}

"""Inputs that only choose a branch, such as a sample rate. Each choice is compiled as a graph with no If in it."""

from __future__ import annotations

from collections.abc import Sequence

from pineon.compiler.work import Work
from pineon.graph.nodes import CONTROLS
from pineon.graph.specs import TensorSpec

_MOST_SWITCHES = 3  # so that all their variants can be kept


def switched(work: Work, specs: Sequence[TensorSpec]) -> tuple[Work, bool]:
    """The work with those inputs valued, and whether that leaves it without a branch or a loop."""
    controls = [node for node in work.nodes if node.op in CONTROLS]
    if not controls:
        return work, True
    sources = {spec.name: {spec.name} for spec in specs if spec.shape in ((), (1,)) and spec.dtype.kind in "bi"}
    data = {*work.outputs}
    for node in work.nodes:
        read = [name for name in node.inputs if name and name not in work.constants]
        if node.op not in CONTROLS and all(name in sources for name in read):
            sources |= {y: {source for name in read for source in sources[name]} for y in node.outputs}
        else:
            data.update(node.inputs[1:] if node.op == "If" else node.inputs)
    as_data = {source for name in data for source in sources.get(name, ())}
    conditions = [sources.get(node.inputs[0]) if node.op == "If" else None for node in controls]
    free = [names for names in conditions if names is not None and not names & as_data]
    switches = {name for names in free for name in names}
    if not 0 < len(switches) <= _MOST_SWITCHES:
        return work, False
    inputs = {name: port._replace(valued=name in switches) for name, port in work.inputs.items()}
    return work._replace(inputs=inputs), len(free) == len(controls)

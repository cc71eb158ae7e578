"""Gives a spectrum's negative real bins the phase pi, as the model had in training.

PyTorch exports atan2 with the test `y > 0`, so a negative real number gets -pi where PyTorch itself gives pi. ONNX
Runtime hides that, since its FFT leaves rounding errors in the imaginary parts of real bins. Ours leaves zeros.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from pineon.compiler.rewriting.patterns import Match, matches
from pineon.graph.nodes import Node
from pineon.native.base import Array

_ANGLE, _IS_ABOVE = ("Atan", ("Div", "y", "x")), ("Greater", "y", "zero")
_TURNED = "Where", _IS_ABOVE, ("Add", _ANGLE, "up"), ("Sub", _ANGLE, "down")
_MOVES = "Gather", "Slice", "Split", "Squeeze", "Unsqueeze", "Reshape", "Transpose", "Identity"


def with_true_phases(nodes: Sequence[Node], constants: Mapping[str, Array]) -> Sequence[Node]:
    producers = {name: node for node in nodes for name in node.outputs if name}
    tests = set()
    for last in nodes:
        for match in matches(_TURNED, last.outputs[0], producers, Match({}, {})) if last.op == "Where" else ():
            source, zero = producers.get(match.tensors["y"]), constants.get(match.tensors["zero"])
            while source and source.op in _MOVES:
                source = producers.get(source.inputs[0])
            if source and source.op in ("DFT", "STFT") and zero is not None and not zero.any():
                tests.add(match.nodes[_IS_ABOVE])
    return [Node("GreaterOrEqual", n.inputs, n.outputs, None, n.name) if n in tests else n for n in nodes]

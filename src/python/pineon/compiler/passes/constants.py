"""Folds what inference leaves for the quantisation pass: 8-bit weights that end up in float layers."""

from __future__ import annotations

from pineon.compiler.editor import Editor


def fold_constants(g: Editor) -> None:
    for node in g.find("DequantizeLinear"):
        if all(name in g.constants for name in node.inputs if name):
            g.fold(node)

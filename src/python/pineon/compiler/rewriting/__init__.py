"""The editor, the patterns, and the questions about nodes that the passes share."""

from pineon.compiler.rewriting.editor import BIAS, RESIDUAL, WEIGHTS, Editor
from pineon.compiler.rewriting.fusions import Fusions
from pineon.compiler.rewriting.patterns import ABSENT, Pattern, constant, having, op, tensor
from pineon.compiler.rewriting.untyped_editor import UntypedEditor
from pineon.definitions.registry import attribute, traits
from pineon.graph.nodes import Node

__all__ = [
    "ABSENT", "BIAS", "RESIDUAL", "WEIGHTS", "Editor", "Fusions", "Node", "Pattern", "UntypedEditor", "attribute",
    "constant", "having", "op", "tensor", "traits",
]  # fmt: skip

"""Errors about a model's nodes. Names come from the file, so they are escaped and cut short."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pineon.errors import Error, ModelError, UnsupportedError, escaped

if TYPE_CHECKING:
    from pineon.graph.nodes import Node

NODES_NAMED = 5
LONGEST_NAME = 120
# What Python, NumPy and the native constructors raise for a file's impossible numbers. A TypeError is our own.
MALFORMED = (ArithmeticError, LookupError, RecursionError, ValueError)


def printable(text: str, longest: int = LONGEST_NAME) -> str:
    if len(text) > longest:
        text = text[: longest - 3] + "..."
    return escaped(text)


def quoted(name: str) -> str:
    return f"'{printable(name)}'"


def described(node: Node) -> str:
    return f"{printable(node.op)} node {quoted(node.name)}"


def blamed(node: Node, error: Exception) -> Error:
    """The error that planning a node raised, with the node's name."""
    detail = printable(str(error), 1000)
    if isinstance(error, Error):
        return type(error)(f"{described(node)}: {detail}")
    return ModelError(f"{described(node)} is malformed: {detail}")


class Problems:
    """Everything that a model needs and pineon lacks, with the nodes that need it."""

    def __init__(self) -> None:
        self._nodes: dict[str, list[str]] = {}

    def __bool__(self) -> bool:
        return bool(self._nodes)

    def add(self, problem: str, node: Node | None = None) -> None:
        self._nodes.setdefault(printable(problem, 500), []).extend([node.name] if node else [])

    def error(self) -> UnsupportedError:
        lines = [problem + _where(names) for problem, names in self._nodes.items()]
        error = UnsupportedError("\n  ".join(["this model needs what pineon does not support:", *lines]))
        error.__dict__["problems"] = lines
        return error


def first_names(names: list[str], most: int) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(map(quoted, names[:most])) + more


def _where(names: list[str]) -> str:
    return f" (node{'s' if len(names) > 1 else ''} {first_names(names, NODES_NAMED)})" if names else ""

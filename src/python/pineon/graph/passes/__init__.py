"""Rewrites of a graph whose shapes are known. Each keeps the results, to rounding."""

from __future__ import annotations

from pineon.graph.editor import Editor


def optimize(g: Editor, half: bool) -> None:
    pass

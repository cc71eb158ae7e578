"""The order in which a graph's nodes run."""

from __future__ import annotations

from pineon.compiler.rewriting import Editor, Node

_MOVES = "Slice", "Transpose", "Reshape"


def in_running_order(g: Editor) -> list[Node]:
    """Depth first, but a stream's next state is cut out as soon as the last one has been joined to what is new.

    At the end, where an output's turn would come, all those joined tensors would be alive, and none in the cache.
    """
    nodes = g.nodes
    following: dict[Node, list[Node]] = {}
    for name in dict.fromkeys(g.outputs):
        moves, source = _moves_to(g, name)
        if source and source.op == "Concat" and any(move.op == "Slice" for move in moves):
            following.setdefault(source, []).extend(moves)
    early = {move for moves in following.values() for move in moves}
    return [each for node in nodes if node not in early for each in dict.fromkeys([node, *following.get(node, ())])]


def _moves_to(g: Editor, name: str) -> tuple[list[Node], Node | None]:
    """The nodes that only move a tensor on its way to this one, in their order, and the node that makes it."""
    moves: list[Node] = []
    while (node := g.producer(name)) and node.op in _MOVES and all(map(g.is_static, filter(None, node.inputs[1:]))):
        moves.insert(0, node)
        name = node.inputs[0]
    return moves, node

"""Folds a Pad of zeros around an image into the padding of the convolutions and average pools that read it."""

from __future__ import annotations

from pineon.compiler.rewriting import Editor, Fusions, Node, attribute, having, op, tensor, traits
from pineon.compiler.rewriting.transposes import order_of, permuted
from pineon.compiler.rewriting.windows import Padding, is_padded, pad_widths, resolved_padding, set_padding

fuse_padding = Fusions()

_PAD = op("Pad", tensor("x"), ..., mode="constant").named("pad").shared()
_MOVED_PAD = op("Transpose", _PAD, ...).named("transpose").shared()  # before an input's channels were moved last


@fuse_padding.on(op(having(pads_with=True), _PAD | _MOVED_PAD, ..., layout="NHWC"), repeats=True)
def _take_pad(g: Editor, layer: Node, x: str, pad: Node, transpose: Node | None = None) -> None:
    if (widths := pad_widths(g, pad)) is None or (own := resolved_padding(g, layer)) is None:
        return
    batch, *spatial, channels = permuted(widths, order_of(g, transpose)) if transpose else widths
    if any(batch + channels) or any(width < 0 for sides in spatial for width in sides):
        return
    if not _fills_as_padding_does(g, pad, layer) or not g.types[x].size:
        return
    padding = tuple((a + c, b + d) for (a, b), (c, d) in zip(own, spatial, strict=True))
    if layer.op == "AveragePool":
        if not _can_count_padding(g, layer, padding):
            return
        layer.attributes["count_include_pad"] = 1
    set_padding(layer, padding)
    g.set_input(layer, 0, g.add("Transpose", [x], transpose.attributes, transpose) if transpose else x)


def _can_count_padding(g: Editor, pool: Node, padding: Padding) -> bool:
    if any(max(sides) >= size for sides, size in zip(padding, pool.attributes["kernel_shape"], strict=True)):
        return False
    return not attribute(pool, "ceil_mode") and (not is_padded(g, pool) or bool(attribute(pool, "count_include_pad")))


def _fills_as_padding_does(g: Editor, pad: Node, layer: Node) -> bool:
    name, pads_with = pad.input(2), traits(layer).pads_with
    if pads_with is None or (name and name not in g.constants):
        return False
    return (g.constants[name].ravel().tolist() if name else [0]) == [pads_with(layer)]

"""Folds a Pad of zeros into what reads it: the windows of a convolution or a pool, or a layer that adds it."""

from __future__ import annotations

from pineon.compiler.rewriting import ABSENT, RESIDUAL, Editor, Fusions, Node, attribute, having, op, tensor, traits
from pineon.compiler.rewriting.layers import is_pointwise
from pineon.compiler.rewriting.transposes import order_of, permuted
from pineon.compiler.rewriting.windows import Padding, is_padded, pad_widths, resolved_padding, set_padding
from pineon.native.layers import FUNCTIONS_IN_REGISTERS
from pineon.shapes.dims import any_free

fuse_padding, shorten_residuals = Fusions(), Fusions()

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


@shorten_residuals.on(op("Conv", tensor(), tensor(), tensor() | ABSENT, _PAD, ...))
def _take_channel_pad(g: Editor, layer: Node, x: str, pad: Node) -> None:
    """A block that widens its channels may pad its shortcut's."""
    if (widths := pad_widths(g, pad)) is None or any_free(widths[-1]) or not _fills_as_padding_does(g, pad, layer):
        return
    *others, (before, after) = widths
    if any(map(any, others)) or before or after < 0 or not g.types[x].size or not is_pointwise(g, layer):
        return
    if layer.attributes["epilogue"].function in FUNCTIONS_IN_REGISTERS:
        g.set_input(layer, RESIDUAL, x)


def _can_count_padding(g: Editor, pool: Node, padding: Padding) -> bool:
    if any(max(sides) >= size for sides, size in zip(padding, pool.attributes["kernel_shape"], strict=True)):
        return False
    return not attribute(pool, "ceil_mode") and (not is_padded(g, pool) or bool(attribute(pool, "count_include_pad")))


def _fills_as_padding_does(g: Editor, pad: Node, layer: Node) -> bool:
    name, pads_with = pad.input(2), traits(layer).pads_with
    if pads_with is None or (name and name not in g.constants):
        return False
    return (g.constants[name].ravel().tolist() if name else [0]) == [pads_with(layer)]

"""How much of each tensor repeats the last call's, when an input is the last one moved along an axis."""

from __future__ import annotations

from collections.abc import Mapping

from pineon.compiler.rewriting import RESIDUAL, Editor, Node, traits
from pineon.compiler.rewriting.axes import keeps_apart, same_axis
from pineon.compiler.rewriting.transposes import order_of
from pineon.compiler.rewriting.windows import resolved_padding, spatial
from pineon.records import NamedTuple
from pineon.shapes.arguments import ceil_div
from pineon.shapes.windows import dilated


class Slide(NamedTuple):
    """Along `axis`, entry `n` is the last call's `n + shift`, for `start <= n < stop`."""

    axis: int
    shift: int
    start: int
    stop: int


class Reach(NamedTuple):
    """Entry `n` of an output reads `span` entries of an input, from `n * stride - before` on."""

    axis: int
    stride: int = 1
    before: int = 0
    span: int = 1

    def of(self, start: int, stop: int) -> tuple[int, int]:
        return start * self.stride - self.before, (stop - 1) * self.stride - self.before + self.span


Reaches = dict[int, Reach]  # by position, for the inputs that slide


def slide_through(g: Editor, node: Node, slides: Mapping[str, Slide]) -> tuple[Slide, Reaches] | None:
    """None unless some of the node's output repeats."""
    moving = {n: slides[name] for n, name in enumerate(node.inputs) if name in slides}
    is_settled = all(not name or n in moving or name in g.constants for n, name in enumerate(node.inputs))
    if not (moving and is_settled and node.outputs[0]) or any(node.outputs[1:]):
        return None
    found = _reaches(g, node, {n: slide.axis for n, slide in moving.items()})
    if found is None:
        return None
    axis, reaches = found
    pairs = [(slide, reaches.get(n)) for n, slide in moving.items()]
    shifts, start, stop = set(), 0, g.shape(node.outputs[0])[axis]
    for slide, reach in pairs:
        if reach is None or reach.axis != slide.axis or slide.shift % reach.stride:
            return None
        shifts.add(slide.shift // reach.stride)
        start = max(start, ceil_div(slide.start + reach.before, reach.stride))
        stop = min(stop, (slide.stop - reach.span + reach.before) // reach.stride + 1)
    stop = min(stop, g.shape(node.outputs[0])[axis] - max(shifts))
    if len(shifts) > 1 or start >= stop:
        return None
    return Slide(axis, max(shifts), start, stop), {n: reaches[n] for n in moving}


def _reaches(g: Editor, node: Node, axes: Mapping[int, int]) -> tuple[int, Reaches] | None:
    """The output's axis, and how each input would have to slide."""
    reads, shape = traits(node).reads, g.shape(node.outputs[0])
    if reads == "element" or node.op == "Concat":
        return _side_by_side(g, node, axes)
    if 0 not in axes or (node.input(RESIDUAL) in g.constants and "epilogue" in node.attributes):
        return None
    axis, source, get = axes[0], g.shape(node.inputs[0]), node.attributes.get
    own: int | None = None
    if (padding := resolved_padding(g, node)) is not None:
        return _window(g, node, axis, padding)
    if node.op == "Transpose":
        own = order_of(g, node).index(axis)
    elif node.op == "Reshape":
        own = same_axis(source, axis, shape)
    elif reads == "listed axes":
        reduced = {n % len(source) for n in g.ints(node.inputs[1])} if node.input(1) in g.constants else {axis}
        dropped = sum(n < axis for n in reduced) if len(shape) < len(source) else 0
        own = axis - dropped if reduced and axis not in reduced else None
    elif keeps_apart(g, node, axis):
        own = axis
    return None if own is None or get("transA") else (own, {0: Reach(axis), RESIDUAL: Reach(own)})


def _side_by_side(g: Editor, node: Node, axes: Mapping[int, int]) -> tuple[int, Reaches] | None:
    shape, first = g.shape(node.outputs[0]), min(axes)
    from_end = axes[first] - len(g.shape(node.inputs[first]))
    if node.op == "Concat" and node.attributes["axis"] % len(shape) == from_end % len(shape):
        return None
    for n, name in enumerate(node.inputs):
        length = g.shape(name)[from_end] if name and len(g.shape(name)) >= -from_end else 1
        if length != (shape[from_end] if n in axes else 1):
            return None
    return len(shape) + from_end, {n: Reach(len(g.shape(node.inputs[n])) + from_end) for n in axes}


def _window(g: Editor, node: Node, axis: int, padding: tuple[tuple[int, int], ...]) -> tuple[int, Reaches] | None:
    get = node.attributes.get
    if get("layout") != "NHWC" or get("ceil_mode") or axis > len(padding):
        return None
    reach = Reach(0)
    if axis:
        kernel = get("kernel_shape") or spatial(g.shape(node.inputs[1]), node)
        stride, dilation = ((get(name) or (1,) * len(padding))[axis - 1] for name in ("strides", "dilations"))
        reach = Reach(axis, stride, padding[axis - 1][0], dilated(kernel[axis - 1], dilation))
        if not 0 <= min(padding[axis - 1]) <= max(padding[axis - 1]) < reach.span:
            return None
    return axis, {0: reach, RESIDUAL: Reach(axis)}

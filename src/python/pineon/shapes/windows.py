"""A kernel sliding over an image, forwards or transposed: padding and output sizes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import SupportsIndex

from pineon.errors import ShapeError
from pineon.records import NamedTuple
from pineon.shapes.arguments import AXIS_NAMES, Pair, PairLike, ceil_div, integer, items_of, option, pair, shown
from pineon.shapes.dims import maximum

PaddingLike = str | SupportsIndex | Sequence[PairLike]
PADDING_RULES = ("valid", "same", "same_lower")


class Pad(NamedTuple):
    """The padding of one axis."""

    before: int
    after: int


class Upsampling(NamedTuple):
    """The length of an axis with zeros between its samples, and its padding, which crops where it is negative."""

    upsampled: int
    before: int
    after: int


class Window(NamedTuple):
    """Everything about a window, resolved to numbers. Each field is (height, width)."""

    kernel: Pair
    stride: Pair
    dilation: Pair
    before: Pair
    after: Pair
    output: Pair

    def spans(self) -> list[int]:
        return [*map(dilated, self.kernel, self.dilation)]

    def attributes(self) -> dict[str, Pair]:
        """For a native operator, which has the output's size from its type."""
        return {name: pair for name, pair in self._asdict().items() if name != "output"}


def dilated(kernel: int, dilation: int) -> int:
    return dilation * (kernel - 1) + 1


def _halves(total: int, lower: bool) -> Pad:
    half = total // 2
    return Pad(total - half, half) if lower else Pad(half, total - half)


def same_pad(size: int, span: int, stride: int, lower: bool) -> Pad:
    """`same_padding` for checked numbers, where `span` is the dilated kernel."""
    total = maximum(0, (ceil_div(size, stride) - 1) * stride + span - size)  # a long stride leaves input over
    return _halves(total, lower)


def same_padding(
    size: SupportsIndex,
    kernel: SupportsIndex,
    *,
    stride: SupportsIndex = 1,
    dilation: SupportsIndex = 1,
    lower: bool = False,
) -> Pad:
    """The padding that makes one axis `ceil(size / stride)` long. An odd pixel goes after, or before if `lower`."""
    op = "same_padding"
    span = dilated(integer(op, "kernel", kernel), integer(op, "dilation", dilation))
    return same_pad(integer(op, "size", size), span, integer(op, "stride", stride), lower)


def pad_of(op: str, name: str, value: object) -> Pad:
    items = items_of(value) or (value, value)
    if len(items) != 2:
        raise ShapeError(f"{op}: each axis of {name} must be an integer or (before, after), not {shown(value)}")
    return Pad(integer(op, name, items[0], 0), integer(op, name, items[1], 0))


def pads_of(op: str, name: str, value: object) -> tuple[Pad, Pad]:
    """An integer, (height, width) or ((top, bottom), (left, right))."""
    items = items_of(value) or (value, value)
    if len(items) != 2:
        raise ShapeError(
            f"{op}: {name} must be an integer, (height, width) or ((top, bottom), (left, right)), not {shown(value)}"
        )
    return pad_of(op, name, items[0]), pad_of(op, name, items[1])


def padding_of(op: str, value: object) -> tuple[Pad | str, Pad | str]:
    """Each axis's padding, or the name of the rule that decides it."""
    if isinstance(value, str):
        rule = option(op, "padding", value, PADDING_RULES)
        return rule, rule
    return pads_of(op, "padding", value)


def resolve_pad(padding: Pad | str, size: int, span: int, stride: int) -> Pad:
    if not isinstance(padding, str):
        return padding
    return Pad(0, 0) if padding == "valid" else same_pad(size, span, stride, padding == "same_lower")


def window(
    op: str,
    size: Pair,
    kernel: object,
    *,
    stride: object = 1,
    padding: object = 0,
    dilation: object = 1,
    ceil_mode: bool = False,
    oversized: bool = False,
) -> Window:
    """The window of a convolution or a pooling over an image of `size`.

    `oversized` allows a window that is larger than the padded image, by ONNX Runtime's rule: its division rounds
    towards zero, which gives one output, or none.
    """
    taps, steps, gaps = pair(op, "kernel", kernel), pair(op, "stride", stride), pair(op, "dilation", dilation)
    axes = []
    for axis, n, k, s, d, rule in zip(AXIS_NAMES, size, taps, steps, gaps, padding_of(op, padding), strict=True):
        span = dilated(k, d)
        before, after = resolve_pad(rule, n, span, s)
        room = before + n + after - span
        m = (ceil_div(room, s) if ceil_mode or (oversized and room < 0) else room // s) + 1
        if ceil_mode and (m - 1) * s >= n + before:  # the last window would start beyond the input
            m -= 1
        if m < (0 if oversized else 1):
            spread = f" ({k} taps, dilation {d})" if span != k else ""
            raise ShapeError(
                f"{op}: kernel {axis} {span}{spread} does not fit in padded {axis} {before + n + after} "
                f"({n} + {before} + {after})"
            )
        axes.append((before, after, m))
    return Window(taps, steps, gaps, *zip(*axes, strict=True))


def transposed_size(size: int, span: int, stride: int, pad: Pair = (0, 0), output_padding: int = 0) -> int:
    return (size - 1) * stride + span - pad[0] - pad[1] + output_padding


def _transposed_axis(
    op: str, axis: str, n: int, k: int, s: int, d: int, rule: Pad | str, extra: int, wanted: int | None
) -> tuple[int, int, int]:
    """(before, after, output) of one axis."""
    span = dilated(k, d)
    same = rule in ("same", "same_lower")
    if extra and same:
        raise ShapeError(f"{op}: output_padding {extra} cannot be combined with padding={rule!r}; use output_size")
    if extra >= max(s, d):
        raise ShapeError(f"{op}: output_padding {extra} must be less than stride {s} or dilation {d}")

    pad = Pad(0, 0) if isinstance(rule, str) else rule
    least = (n - 1) * s + 1 if same else transposed_size(n, span, s, pad)
    most = least + (s if isinstance(rule, str) else max(s, d)) - 1
    m = wanted or (most if same else least + extra)
    if m < 1 or most < 1:
        raise ShapeError(
            f"{op}: padding ({pad.before}, {pad.after}) leaves nothing of output {axis} {least + extra + sum(pad)}"
        )
    if wanted and not least <= wanted <= most:
        raise ShapeError(
            f"{op}: output_size {axis} {wanted} is not in {max(least, 1)}..{most}, the sizes that input {axis} {n} "
            f"gives with kernel {k}, stride {s}, dilation {d} and this padding"
        )
    return *resolve_pad(rule, m, span, s), m


def transposed_window(
    op: str,
    size: Pair,
    kernel: object,
    *,
    stride: object = 1,
    padding: object = 0,
    dilation: object = 1,
    output_padding: object = 0,
    output_size: object = None,
) -> Window:
    """A transposed convolution's window: input `i` and tap `t` meet at `i * stride + t * dilation - before`."""
    taps, steps, gaps = pair(op, "kernel", kernel), pair(op, "stride", stride), pair(op, "dilation", dilation)
    rules, extra = padding_of(op, padding), pair(op, "output_padding", output_padding, 0)
    wanted = (None, None) if output_size is None else pair(op, "output_size", output_size)
    if output_size is not None and any(extra):
        raise ShapeError(f"{op}: output_padding {extra} cannot be combined with output_size, which fixes the size")
    axes = [
        _transposed_axis(op, AXIS_NAMES[i], size[i], taps[i], steps[i], gaps[i], rules[i], extra[i], wanted[i])
        for i in (0, 1)
    ]
    return Window(taps, steps, gaps, *zip(*axes, strict=True))


def onnx_transposed_pad(
    size: int, kernel: int, stride: int, dilation: int, output_padding: int, wanted: int | None, upper: bool
) -> Pad:
    """The padding that ONNX derives from `output_shape`, or else from SAME. It only ever crops, as in ONNX Runtime."""
    full = transposed_size(size, dilated(kernel, dilation), stride, output_padding=output_padding)
    return _halves(max(0, full - (size * stride if wanted is None else wanted)), not upper)


def conv_transpose_as_conv(
    size: SupportsIndex,
    kernel: SupportsIndex,
    *,
    stride: SupportsIndex = 1,
    padding: PairLike | str = (0, 0),
    dilation: SupportsIndex = 1,
    output_padding: SupportsIndex = 0,
) -> Upsampling:
    """For one axis, the input of the stride-1 convolution with the flipped kernel that equals a transposed one."""
    op = "conv_transpose_as_conv"
    n, k = integer(op, "size", size), integer(op, "kernel", kernel)
    s, d = integer(op, "stride", stride), integer(op, "dilation", dilation)
    rule = padding_of(op, padding)[0] if isinstance(padding, str) else pad_of(op, "padding", padding)
    extra = integer(op, "output_padding", output_padding, 0)
    cut, _, m = _transposed_axis(op, "size", n, k, s, d, rule, extra, None)
    span, upsampled = dilated(k, d), (n - 1) * s + 1
    before = span - 1 - cut
    return Upsampling(upsampled, before, m + span - 1 - upsampled - before)

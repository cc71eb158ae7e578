"""The array operators by their definitions, in float64 NumPy on NHWC images. Nothing here calls pineon.

Sizes are found by counting and searching, not by the closed forms under test. Options are (height, width) pairs, and
`pads` is ((top, bottom), (left, right)).
"""

import itertools

import numpy as np

ACTIVATIONS = {
    None: lambda v: v,
    "relu": lambda v: np.maximum(v, 0),
    "relu6": lambda v: np.clip(v, 0, 6),
    "sigmoid": lambda v: 1 / (1 + np.exp(-v)),
    "hard_swish": lambda v: v * np.clip(v + 3, 0, 6) / 6,
    "silu": lambda v: v / (1 + np.exp(-v)),
    (-0.5, 1.5): lambda v: np.clip(v, -0.5, 1.5),
}


def assert_close(actual, reference, case=None, tolerance=1e-4):
    assert actual.shape == reference.shape, case
    error = np.abs(actual - reference).max(initial=0)
    assert error <= tolerance * np.abs(reference).max(initial=0), (error, case)


def assert_same(actual, reference, case=None):
    assert actual.shape == reference.shape, case
    assert np.array_equal(actual, reference), case


def window_starts(n, k, s, d, pad, ceil_mode=False):
    """Where each window's first tap lies."""
    starts, start = [], -pad[0]
    end = n + pad[1]
    while start + (k - 1) * d < end + (s - 1 if ceil_mode else 0):
        starts.append(start)
        start += s
    return starts[:-1] if ceil_mode and starts and starts[-1] >= n else starts


def least_same_pad(n, k, s, d, lower=False):
    """Adds one pixel at a time, to alternate sides, until a window starts at every `s`-th pixel."""
    pad = [0, 0]
    side = 0 if lower else 1
    while len(window_starts(n, k, s, d, pad)) < len(range(0, n, s)):
        pad[side] += 1
        side = 1 - side
    return tuple(pad)


def windows(x, kernel, stride, dilation, pads, ceil_mode=False, fill=0, beyond=None):
    """(N, mh, mw, kh, kw, C). Padding holds `fill`, and what `ceil_mode` reaches past the padding, `beyond`."""
    padded = np.pad(x, ((0, 0), *pads, (0, 0)), constant_values=fill)
    extra = ((0, 0), (0, stride[0]), (0, stride[1]), (0, 0))
    padded = np.pad(padded, extra, constant_values=fill if beyond is None else beyond)
    rows, columns = (
        np.add.outer(np.array(window_starts(n, k, s, d, pad, ceil_mode), int) + pad[0], np.arange(k) * d)
        for n, k, s, d, pad in zip(x.shape[1:3], kernel, stride, dilation, pads, strict=True)
    )
    return padded[:, rows[:, None, :, None], columns[None, :, None, :]]


def conv(x, w, stride, dilation, pads, groups):
    """`w` is (O, kh, kw, C/G)."""
    patches = windows(x.astype(np.float64), w.shape[1:3], stride, dilation, pads)
    patches = patches.reshape(*patches.shape[:-1], groups, w.shape[3])
    y = np.einsum("nhwyxgc,goyxc->nhwgo", patches, w.astype(np.float64).reshape(groups, -1, *w.shape[1:]))
    return y.reshape(*y.shape[:3], len(w))


def conv_transpose(x, w, stride, dilation, before, size, groups):
    """Each input pixel adds a scaled copy of the kernel to a canvas, from which `size` is cut at `before`."""
    n, height, width, _ = x.shape
    reach = [x.shape[1 + i] * stride[i] + w.shape[1 + i] * dilation[i] + before[i] + size[i] for i in (0, 1)]
    canvas = np.zeros((n, *reach, len(w)))
    grouped = x.astype(np.float64).reshape(n, height, width, groups, w.shape[3])
    for ky, kx in np.ndindex(w.shape[1:3]):
        added = np.einsum("nhwgc,goc->nhwgo", grouped, w[:, ky, kx].astype(np.float64).reshape(groups, -1, w.shape[3]))
        view = canvas[:, ky * dilation[0] :: stride[0], kx * dilation[1] :: stride[1]]
        view[:, :height, :width] += added.reshape(n, height, width, len(w))
    return canvas[:, before[0] : before[0] + size[0], before[1] : before[1] + size[1]]


def max_pool(x, kernel, stride, dilation, pads, ceil_mode=False):
    lowest = -np.inf if x.dtype.kind == "f" else np.iinfo(x.dtype).min
    return windows(x, kernel, stride, dilation, pads, ceil_mode, lowest).max(axis=(3, 4))


def avg_pool(x, kernel, stride, dilation, pads, ceil_mode=False, count_include_pad=False):
    options = kernel, stride, dilation, pads, ceil_mode
    counts = windows(np.ones((1, *x.shape[1:3], 1)), *options, fill=count_include_pad, beyond=0).sum(axis=(3, 4))
    return windows(x.astype(np.float64), *options).sum(axis=(3, 4)) / np.maximum(counts, 1)


def im2col(x, kernel, stride, dilation, pads, groups, layout):
    patches = windows(x, kernel, stride, dilation, pads)
    n, mh, mw, kh, kw, channels = patches.shape
    count = groups or 1
    patches = patches.reshape(n, mh * mw, kh * kw, count, channels // count)
    cols = patches.transpose((0, 3, 1, 2, 4) if layout == "NHWC" else (0, 3, 1, 4, 2))
    cols = cols.reshape(n, count, mh * mw, kh * kw * channels // count)
    return cols if groups else cols[:, 0]


def fold(cols, shape, kernel, stride, dilation, pads, groups, layout):
    """The adjoint, by asking `im2col` where each entry came from; 0 stands for the padding."""
    sources = im2col(np.arange(1, np.prod(shape) + 1).reshape(shape), kernel, stride, dilation, pads, groups, layout)
    return np.bincount(sources.ravel(), cols.ravel(), np.prod(shape) + 1)[1:].reshape(shape)


def col2im(cols, size, groups, layout):
    parts = [cols] if groups is None else [cols[..., g, :, :] for g in range(groups)]
    rows = np.concatenate(parts, axis=-1)
    image = np.stack([rows[..., y * size[1] : (y + 1) * size[1], :] for y in range(size[0])], axis=-3)
    return image if layout == "NHWC" else np.moveaxis(image, -1, -3)


def _offsets(x, block):
    return [x[:, oy :: block[0], ox :: block[1]] for oy, ox in itertools.product(*map(range, block))]


def space_to_batch(x, block, pads, value=0):
    """Raises ValueError unless the padded image is whole blocks."""
    return np.concatenate(_offsets(np.pad(x, ((0, 0), *pads, (0, 0)), constant_values=value), block))


def space_to_depth(x, block, mode):
    y = np.stack(_offsets(x, block), axis=3 if mode == "DCR" else 4)
    return y.reshape(*y.shape[:3], y.shape[3] * y.shape[4])

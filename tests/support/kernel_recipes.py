"""For each family of kernels, operators that are likely to use a given row at a given size.

A recipe takes a row's variant and dtype and a size `n`, and yields (dimension, operators) for each dimension that the
kernel tiles, with that dimension `n` long. The first of the operators that picks the row is the one that is run.
"""

import contextlib
import itertools
from collections.abc import Callable
from typing import NamedTuple
from unittest import mock

import numpy as np
from pineon.image import preparation
from pineon.native import (
    blocks,
    detection,
    fourier,
    language,
    layers,
    movement,
    pooling,
    products,
    quantized,
    reduction,
    sampling,
)
from pineon.native.base import TensorType
from pineon.native.elementwise import cast, elementwise
from pineon.shapes.windows import Window

from support import gguf_files
from support.resizing import resize_operator

F32, U8, I64 = map(np.dtype, ("float32", "uint8", "int64"))
GRID = quantized.Grid(0.5, 3)


class Recipe(NamedTuple):
    operators: Callable
    tile: int  # a multiple of the widest tile of the family's vector kernels, in elements


RECIPES = {}


def recipe(*families, tile):
    def register(operators):
        RECIPES.update(dict.fromkeys(families, Recipe(operators, tile)))
        return operators

    return register


def tensor(dtype, *shape):
    return TensorType(shape, np.dtype(dtype))


@recipe("map", tile=32)
def _map(variant, dtype, n):
    def with_any_arity(first, others, y):
        for count in range(4):
            with contextlib.suppress(ValueError):
                yield elementwise(variant, [first, *[others] * count], y, parameters=(0.5, 2, 1))

    line = tensor(dtype, n)
    yield "length", with_any_arity(line, line, line)
    yield "length beside a scalar", with_any_arity(line, tensor(dtype, 1), line)


@recipe("cast", tile=32)
def _cast(variant, dtype, n):
    yield "length", [cast(tensor(dtype, n), tensor(variant.removeprefix("to_"), n))]


@recipe("axis", tile=32)
def _axis(variant, dtype, n):
    def along(x, axis):
        if variant.startswith("arg"):
            return reduction.arg_extreme(x, axis, largest=variant == "argmax")
        if variant.endswith("softmax"):
            return reduction.softmax(x, axis, log=variant != "softmax")
        if variant.startswith("cumulative_"):
            return reduction.cumulative(variant.removeprefix("cumulative_"), x, axis)
        if variant == "window_square_sum":
            return reduction.window_square_sum(x, axis, 1, 2)
        return reduction.layer_norm(x, 1e-5) if variant == "layer_norm" else reduction.reduce(variant, x, axis)

    yield "length", [along(tensor(dtype, 5, n), 1)]
    yield "lines", [along(tensor(dtype, n, 3), 1)]
    if variant != "layer_norm":
        yield "columns", [along(tensor(dtype, 3, n), 0)]


def _finishes(dtype, channels):
    """(weight, finish) pairs. The 8-bit kernels each suit some weights and zero points."""
    if dtype.kind == "f":
        yield F32.type(0.5), layers.Epilogue()
        return
    multipliers, same = np.full(channels, 0.01, F32), np.zeros(channels, np.int32)
    for weight, zeros in ((3, same), (-128, same), (-128, same + 1), (3, same - 128), (3, np.arange(channels) % 5)):
        yield np.int8(weight), layers.Requantization(multipliers, 1, zeros.astype(np.int32), 2, 0, 127)


def _convolutions(dtype, width, inputs, outputs, windows, height=3, groups=1):
    for (kernel, stride, dilation), (weight, finish) in itertools.product(windows, _finishes(dtype, outputs)):
        x, y = tensor(dtype, 1, height * stride, width * stride, inputs), tensor(dtype, 1, height, width, outputs)
        weights = np.full((outputs, *kernel, inputs // groups), weight)
        before = tuple(dilation * (size - 1) // 2 for size in kernel)
        options = {"stride": (stride,) * 2, "dilation": (dilation,) * 2, "before": before, "groups": groups}
        yield layers.conv2d(x, y, weights, None, finish=finish, **options)


@recipe("gemm", tile=24)
def _gemm(variant, dtype, n):
    for name, window in (("one tap", ((1, 1), 1, 1)), ("several taps", ((3, 3), 2, 1))):
        yield f"{name}, pixels", _convolutions(dtype, n, 9, 19, [window], height=1)
        yield f"{name}, whole vectors", _convolutions(dtype, n, 32, 24, [window], height=1)
        yield f"{name}, input channels", _convolutions(dtype, 5, n, 19, [window])
        yield f"{name}, output channels of a pixel", _convolutions(dtype, 1, 9, n + 24, [window], height=1)
        yield f"{name}, output channels", _convolutions(dtype, 5, 9, n, [window])
    if dtype.kind == "f":
        x, y = tensor(dtype, 1, 1, 11, 9), tensor(dtype, 1, 1, 11, 53)
        finish = layers.Epilogue("prelu", residual="before", slopes=np.ones(53, F32))
        weights = np.ones((53, 1, 1, 9), F32)
        yield "residual channels", [layers.conv2d(x, y, weights, None, finish=finish, residual_channels=n)]


@recipe("depthwise", tile=16)
def _depthwise(variant, dtype, n):
    sizes = [(int(variant[0]),) * 2] if variant[0].isdigit() else [(2, 4), (1, 3)]
    windows = [(kernel, *steps) for kernel in sizes for steps in ((1, 1), (2, 1), (1, 2))]
    yield "channels", _convolutions(dtype, 9, n, n, windows, groups=n)
    yield "width", _convolutions(dtype, n, 19, 19, windows, groups=19)
    if variant == "any":
        yield "many channels", _convolutions(dtype, 3, 24 + n, 24 + n, windows[:1], groups=24 + n)
        yield "one column", _convolutions(dtype, 1, 8 * n, 8 * n, [((4, 1), 1, 1)], height=1, groups=8 * n)
    yield "height", _convolutions(dtype, 5, 19, 19, windows, height=n, groups=19)


@recipe("winograd", tile=12)
def _winograd(variant, dtype, n):
    """It takes only whole vectors of channels."""
    finish, step = layers.Epilogue(residual="before"), 2 if variant == "strided" else 1
    for name, (height, width) in {"height": (n, 3), "width": (3, n)}.items():
        x, y = tensor(dtype, 1, height * step, width * step, 8), tensor(dtype, 1, height, width, 8)
        options = {"stride": (step, step), "before": (1, 1), "finish": finish, "algorithm": variant}
        yield name, [layers.conv2d(x, y, np.ones((8, 3, 3, 8), F32), None, **options)]


@recipe("epilogue", tile=32)
def _epilogue(variant, dtype, n):
    def layer(width, channels, residual):
        finish = layers.Epilogue(variant, residual=residual, slopes=np.ones(channels, F32), scale=2.0)
        x = tensor(dtype, 1, 1, width, channels)
        return layers.conv2d(x, x, np.ones((channels, 1, 1, 1), F32), None, groups=channels, finish=finish)

    yield "channels", [layer(3, n + 1, "before")]
    yield "pixels", [layer(n, 5, "after")]


def _windows(n):
    """(dimension, input shape, window) with small and large kernels, which are pooled in one pass and in two."""
    for size in (2, 5):
        for name, width, channels in (("channels", 3, n), ("width", n, 3)):
            before, after = ((size - 1) // 2,) * 2, (size // 2,) * 2
            window = Window((size, size), (1, 1), (1, 1), before, after, (5, width))
            yield f"{name} under {size}x{size}", (1, 5, width, channels), window


@recipe("pool", tile=64)
def _pool(variant, dtype, n):
    pool = pooling.max_pool if variant == "max" else pooling.average_pool
    for name, shape, window in _windows(n):
        yield name, [pool(tensor(dtype, *shape), tensor(dtype, *shape), window)]


@recipe("quantized_average", tile=32)
def _quantized_average(variant, dtype, n):
    for name, shape, window in _windows(n):
        x = tensor(dtype, *shape)
        yield name, [quantized.average(x, x, window, (GRID, GRID), (0, 127), count_padding=False)]


@recipe("quantized_map", tile=32)
def _quantized_map(variant, dtype, n):
    x, reals = tensor(dtype, n), tensor(F32, n)

    def operators(count):
        scale, other = tensor(F32, count), tensor(dtype, count)
        if variant == "quantize":
            yield quantized.quantize(reals, scale, other)
        elif variant == "dequantize":
            yield quantized.dequantize(x, scale, other)
        elif variant == "center":
            yield quantized.center(x, other)
        elif variant in ("lookup", "offset"):
            yield quantized.lookup(x, np.arange(256, dtype=U8) ^ (0x55 if variant == "lookup" else 0x80))
        else:
            for grid in (GRID, quantized.Grid(300.0, 0)):
                yield quantized.binary(variant.removesuffix("_wide"), x, other, x, (grid, GRID, GRID), (0, 127))

    yield "length", operators(n)
    yield "length beside a scalar", operators(1)


@recipe("quantized_softmax", tile=32)
def _quantized_softmax(variant, dtype, n):
    yield "length", [quantized.softmax(tensor(dtype, 2, n), 0.1, quantized.Grid(1 / 256, 0))]


@recipe("dynamic", tile=16)
def _dynamic(variant, dtype, n):
    yield "length", [quantized.dynamic_grid(tensor(dtype, n))]
    yield "depth", [products.quantize_rows(tensor(dtype, 2, n), by_row=True)]


def _linear_sizes(n):
    return {"rows": (n, 9, 5), "depth": (3, n, 5), "depth of many rows": (9, n, 5), "outputs": (3, 9, n)}.items()


@recipe("dynamic_gemm", tile=16)
def _dynamic_gemm(variant, dtype, n):
    for name, (rows, depth, outputs) in _linear_sizes(n):
        x, y = products.quantized_rows(tensor(F32, rows, 1, depth + 8)), tensor(F32, rows, 1, outputs)
        weights = (np.full((outputs, depth + 8), weight, np.int8) for weight in (3, -128))
        yield name, [products.dynamic_linear(x, y, each, np.ones((1, 1))) for each in weights]


@recipe("narrow", tile=8)
def _narrow(variant, dtype, n):
    for name, (rows, depth, outputs) in _linear_sizes(n):
        stored = {"int4": "int8", "bfloat16": "uint16"}.get(variant, variant)
        weights = np.resize(np.array([1, 9 if variant == "int4" else 99], stored), (outputs, depth))
        x, y = tensor(F32, rows, 1, depth), tensor(F32, rows, 1, outputs)
        yield name, [products.narrow_linear(x, y, weights, np.ones((1, 1)), block=8 * (variant == "int4"))]


def _block_product(encoding, rows, outputs, depth, gate=None):
    if encoding in gguf_files.BLOCKS:
        values, length, _ = gguf_files.BLOCKS[encoding]
        blocks = language.Blocks(encoding, depth, np.ones((outputs, depth // values * length), np.uint8))
    else:
        bits, grids = int(encoding[4]), np.ones((outputs, depth // 32), np.uint8)
        weights, zeros = np.ones((outputs, depth * bits // 8), np.uint8), grids if "zeros" in encoding else None
        blocks = language.Blocks(f"uint{bits}", depth, weights, grids.astype(F32), zeros)
    x, y, matrix = language.rounded_rows(rows, depth), tensor(F32, rows, outputs), language.block_matrix(blocks)
    if gate:
        return language.block_product([x], [language.rounded_rows(rows, outputs)], [matrix, matrix], gate=gate)
    return language.block_product([x, tensor(F32, outputs), y], [y], [matrix], biased=[True], residual=True)


@recipe("blocks", tile=8)
def _blocks(variant, dtype, n):
    yield "rows", [_block_product(variant, n, 9, 256)]
    yield "outputs", [_block_product(variant, 5, 24 + n, 256)]


@recipe("rounding", tile=4)
def _rounding(variant, dtype, n):
    for name, x in {"rows": tensor(F32, n, 32), "blocks": tensor(F32, 5, 32 * n)}.items():
        yield name, [language.round_blocks(x)]
        yield f"normed {name}", [language.round_blocks(x, 1e-5)]
    yield "outputs", [_block_product("Q4_0", 2, 16 + n, 32)]
    for gate in ("silu", "gelu_tanh"):
        yield gate, [_block_product("Q4_0", n, 32, 32, gate)]


@recipe("cache", tile=8)
def _cache(variant, dtype, n):
    for name, (tokens, features) in {"tokens": (n, 6), "features": (1, 2 * n), "many": (9, 2 * n)}.items():
        x, cache = tensor(F32, tokens, features), language.cache_for(tokens + 1, 1, features)
        inputs, gains = [x, x, x, tensor(np.int64, 1), cache], tensor(F32, features)
        for neighbours in (False, True):
            rotation = language.Rotation(1, neighbours, 1e-5)
            yield f"extended {name} {neighbours}", [language.extend_cache([*inputs, x, gains], cache, rotation)]
            yield f"{name} {neighbours}", [language.cached_attention([*inputs, gains], rotation, scale=0.1, window=0)]


@recipe("attention", tile=16)
def _attention(variant, dtype, n):
    for queries in (1, 9):
        for name, (keys, features) in {"keys": (n, 5), "features": (5, n), "wide features": (3, n + 63)}.items():
            q, k, mask = (tensor(F32, 1, 1, size) for size in (queries * features, keys * features, keys))
            layouts = [(0, 1, 2, size) for size in (features, features, features, keys, features)]
            yield f"{name} for {queries}", [products.attention([q, k, k, mask], q, layouts, scale=0.1)]


@recipe("fourier", tile=4)
def _fourier(variant, dtype, n):
    for name, (rows, length, parts) in {"rows": (n, 6, 1), "real": (2, 2 * n, 1), "complex": (2, n, 2)}.items():
        x, y = tensor(F32, rows, length, parts), tensor(F32, rows, length // (3 - parts) + 2 - parts, 2)
        yield name, [fourier.fourier(x, tensor(F32, 2 * length), y)]


@recipe("signal_winograd", tile=8)
def _signal_winograd(variant, dtype, n):
    kernel, finish = {"3": 3, "4": 7, "5": 5}[variant], layers.Epilogue(residual="before")
    x, weights = tensor(dtype, 1, 1, n, 8), np.ones((8, 1, kernel, 8), F32)
    options = {"dilation": (1, 2), "before": (0, kernel - 1), "finish": finish, "input_slope": 0.5}
    yield "length", [layers.conv2d(x, x, weights, None, **options)]


@recipe("integer_matmul", tile=16)
def _integer_matmul(variant, dtype, n):
    for name, (rows, depth, columns) in {"rows": (n, 3, 9), "depth": (2, n, 9), "columns": (2, 3, n)}.items():
        yield name, [quantized.integer_matmul(tensor(dtype, 1, rows, depth), tensor(dtype, 1, depth, columns))]


@recipe("transpose", tile=16)
def _transpose(variant, dtype, n):
    for other in (2, 3, 4, 19):
        for order, shape in (((0, 3, 1, 2), (1, 1, n, other)), ((0, 2, 3, 1), (1, other, 1, n))):
            yield f"pixels of {other} channels to {order}", [movement.transpose(tensor(dtype, *shape), order)]
    yield "channels", [movement.transpose(tensor(dtype, 1, 1, 19, n), (0, 3, 1, 2))]


@recipe("shuffle", tile=16)
def _shuffle(variant, dtype, n):
    picks = np.arange(2 * n).reshape(2, n).T.ravel() if variant == "interleave" else np.arange(0, 2 * n - 1, 2)
    yield "channels", [movement.gather_channels([tensor(dtype, 3, int(picks.max()) + 1)], picks)]


@recipe("accumulate", tile=16)
def _accumulate(variant, dtype, n):
    columns, image = tensor(dtype, 1, 4, 4 * n), tensor(dtype, 1, 3, 3, n)
    yield "channels", [blocks.fold(columns, image, (2, 2), (2, 2), stride=(1, 1), dilation=(1, 1), before=(0, 0))]


@recipe("grid", "blend", tile=16)
def _sampling(variant, dtype, n):
    for name, width, channels in (("channels", 5, n), ("points", n, 3)):
        y = tensor(dtype, 1, 1, width, channels)
        if variant == "max":
            inputs = [tensor(dtype, 4, 2, 2, channels), tensor(dtype, 1, 4), tensor(I64, 1)]
            yield name, [sampling.roi_align(inputs, y, mode="max", scale=1, sampling_ratio=2, half_pixel=False)]
        else:
            x, grid = tensor(dtype, 1, 2, 2, channels), tensor(dtype, 1, 1, width, 2)
            mode = "linear" if variant == "sum" else variant
            yield name, [sampling.grid_sample(x, grid, y, mode=mode, border="edge", align_corners=False)]


@recipe("suppression", tile=16)
def _suppression(variant, dtype, n):
    yield "boxes", [detection.nms(n, by_class=False, iou=1.0, min_score=-10, limit=n)]


def _resized(dtype, width, new_width, channels, mode, heights=(2, 3)):
    x = tensor(dtype, 1, heights[0], width, channels)
    return resize_operator(x, (heights[1], new_width), mode)


def _resizes(dtype, n, mode, channel_counts, heights=(2, 3)):
    for channels in channel_counts:
        yield f"input pixels of {channels}", [_resized(dtype, n, 2 * n + 1, channels, mode, heights)]
        widths = n + n // 2 + 1, n // 4 + 1  # 32-bit Arm's short look-ups serve wide pixels only in enlarging
        yield f"output pixels of {channels}", [_resized(dtype, w, n, channels, mode, heights) for w in widths]


@recipe("resize_blend", "resize_across", tile=32)
def _resize_filter(variant, dtype, n):
    yield from _resizes(dtype, n, "bicubic", (1, 3))
    yield "channels", [_resized(dtype, 3, 4, n, "bicubic")]


@recipe("resize_gather", tile=32)
def _resize_gather(variant, dtype, n):
    yield from _resizes(dtype, n, "nearest", (1, 3))


@recipe("bilinear_lanes", tile=16)
def _bilinear_lanes(variant, dtype, n):
    yield from _resizes(dtype, n, "bilinear", (1, 3, 4), heights=(3, 2))


@recipe("bilinear_pixels", tile=8)
def _bilinear_pixels(variant, dtype, n):
    for channels in (3, 4):
        yield f"pixels of {channels}", [_resized(dtype, 7 * n, n, channels, "bilinear", heights=(3, 2))]


@recipe("bilinear_passes", tile=32)
def _bilinear_passes(variant, dtype, n):
    yield from _resizes(dtype, n, "bilinear", (1,))
    yield "channels", [_resized(dtype, 3, 4, n + 7, "bilinear")]


def _preparing(frame_shape, width, operator="prepare", **options):
    """The operator behind a call of `prepare`."""
    made, real = [], getattr(preparation.native, operator)
    for kept in (preparation._plan, preparation._warp, preparation._preparer):
        kept.cache_clear()
    with mock.patch.object(preparation.native, operator, lambda *a, **k: made.append(real(*a, **k)) or made[0]):
        preparation.prepare(np.zeros(frame_shape, U8), (3, width), threads=1, **options)
    return made


@recipe("normalize", tile=16)
def _normalize(variant, dtype, n):
    levels = {"mean": 128} if variant == "shift" else {"mean": 10.3, "std": 2}
    for to in ("RGB", "GRAY"):
        yield f"{to} pixels", _preparing((2, 5, 3), n, dtype=dtype, to=to, **levels)


@recipe("convert_pixels", tile=16)
def _convert_pixels(variant, dtype, n):
    yield (
        "pixels",
        _preparing((2, 5, 3), n, dtype=dtype, **{"layout": "NCHW"} if variant == "split" else {"to": "GRAY"}),
    )


@recipe("warp", tile=8)
def _warp(variant, dtype, n):
    for format, shape in {"I420": (6, 4), "YUYV": (2, 4, 2), "RGB": (3, 2, 3), "GRAY": (1, 1)}.items():
        yield f"{format} pixels", _preparing(shape, n, "warp", format=format, roi=((0, 0), (2, 0), (2, 2), (0, 2)))


@recipe("sample_yuv", tile=8)
def _sample_yuv(variant, dtype, n):
    for format, shape in {"I420": (6, 2 * n), "NV12": (6, 2 * n), "YUYV": (4, 2 * n, 2)}.items():
        yield f"{format} pixels", _preparing(shape, n, dtype=dtype, format=format)

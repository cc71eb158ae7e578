"""Every array operator against its float64 definition, on 2,200 seeded random cases."""

import numpy as np
import pineon
import pytest
from pineon import shapes
from support import array_oracles as oracles
from support.array_cases import Cases, in_layout, transposed_weights
from support.array_oracles import assert_close, assert_same

CASES_PER_SEED = 50
DTYPES = ("float32", "uint8", "int16", "float16", "int32", "int64", "float64", "bool")
CHANNELS = (1, 2, 3, 4, 5, 8, 11, 16, 19, 35)


def check_weighted(cases, name, x, w, linear, layout, **options):
    """`linear` is the NHWC result before the bias and the activation."""
    bias = cases.floats(linear.shape[-1]) if cases.random() < 0.7 else None
    activation = cases.choice([None, None, *oracles.ACTIVATIONS])
    expected = in_layout(oracles.ACTIVATIONS[activation](linear if bias is None else linear + bias), layout)
    x = in_layout(x, layout)
    actual = getattr(pineon, name)(
        *map(cases.view, (x, w, bias)), activation=activation, layout=layout, threads=cases.threads(), **options
    )
    assert actual.dtype == np.float32
    assert_close(actual, expected, (x.shape, w.shape, layout, activation, options))
    assert getattr(shapes, name)(x.shape, w.shape, layout=layout, **options) == expected.shape


def grouped_operands(cases, size, kernel):
    groups = cases.choice((1, 1, 1, 2, 3))
    inputs, outputs = (cases.choice(CHANNELS[: -1 if groups == 1 else 6]) for _ in range(2))
    w = cases.floats(outputs * groups, *kernel, inputs)
    return cases.floats(cases.batch(), *size, inputs * groups), w / np.float32(np.sqrt(w[0].size)), groups


def conv2d(cases):
    case, layout, weight_layout = cases.sliding(), cases.layout(), cases.choice((None, "NHWC", "NCHW"))
    x, w, groups = grouped_operands(cases, case.size, case.kernel)
    linear = oracles.conv(x, w, case.stride, case.dilation, case.pads, groups)
    w = in_layout(w, weight_layout or layout)
    check_weighted(cases, "conv2d", x, w, linear, layout, groups=groups, weight_layout=weight_layout, **case.options)


def depthwise_conv2d(cases):
    case, layout, channels = cases.sliding(), cases.layout(), cases.choice(CHANNELS)
    x = cases.floats(cases.batch(), *case.size, channels)
    w = cases.floats(channels * cases.choice((1, 1, 1, 2, 3)), *case.kernel, 1) / 2
    linear = oracles.conv(x, w, case.stride, case.dilation, case.pads, channels)
    w = w.transpose(3, 1, 2, 0) if layout == "NHWC" else in_layout(w, layout)
    check_weighted(cases, "depthwise_conv2d", x, w, linear, layout, **case.options)


def conv_transpose2d(cases):
    size, kernel = (cases.randint(1, 6), cases.randint(1, 6)), cases.pair(1, 2, 3, 4, 5)
    stride, dilation = cases.pair(1, 2, 2, 3, 4), cases.pair(1, 1, 1, 2, 3)
    axes = list(zip(size, kernel, stride, dilation, strict=True))
    full = [(n - 1) * s + (k - 1) * d + 1 for n, k, s, d in axes]
    padding = cases.choice(("same", "same_lower", "valid", cases.pads(), cases.pads(), cases.pads()))
    if padding in ("same", "same_lower"):
        result = [n * s - cases.choice((0, cases.randrange(s))) for n, _, s, _ in axes]
        lower = padding == "same_lower"
        before = [oracles.least_same_pad(m, *axis[1:], lower)[0] for m, axis in zip(result, axes, strict=True)]
        options = {"output_size": None if result == [n * s for n, _, s, _ in axes] else result}
    else:
        pads = ((0, 0), (0, 0)) if padding == "valid" else padding
        extra = [cases.randrange(s if padding == "valid" else max(s, d)) for _, _, s, d in axes]
        result, before = [full[i] - sum(pads[i]) + extra[i] for i in (0, 1)], [pad[0] for pad in pads]
        options = cases.choice(({"output_size": result}, {"output_padding": extra}))
        if min(result) < 1:
            return conv_transpose2d(cases)
    x, w, groups = grouped_operands(cases, size, kernel)
    linear, layout = oracles.conv_transpose(x, w, stride, dilation, before, result, groups), cases.layout()
    options |= {"stride": stride, "padding": padding, "dilation": dilation, "groups": groups}
    check_weighted(cases, "conv_transpose2d", x, transposed_weights(w, groups, layout), linear, layout, **options)


def max_pool2d(cases):
    ceil_mode, layout = cases.random() < 0.4, cases.layout()
    case, dtype = cases.sliding(ceil_mode), cases.choice(("float32", "float32", "int8", "uint8"))
    x = cases.array(dtype, cases.batch(), *case.size, cases.choice(CHANNELS))
    options = {**case.options, "ceil_mode": ceil_mode, "layout": layout}
    actual = pineon.max_pool2d(cases.view(in_layout(x, layout)), case.kernel, threads=cases.threads(), **options)
    assert_same(actual, in_layout(oracles.max_pool(x, *case.numbers, ceil_mode), layout), (x.shape, case, options))
    assert shapes.max_pool2d(in_layout(x, layout).shape, case.kernel, **options) == actual.shape


def avg_pool2d(cases):
    ceil_mode, padded, layout = cases.random() < 0.4, cases.random() < 0.5, cases.layout()
    case = cases.sliding(ceil_mode, dilate=False)
    x = cases.floats(cases.batch(), *case.size, cases.choice(CHANNELS))
    options = {"stride": case.stride, "padding": case.padding, "ceil_mode": ceil_mode, "layout": layout}
    actual = pineon.avg_pool2d(cases.view(in_layout(x, layout)), case.kernel, count_include_pad=padded, **options)
    expected = oracles.avg_pool(x, *case.numbers, ceil_mode, padded)
    assert_close(actual, in_layout(expected, layout), (x.shape, case, padded, options))
    assert shapes.avg_pool2d(in_layout(x, layout).shape, case.kernel, **options) == actual.shape


def patch_case(cases):
    case, groups = cases.sliding(largest=8), cases.choice((None, None, 1, 2, 3))
    x = cases.array(cases.choice(DTYPES), cases.batch(), *case.size, cases.choice(CHANNELS[:5]) * (groups or 1))
    options = {"groups": groups, "layout": cases.layout()}
    return case, x, oracles.im2col(x, *case.numbers, **options), options


def im2col(cases):
    case, x, expected, options = patch_case(cases)
    actual = pineon.im2col(cases.view(in_layout(x, options["layout"])), case.kernel, **case.options, **options)
    assert actual.dtype == x.dtype
    assert_same(actual, expected, (x.shape, case, options))


def fold(cases):
    case, x, like, options = patch_case(cases)
    cols = cases.floats(*like.shape)
    actual = pineon.fold(cases.view(cols), case.size, case.kernel, **case.options, **options)
    expected = oracles.fold(cols, x.shape, *case.numbers, **options)
    assert_close(actual, in_layout(expected, options["layout"]), (x.shape, case, options))


def col2im(cases):
    size, groups, layout = cases.pair(1, 2, 3, 5), cases.choice((None, 1, 2, 3)), cases.layout()
    leading = [cases.batch() for _ in range(cases.randrange(4))] + ([groups] if groups else [])
    cols = cases.array(cases.choice(DTYPES), *leading, size[0] * size[1], cases.choice(CHANNELS))
    actual = pineon.col2im(cases.view(cols), size, groups=groups, layout=layout)
    assert_same(actual, oracles.col2im(cols, size, groups, layout), (cols.shape, size, groups, layout))


def batch_moves(cases):
    size, block, layout = (cases.randint(1, 9), cases.randint(1, 9)), cases.pair(1, 2, 2, 3, 4), cases.layout()
    pads = [(p, q + -(n + p + q) % b) for n, b, (p, q) in zip(size, block, cases.pads(), strict=True)]
    x = cases.array(cases.choice(DTYPES), cases.batch(), *size, cases.choice(CHANNELS))
    value = cases.choice((0, 1))
    blocks, x = in_layout(oracles.space_to_batch(x, block, pads, value), layout), in_layout(x, layout)
    case = x.shape, x.dtype, block, pads, layout
    assert_same(pineon.space_to_batch(cases.view(x), block, padding=pads, value=value, layout=layout), blocks, case)
    assert_same(pineon.batch_to_space(cases.view(blocks), block, crops=pads, layout=layout), x, case)


def depth_moves(cases):
    block, mode, layout = cases.pair(1, 2, 2, 3, 4), cases.choice(("DCR", "CRD")), cases.layout()
    x = cases.array(cases.choice(DTYPES), cases.batch(), *(b * cases.randint(1, 5) for b in block), cases.randint(1, 9))
    deep, x = in_layout(oracles.space_to_depth(x, block, mode), layout), in_layout(x, layout)
    case = x.shape, x.dtype, block, mode, layout
    assert_same(pineon.space_to_depth(cases.view(x), block, mode=mode, layout=layout), deep, case)
    assert_same(pineon.depth_to_space(cases.view(deep), block, mode=mode, layout=layout), x, case)


def products(cases):
    rows, depth, columns = (cases.choice(CHANNELS) for _ in range(3))
    left = cases.choice(((), (rows,), (rows,), (2, rows), (3, 1, rows), (0,)))
    a = cases.floats(*left, depth if cases.random() < 0.95 else 0)
    b = cases.floats(*cases.choice(((), (), (1,), (2,))), a.shape[-1], columns) / 4
    b = b[:, 0] if b.ndim == 2 and a.ndim > 1 and cases.random() < 0.2 else b
    linear = np.matmul(a.astype(np.float64), b)
    bias = cases.floats(linear.shape[-1]) if cases.random() < 0.6 else None
    activation = cases.choice(list(oracles.ACTIVATIONS))
    expected = oracles.ACTIVATIONS[activation](linear if bias is None else linear + bias)
    case = a.shape, b.shape, activation
    assert_close(pineon.matmul(*map(cases.view, (a, b, bias)), activation=activation), expected, case)
    if b.ndim == 2 and b.size:
        assert_close(pineon.Linear(b.T, bias, activation=activation)(cases.view(a)), expected, case)


SEEDS = {
    conv2d: 9,
    depthwise_conv2d: 6,
    conv_transpose2d: 7,
    max_pool2d: 4,
    avg_pool2d: 4,
    im2col: 3,
    fold: 2,
    col2im: 2,
    batch_moves: 2,
    depth_moves: 2,
    products: 3,
}


@pytest.mark.parametrize(("check", "seed"), [(check, seed) for check, seeds in SEEDS.items() for seed in range(seeds)])
def test_agrees_with_its_definition(check, seed):
    cases = Cases(f"{check.__name__} {seed}")
    for _ in range(CASES_PER_SEED):
        check(cases)

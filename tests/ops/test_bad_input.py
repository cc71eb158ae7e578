"""What is wrong is refused by name, and `out=` and `threads=` behave alike on every operator."""

from functools import partial

import numpy as np
import pineon
import pytest
from pineon import ArgumentError, DTypeError, ShapeError
from support.array_cases import Cases, unaligned
from support.array_oracles import assert_same

X, W, DEPTHWISE = Cases(0).floats(4, 4, 4, 4), Cases(1).floats(4, 3, 3, 4), Cases(2).floats(1, 3, 3, 4)
conv, transposed = partial(pineon.conv2d, X, W), partial(pineon.conv_transpose2d, X, W)

OPERATORS = {
    "conv2d": lambda x, **options: pineon.conv2d(x, W, **options),
    "conv2d NCHW": lambda x, **options: pineon.conv2d(x, W, layout="NCHW", weight_layout="NHWC", **options),
    "depthwise_conv2d": lambda x, **options: pineon.depthwise_conv2d(x, DEPTHWISE, **options),
    "conv_transpose2d": lambda x, **options: pineon.conv_transpose2d(x, W, stride=2, **options),
    "Conv2d": lambda x, **options: pineon.Conv2d(W)(x, **options),
    "Linear": lambda x, **options: pineon.Linear(W[:, 0, 0])(x, **options),
    "matmul": lambda x, **options: pineon.matmul(x, X[0, 0], X[0, 0, 0], activation="silu", **options),
    "max_pool2d": partial(pineon.max_pool2d, kernel=2),
    "avg_pool2d": partial(pineon.avg_pool2d, kernel=2),
    "im2col": partial(pineon.im2col, kernel=2),
    "col2im": partial(pineon.col2im, size=2),
    "fold": partial(pineon.fold, size=3, kernel=2, groups=4),
    "space_to_batch": partial(pineon.space_to_batch, block=2),
    "batch_to_space": partial(pineon.batch_to_space, block=2),
    "space_to_depth": partial(pineon.space_to_depth, block=2),
    "depth_to_space": partial(pineon.depth_to_space, block=2),
    "resize": partial(pineon.resize, size=3),
}
every_operator = pytest.mark.parametrize("operator", OPERATORS.values(), ids=OPERATORS)


@every_operator
def test_out_is_filled_and_returned(operator):
    expected = operator(X)
    for out in (np.zeros_like(expected), unaligned(np.zeros_like(expected))):
        assert operator(X, out=out, threads=np.int64(3)) is out
        assert_same(out, expected)


@every_operator
def test_an_empty_batch_gives_an_empty_result(operator):
    assert operator(X[:0]).shape == (0, *operator(X).shape[1:])


@pytest.mark.host
@every_operator
def test_an_unusable_out_is_refused_and_left_alone(operator):
    shape = operator(X).shape
    shared = np.zeros(X.size + np.prod(shape) - 1, np.float32)
    for x, out, error, message in [
        (X, np.zeros((1, *shape), np.float32), ShapeError, "out must have shape"),
        (X, np.zeros(shape), DTypeError, "out must be float32"),
        (X, np.zeros((*shape, 2), np.float32)[..., 0], ArgumentError, "contiguous"),
        (X, np.frombuffer(bytes(4 * np.prod(shape)), np.float32).reshape(shape), ArgumentError, "read-only"),
        (X, [0], ArgumentError, "NumPy array"),
        (shared[: X.size].reshape(X.shape)[::-1], shared[X.size - 1 :].reshape(shape), ArgumentError, "overlaps"),
    ]:
        with pytest.raises(error, match=message):
            operator(x, out=out)
        assert not np.any(out)


@pytest.mark.host
@every_operator
def test_bad_threads_and_inputs(operator):
    for threads in (0, -1, 1.0, True, "2", 2**70):
        with pytest.raises(ArgumentError, match="threads"):
            operator(X, threads=threads)
    for x in (X.astype(object), X.astype(np.complex128), None, [[1], [2, 3]]):
        with pytest.raises(DTypeError, match="convert it"):
            operator(x)
    with pytest.raises(ShapeError):
        operator(X[0, 0, 0, :3])


def test_out_may_lie_between_the_rows_of_an_input():
    memory = Cases(0).floats(3, 4, 4, 4)
    expected = pineon.max_pool2d(memory[::2].copy(), (2, 1))
    assert_same(pineon.max_pool2d(memory[::2], (2, 1), out=memory[1].reshape(2, 2, 4, 4)), expected)


@pytest.mark.parametrize("dtype", ["complex64", ">f4", "datetime64[s]", "S2"])
def test_moves_take_any_small_dtype(dtype):
    x = unaligned(np.arange(8).reshape(1, 2, 4, 1).astype(dtype))
    y = pineon.space_to_batch(x, 2)
    assert y.dtype == x.dtype
    assert_same(y.ravel(), x.ravel()[[0, 2, 1, 3, 4, 6, 5, 7]])


@pytest.mark.parametrize("far", [2**20, 2**30 if np.intp is np.int64 else 2**22])
def test_huge_strides_and_paddings_cost_no_more_than_their_result(far):
    x = X[:1, :1, :1]
    sparse = {"stride": far, "padding": far}
    expected = np.zeros((1, 3, 3, 4), np.float32)
    expected[:, 1, 1] = x
    assert_same(pineon.avg_pool2d(x, 1, **sparse), expected)
    assert_same(pineon.im2col(x, 1, **sparse), expected.reshape(1, 9, 4))
    assert_same(pineon.conv2d(x, np.eye(4, dtype=np.float32)[:, None, None], **sparse), expected)
    assert_same(pineon.depthwise_conv2d(x, np.ones_like(x), **sparse), expected)
    assert_same(pineon.conv_transpose2d(x, np.eye(4, dtype=np.float32)[:, None, None], stride=far), x)
    assert_same(pineon.max_pool2d(X, far, padding=far // 2), X.max(axis=(1, 2), keepdims=True))
    spread = {"dilation": far // 4, "padding": "same"}
    assert_same(pineon.depthwise_conv2d(X, np.ones_like(DEPTHWISE), **spread), X)


@pytest.mark.host
@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: pineon.conv2d(X[0], W), ShapeError, r"add a batch axis with x\[None\]"),
        (lambda: pineon.conv2d(X[:, :0], W), ShapeError, "only the batch"),
        (lambda: pineon.conv2d(X[..., :3], W), ShapeError, "3 channels.*w takes 4.*pass layout='NCHW'"),
        (lambda: pineon.conv2d(X, W[0]), ShapeError, r"\(O, kh, kw, C/G\)"),
        (lambda: pineon.conv2d(X, W[:, :0]), ShapeError, "non-empty"),
        (lambda: pineon.conv2d(X.astype(float), W), DTypeError, r"x.astype\(numpy.float32\)"),
        (lambda: pineon.conv2d(X.astype(">f4"), W), DTypeError, "x must be float32"),
        (lambda: pineon.conv2d(X, W.astype(np.float16)), DTypeError, "w must be float32"),
        (lambda: conv([1.0] * 4), DTypeError, r"numpy.asarray\(bias, numpy.float32\)"),
        (lambda: conv(np.zeros(3, np.float32)), ShapeError, r"bias must have shape \(4,\)"),
        (lambda: conv(groups=3), ShapeError, "4 output channels do not divide into groups=3"),
        (lambda: conv(groups=2), ShapeError, "4 in each of 2 groups"),
        (lambda: conv(groups=0), ShapeError, "groups must be at least 1"),
        (lambda: conv(stride=0), ShapeError, "stride must be at least 1, not 0"),
        (lambda: conv(stride=(1, -2)), ShapeError, "not -2"),
        (lambda: conv(stride=1.5), ShapeError, "stride must be an integer"),
        (lambda: conv(stride=(1, 1, 1)), ShapeError, r"\(height, width\)"),
        (lambda: conv(stride=2**64), ShapeError, "stride .* is too large"),
        (lambda: conv(dilation=2), ShapeError, r"height 5 \(3 taps, dilation 2\) does not fit in padded height 4"),
        (lambda: conv(padding=-1), ShapeError, "padding must be at least 0"),
        (lambda: conv(padding=(1, 1, 1, 1)), ShapeError, r"\(top, bottom\)"),
        (lambda: conv(padding=2**29), ShapeError, "too large to address"),
        (lambda: conv(padding=10**5000), ShapeError, "too large"),
        (lambda: conv(padding="full"), ArgumentError, "'valid', 'same', 'same_lower'"),
        (lambda: conv(layout="CHW"), ArgumentError, "layout"),
        (lambda: conv(weight_layout="HWIO"), ArgumentError, "weight_layout"),
        (lambda: conv(activation="gelu\x1b"), ArgumentError, r"not 'gelu\\x1b'"),
        (lambda: conv(activation=(2, 1)), ArgumentError, "low <= high"),
        (lambda: conv(activation=(0, np.nan)), ArgumentError, "low <= high"),
        (lambda: conv(activation=("0", "6")), ArgumentError, "two numbers"),
        (lambda: conv(padding=((0, 1), (0, 1)), out=W), ArgumentError, "overlaps"),
        (lambda: pineon.depthwise_conv2d(X, W), ShapeError, r"\(1, kh, kw, C\*M\)"),
        (lambda: pineon.depthwise_conv2d(X[..., :3], DEPTHWISE), ShapeError, "4 channels of w .* 3 channels of x"),
        (lambda: transposed(stride=2, output_padding=2), ShapeError, "less than stride 2"),
        (lambda: transposed(stride=2, output_padding=1, padding="same"), ShapeError, "cannot be combined"),
        (lambda: transposed(stride=2, output_padding=1, output_size=10), ShapeError, "cannot be combined"),
        (lambda: transposed(stride=2, output_size=11), ShapeError, r"11 is not in 9\.\.10"),
        (lambda: transposed(padding=3), ShapeError, "leaves nothing"),
        (lambda: transposed(stride=2**28), ShapeError, "too large"),
        (lambda: pineon.max_pool2d(X, 5), ShapeError, "does not fit"),
        (lambda: pineon.max_pool2d(X, 0), ShapeError, "kernel must be at least 1"),
        (lambda: pineon.max_pool2d(X, 2, ceil_mode="False"), ArgumentError, "True or False"),
        (lambda: pineon.avg_pool2d(X.astype(np.uint8), 2), DTypeError, "float32"),
        (lambda: pineon.im2col(X, 2, groups=3), ShapeError, "groups=3"),
        (lambda: pineon.col2im(X, 3), ShapeError, "4 rows, but there are 9 positions"),
        (lambda: pineon.fold(X[0, :, :, :3], 3, 2), ShapeError, "4 taps"),
        (lambda: pineon.space_to_batch(X, 3), ShapeError, "pad by 2 more"),
        (lambda: pineon.space_to_batch(X, 2**25, padding="same"), ShapeError, "too large"),
        (lambda: pineon.space_to_batch(X.astype(np.uint8), 2, value=-1), ArgumentError, "uint8 can hold"),
        (lambda: pineon.space_to_batch(X.astype(np.int32), 2, value=0.5), ArgumentError, "int32 can hold"),
        (lambda: pineon.space_to_batch(X, 2, value=1e300), ArgumentError, "float32 can hold"),
        (lambda: pineon.space_to_batch(X, 2, value="0"), ArgumentError, "one number"),
        (lambda: pineon.batch_to_space(X, 3), ShapeError, "batch 4 is not a multiple"),
        (lambda: pineon.batch_to_space(X, 2, crops=4), ShapeError, "leave nothing"),
        (lambda: pineon.depth_to_space(X, 2, mode="RCD"), ArgumentError, "'DCR', 'CRD'"),
        (lambda: pineon.matmul(X, W), ShapeError, "4 columns.*3 rows"),
        (lambda: pineon.matmul(X, X[:3]), ShapeError, "do not broadcast"),
        (lambda: pineon.Linear(W), ShapeError, r"\(O, C\)"),
        (lambda: pineon.Conv2d(W, stride=0), ShapeError, "stride"),
        (lambda: pineon.Conv2d(W, input_quantization=pineon.Quantization(1)), ArgumentError, "weight_quantization and"),
    ],
)
def test_refusals_say_what_is_wrong(call, error, message):
    with pytest.raises(error, match=message):
        call()

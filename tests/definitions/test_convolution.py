"""Conv and ConvTranspose nodes, with weights that are constants or run-time inputs."""

import numpy as np
import pineon
import pytest
from pineon.native.layers import Epilogue
from support import array_oracles as oracles
from support.array_cases import Cases, in_layout, transposed_weights
from support.array_oracles import assert_close
from support.graphs import run_node
from support.networks import Network
from support.single_nodes import in_onnx_runtime

CONSTANTS = pytest.mark.parametrize("constant", [(1, 2), (1,), ()], ids=["constant", "run-time bias", "run-time"])


@pytest.mark.host
@CONSTANTS
@pytest.mark.parametrize(
    ("x", "w", "attributes", "expected"),
    [
        ([1, 2, 3], [1, 10, 100], {"strides": (2,), "output_shape": (6,)}, [10, 102, 20, 203, 30, 300]),
        ([1, 2, 3], [1, 10, 100], {"strides": (2,), "output_shape": (1, 1, 6)}, [10, 102, 20, 203, 30, 300]),
        (
            [1, 2, 3],
            [1, 10, 100],
            {"strides": (2,), "output_shape": (6,), "auto_pad": "SAME_UPPER"},
            [1, 10, 102, 20, 203, 30],
        ),
        ([1, 2, 3], [1, 10, 100], {"strides": (2,), "output_shape": (8,)}, [1, 10, 102, 20, 203, 30, 300, 0]),
        (
            [1, 2, 3],
            [1, 10, 100],
            {"strides": (2,), "output_shape": (5,), "auto_pad": "TF_SAME"},
            [10, 102, 20, 203, 30],
        ),
        ([1, 2], [5], {"strides": (3,), "auto_pad": "SAME_UPPER"}, [5, 0, 0, 10]),
        ([1, 2], [5], {"strides": (3,), "auto_pad": "TF_SAME"}, [5, 0, 0, 10, 0, 0]),
        ([1, 2], [5], {"strides": (3,), "auto_pad": "TF_VALID", "output_shape": (5,)}, [5, 0, 0, 10, 0]),
    ],
)
def test_transposed_sizes(x, w, attributes, expected, constant):
    arrays = np.float32([[x]]), np.float32([[w]]), np.float32([0.5])
    assert (run_node("ConvTranspose", *arrays, constant=constant, **attributes) - 0.5).tolist() == [[expected]]


def test_same_never_pads_negatively():
    x, w = np.float32([[range(1, 9)]]), np.float32([[[1]]])
    assert run_node("Conv", x, w, constant=(1,), strides=(4,), auto_pad="SAME_UPPER").tolist() == [[[1, 5]]]


def test_a_float16_transposed_convolution_adds_its_bias(isa):
    arrays = np.float16([[[[1, 2]]]]), np.float16([[[[5]]]]), np.float16([1])
    y = run_node("ConvTranspose", *arrays, constant=(1, 2), strides=(1, 3))
    assert (y.dtype, y.ravel().tolist()) == (np.float16, [6, 1, 1, 11])


@pytest.mark.parametrize("multiplier", [2, 3, 6, 8, 9])
def test_a_depthwise_layer_with_a_multiplier(isa, multiplier):
    cases = Cases(multiplier)
    x, w, bias = cases.floats(2, 5, 6, 5), cases.floats(5 * multiplier, 3, 3, 1), cases.floats(5 * multiplier)
    actual = run_node("Conv", x, w, bias, constant=(1, 2), layout="NHWC", group=5, pads=(1, 1, 1, 1))
    assert_close(actual, oracles.conv(x, w, (1, 1), (1, 1), ((1, 1), (1, 1)), 5) + bias)


@CONSTANTS
@pytest.mark.parametrize("layout", ["NHWC", "NCHW"])
@pytest.mark.parametrize("op", ["Conv", "ConvTranspose"])
def test_groups_and_an_epilogue(op, layout, constant):
    cases = Cases(0)
    x, w, bias, slopes = cases.floats(2, 5, 6, 4), cases.floats(6, 3, 2, 2), cases.floats(6), cases.floats(6)
    if op == "Conv":
        linear, given = oracles.conv(x, w, (2, 1), (1, 2), ((1, 0), (0, 2)), 2) + bias, in_layout(w, layout)
    else:
        linear = oracles.conv_transpose(x, w, (2, 1), (1, 2), (1, 0), (10, 6), 2) + bias
        given = transposed_weights(w, 2, layout)
    residual = cases.floats(*linear.shape)
    expected = np.clip(np.where(linear < 0, linear * slopes, linear) * 2 + 1 + residual, -3, 9)
    actual = run_node(
        op,
        *(in_layout(x, layout), given, bias, in_layout(residual, layout)),
        constant=constant,
        layout=layout,
        epilogue=Epilogue("prelu", -3, 9, "after", slopes, 2, 1),
        **{"strides": (2, 1), "dilations": (1, 2), "pads": (1, 0, 0, 2), "group": 2},
    )
    assert_close(actual, in_layout(expected, layout))


@pytest.mark.host
@pytest.mark.parametrize("op", ["Conv", "ConvTranspose"])
def test_agrees_with_onnx_runtime(op):
    cases = Cases(op)
    for _ in range(80):
        rank, group, auto_pad = (
            cases.choice((1, 2)),
            cases.choice((1, 2)),
            cases.choice(("NOTSET", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")),
        )
        kernel, strides = cases.pair(2, 3, 4)[:rank], cases.pair(1, 2)[:rank]
        attributes = {"kernel_shape": kernel, "strides": strides, "group": group, "auto_pad": auto_pad}
        if auto_pad == "NOTSET":
            attributes |= {"pads": sum(cases.pads(), ())[: 2 * rank], "dilations": cases.pair(1, 2)[:rank]}
        size = cases.pair(9, 10)[:rank]
        if op == "ConvTranspose" and cases.random() < 0.4:
            attributes["output_shape"] = tuple(n * s - cases.randrange(2) for n, s in zip(size, strides, strict=True))
        elif op == "ConvTranspose":
            attributes["output_padding"] = tuple(cases.randrange(s) for s in strides)
        arrays = cases.floats(2, 4, *size), cases.floats(4, 4 // group, *kernel), cases.floats(4)
        actual = run_node(op, *arrays, constant=cases.choice(((), (1, 2))), **attributes)
        assert_close(actual, in_onnx_runtime(op, *arrays, **attributes), attributes)


@pytest.mark.host
@pytest.mark.parametrize(
    ("x", "w", "attributes", "message"),
    [
        ((1, 2, 4, 4), (3, 2, 3, 3), {"kernel_shape": (2, 2)}, "kernel_shape"),
        ((1, 2, 4, 4), (3, 2, 3, 3), {"strides": (0, 1)}, "stride must be at least 1"),
        ((1, 2, 4, 4), (3, 2, 3, 3), {"pads": (1, 1)}, "pads must have 4 values"),
        ((1, 2, 4, 4), (3, 2, 3), {}, "same rank"),
        ((1, 2, 4, 4, 4), (3, 2, 3, 3, 3), {}, "1-D and 2-D"),
    ],
)
def test_inconsistent_nodes_are_refused(x, w, attributes, message):
    with pytest.raises(pineon.Error, match=message):
        run_node("Conv", np.zeros(x, np.float32), np.zeros(w, np.float32), constant=(1,), **attributes)


@pytest.mark.host
@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize(("batch", "strides"), [(1, (65536, 2)), (1, (2, 65536)), (3, (701, 7)), (2, (7, 701))])
def test_transposed_strides_far_longer_than_a_band(batch, strides, threads):
    net = Network()
    net.ConvTranspose(net.input(batch, 1, 3, 3), net.normal(1, 2, 3, 3), net.normal(2), strides=strides)
    net.check(model=net.model(threads=threads))

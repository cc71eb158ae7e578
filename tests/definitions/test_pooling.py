"""The pooling nodes."""

import numpy as np
import pineon
import pytest
from support.array_cases import Cases
from support.array_oracles import assert_close
from support.graphs import run_node
from support.single_nodes import in_onnx_runtime


@pytest.mark.host
@pytest.mark.parametrize("op", ["MaxPool", "AveragePool", "LpPool"])
def test_agrees_with_onnx_runtime(op):
    cases = Cases(op)
    for _ in range(60):
        rank = cases.choice((1, 2, 2, 3))

        def each(*choices, rank=rank):
            return tuple(cases.choice(choices) for _ in range(rank))

        attributes = {"kernel_shape": each(2, 3), "strides": each(1, 2), "ceil_mode": cases.randrange(2)}
        if cases.random() < 0.6:
            attributes |= {"pads": each(0, 1) + each(0, 1), "dilations": each(1, 1, 2)}
        else:
            attributes["auto_pad"] = cases.choice(("VALID", "SAME_UPPER", "SAME_LOWER"))
        attributes |= {
            "AveragePool": {"count_include_pad": cases.randrange(2)},
            "LpPool": {"p": cases.randint(1, 3)},
        }.get(op, {})
        if rank == 3 and attributes.get("count_include_pad"):
            attributes["ceil_mode"] = 0
        x = cases.floats(2, 3, *each(5, 6, 7))
        expected = in_onnx_runtime(op, x, **attributes)
        assert_close(run_node(op, x, **attributes), expected, attributes)
        assert_close(run_node(op, np.moveaxis(x, 1, -1), layout="NHWC", **attributes), np.moveaxis(expected, 1, -1))


@pytest.mark.parametrize("shape", [(2, 3, 5), (2, 3, 4, 5), (1, 2, 3, 4, 5)])
@pytest.mark.parametrize(
    ("op", "definition"),
    [
        ("GlobalAveragePool", np.mean),
        ("GlobalMaxPool", np.max),
        ("GlobalLpPool", lambda x, **options: np.sqrt(np.sum(x * x, **options))),
    ],
)
def test_global_pools(op, definition, shape):
    x = Cases(0).floats(*shape)
    expected = definition(x.astype(np.float64), axis=tuple(range(2, x.ndim)), keepdims=True)
    assert_close(run_node(op, x), expected)
    assert_close(run_node(op, np.moveaxis(x, 1, -1), layout="NHWC"), np.moveaxis(expected, 1, -1))


@pytest.mark.parametrize(
    ("op", "attributes"), [("GlobalAveragePool", {}), ("AveragePool", {"kernel_shape": (112, 112)})]
)
def test_a_half_precision_average_does_not_overflow(op, attributes):
    x = np.full((1, 2, 112, 112), 100, np.float32)
    assert run_node(op, x, options={"precision": "fp16"}, **attributes).ravel() == pytest.approx([100, 100])


@pytest.mark.host
@pytest.mark.parametrize("storage_order", [0, 1])
@pytest.mark.parametrize("rank", [1, 2, 3])
def test_indices_are_those_of_the_first_maximum(rank, storage_order):
    x = Cases(0).floats(2, 3, *(5, 6, 7)[:rank]).round()
    attributes = {
        "kernel_shape": (3,) * rank,
        "strides": (2,) * rank,
        "pads": (1,) * 2 * rank,
        "dilations": (1, 2, 1)[:rank],
    }
    attributes |= {"storage_order": storage_order, "outputs": 2}
    actual, expected = run_node("MaxPool", x, **attributes), in_onnx_runtime("MaxPool", x, **attributes)
    assert [each.tolist() for each in actual] == [each.tolist() for each in expected]


def test_a_3d_average_is_refused_only_where_the_references_disagree():
    attributes = {"kernel_shape": (2, 2, 2), "strides": (2, 2, 2), "ceil_mode": 1, "count_include_pad": 1}
    assert run_node("AveragePool", np.ones((1, 1, 2, 2, 4), np.float32), **attributes).ravel().tolist() == [1, 1]
    with pytest.raises(pineon.UnsupportedError, match="overhang"):
        run_node("AveragePool", np.ones((1, 1, 3, 2, 4), np.float32), **attributes)

import numpy as np
import pineon
import pytest
from support.networks import Network


def doubling(*shape, free=None):
    net = Network()
    y = net.Mul(net.input(*shape), 2.0)
    return net.model(shapes=[free] if free else None), net.inputs["x0"], y


def test_specs_run_and_call():
    model, x, y = doubling(2, 3)
    assert [spec[:3] for spec in model.inputs + model.outputs] == [("x0", (2, 3), np.float32), (y, (2, 3), np.float32)]
    np.testing.assert_array_equal(model.run({"x0": x})[y], 2 * x)
    np.testing.assert_array_equal(model(np.asfortranarray(x)[::-1]), 2 * x[::-1])


def test_results_are_never_overwritten():
    model, x, _ = doubling(4)
    first = model(x)
    model(-x)
    np.testing.assert_array_equal(first, 2 * x)


@pytest.mark.parametrize("offset", [0, 1])
def test_out_is_filled_even_if_unaligned(offset):
    model, x, y = doubling(4)
    out = np.zeros(17, np.uint8)[offset : offset + 16].view(np.float32)
    for given in (x, -x):  # the second run takes the shortcut if it can
        assert model.run({"x0": given}, out={y: out})[y] is out
        np.testing.assert_array_equal(out, 2 * given)


@pytest.mark.parametrize("runs_before", [0, 1])
def test_unusable_out(runs_before):
    model, x, y = doubling(4)
    for _ in range(runs_before):
        model(x)
    for out, error, words in [
        ({y: x}, pineon.ArgumentError, "overlaps"),
        ({y: x[:]}, pineon.ArgumentError, "overlaps"),
        ({y: np.frombuffer(bytes(16), np.float32)}, pineon.ArgumentError, "read-only"),
        ({y: np.zeros(8, np.float32)[::2]}, pineon.ArgumentError, "contiguous"),
        ({y: np.zeros(5, np.float32)}, pineon.ShapeError, r"\(4,\)"),
        ({y: np.zeros(4)}, pineon.DTypeError, "float32"),
        ({"other": x}, pineon.ArgumentError, "no output 'other'"),
        (x, pineon.ArgumentError, "dict"),
    ]:
        with pytest.raises(error, match=words):
            model.run({"x0": x}, out=out)


def test_outputs_that_are_inputs_constants_or_each_other_are_copies():
    net = Network()
    x = net.input(2, 3)
    y = net.Neg(x)
    net.constants["c"] = np.arange(3)
    model = net.model(x, "c", y, net.Identity(y), net.Flatten(y, axis=0))
    array = net.inputs[x]
    for _ in range(2):
        results = model(array)
        for result, wanted in zip(results, [array, np.arange(3), -array, -array, -array.reshape(1, 6)], strict=True):
            np.testing.assert_array_equal(result, wanted)
            assert not np.shares_memory(result, array)
            result[...] = 0


@pytest.mark.parametrize(
    ("declared", "given", "advice"),
    [
        ((1, 8, 6, 3), (1, 3, 8, 6), r"looks like NCHW, and the model takes NHWC: pass x.transpose\(0, 2, 3, 1\)"),
        ((None, 3, None, None), (1, 8, 6, 3), "looks like NHWC, and the model takes NCHW"),
        ((1, 3, 8, 6), (8, 6, 3), "looks like NHWC without a batch axis"),
        ((1, 8, 6, 3), (8, 6, 3), "batch axis is missing"),
        ((1, 8, 6, 3), (1, 9, 9, 3), r"float32 of shape \(1, 8, 6, 3\), not \(1, 9, 9, 3\)$"),
    ],
)
def test_wrong_shapes_are_explained(declared, given, advice):
    with pytest.raises(pineon.ShapeError, match=advice):
        doubling(1, free=declared)[0](np.zeros(given, np.float32))


def test_wrong_dtypes_and_names():
    model, x, _ = doubling(4)
    with pytest.raises(pineon.DTypeError, match=r"shape \(4,\).*not float64.*astype"):
        model(np.zeros(4))
    for inputs, words in [({}, "'x0' is missing"), ({"x": x}, "no input 'x'; it has 'x0'"), (x, "dict")]:
        with pytest.raises(pineon.ArgumentError, match=words):
            model.run(inputs)
    with pytest.raises(pineon.ArgumentError, match="given 2"):
        model(x, x)


@pytest.mark.parametrize(
    "options", [{"threads": 0}, {"precision": "int4"}, {"limits": {}}, {"limits": pineon.Limits(memory=-1)}]
)
def test_bad_options(options):
    with pytest.raises(pineon.ArgumentError):
        pineon.load(b"", **options)


def test_shapes_that_arrive_at_run_time():
    net = Network()
    net.inputs["shape"] = np.array([2, 3])
    y = net.Transpose(net.Reshape(net.Neg(net.input(6)), "shape"))
    model, x = net.model(), net.inputs["x1"]
    for shape in ([2, 3], [3, -1], [2, 3]):
        wanted = -x.reshape(shape).T
        out = np.empty(wanted.shape, np.float32)
        model.run({"shape": np.array(shape), "x1": x}, {y: out})
        np.testing.assert_array_equal(out, wanted)
    with pytest.raises(pineon.ShapeError, match="Reshape node"):
        model(np.array([4, 4]), x)


def test_layers_whose_weights_depend_on_the_shape_do_not_share_them():
    net = Network()
    x, weights = net.input(1, 3), net.normal(3, 2)
    net.Mul(net.MatMul(x, weights), net.Cast(net.Size(x), to=np.dtype(np.float32)))
    model = net.model(shapes=[(None, 3)])
    for rows in (1, 2):
        x = net.normal(rows, 3)
        np.testing.assert_allclose(model(x), x @ weights * x.size, atol=1e-4)


def test_an_index_out_of_range_names_its_node_and_does_no_harm():
    net = Network()
    net.inputs["i"] = np.array([1])
    net.Gather(np.arange(3.0, dtype=np.float32), "i")
    model = net.model()
    with pytest.raises(pineon.ArgumentError, match=r"Gather node 't0_0'.*7"):
        model(np.array([7]))
    assert model(np.array([2])) == [2]


def test_profile_and_layers():
    net = Network()
    net.Conv(net.input(1, 8, 8, 3), net.normal(4, 3, 3, 3), layout="NHWC", auto_pad="SAME_UPPER", strides=[2, 2])
    model = net.model()
    (layer,), (timed,) = model.layers(), model.profile(runs=2)
    assert (layer.shape, layer.padding, layer.multiply_adds) == ((1, 4, 4, 4), ((0, 1), (0, 1)), 64 * 27)
    assert timed.seconds > 0 and timed.kernels == layer.kernels != ()
    assert model.memory().weights >= 4 * 27 * 4

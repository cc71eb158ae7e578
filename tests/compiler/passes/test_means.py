import numpy as np
import pytest
from support.networks import ImageNetwork

pytestmark = pytest.mark.host


def doubled(net, x, scale=2, **attributes):
    return net.Resize(x, "", np.float32([1, 1, scale, scale]), **attributes)


@pytest.mark.parametrize("mean", ["GlobalAveragePool", "ReduceMean", "AveragePool"])
def test_a_gate_is_worked_out_before_what_it_scales(mean):
    net = ImageNetwork()
    skip, up = net.image(8, 12, 10), doubled(net, net.image(8), mode="linear")
    arguments = {"ReduceMean": ([[2, 3]], {}), "AveragePool": ([], {"kernel_shape": [12, 10]})}.get(mean, ([], {}))
    gate = net.Sigmoid(net.node(mean, net.Add(skip, up), *arguments[0], **arguments[1]))
    y = net.Transpose(net.Add(net.Mul(skip, gate), up), perm=(0, 2, 3, 1))
    model = net.model(y)
    assert [layer.op for layer in model.layers()][-3:] == ["Mul", "Resize", "Add"]
    assert [layer.shape for layer in model.layers() if layer.op == "Add"] == [(1, 1, 1, 8), (1, 12, 10, 8)]
    np.testing.assert_allclose(*model.run(net.inputs).values(), *net.expected(y).values(), atol=1e-5)


def test_a_widening_convolution_comes_after_its_gate():
    net = ImageNetwork()
    wide = net.conv(net.image(4, batch=2), 4, 16)
    assert net.check_image(net.Mul(wide, net.GlobalAveragePool(wide)))[-3:] == ["Conv", "Conv", "Mul"]


@pytest.mark.parametrize(
    "resize",
    [
        {"mode": "nearest"},
        {"mode": "nearest", "scale": 3, "coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"},
        {"mode": "linear", "scale": 3},
        {"mode": "linear", "scale": 2.1},
        {"mode": "linear", "scale": 0.5},
        {"mode": "linear", "coordinate_transformation_mode": "align_corners"},
        {"mode": "linear", "coordinate_transformation_mode": "asymmetric"},
        {"mode": "nearest", "nearest_mode": "floor"},
        {"mode": "cubic"},
    ],
    ids=str,
)
def test_the_mean_of_any_resize_is_right(resize):
    net = ImageNetwork()
    net.check_image(net.GlobalAveragePool(doubled(net, net.image(4), **resize)))


def test_an_activation_stops_it():
    net = ImageNetwork()
    x = net.Relu(net.Add(net.Relu(net.conv(net.image(4), 4, 16)), net.image(16)))
    assert net.check_image(net.GlobalAveragePool(x))[0] == "Conv"

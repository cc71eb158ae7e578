"""PyTorch's arrays and weights pass unchanged under NCHW, and the spellings in the manual are right."""

import numpy as np
import pineon
import pytest
from support.array_cases import Cases
from support.array_oracles import assert_close

pytestmark = pytest.mark.host


def agree(name, arrays, options, ours=None):
    torch = pytest.importorskip("torch")
    expected = getattr(torch.nn.functional, name)(*(torch.from_numpy(array).double() for array in arrays), **options)
    actual = getattr(pineon, name)(*arrays, layout="NCHW", **options) if ours is None else ours
    assert_close(actual, expected.numpy(), (name, [array.shape for array in arrays], options))


@pytest.mark.parametrize("seed", range(40))
def test_convolutions(seed):
    cases = Cases(seed)
    kernel, groups = cases.pair(1, 2, 3, 4), cases.choice((1, 2, 6))
    x = cases.floats(2, 6, cases.randint(10, 14), cases.randint(10, 14))
    options = {"stride": cases.pair(1, 2, 3), "padding": cases.pair(0, 1, 4), "dilation": cases.pair(1, 2, 3)}
    agree("conv2d", [x, cases.floats(12, 6 // groups, *kernel), cases.floats(12)], {"groups": groups, **options})
    w = cases.floats(12, 1, *kernel)
    agree("conv2d", [x, w], {"groups": 6, **options}, pineon.depthwise_conv2d(x, w, layout="NCHW", **options))
    extra = tuple(cases.randrange(max(pair)) for pair in zip(options["stride"], options["dilation"], strict=True))
    arrays = [x, cases.floats(6, 5, *kernel), cases.floats(5 * groups)]
    agree("conv_transpose2d", arrays, {"groups": groups, "output_padding": extra, **options})


@pytest.mark.parametrize("seed", range(40))
def test_poolings_and_patches(seed):
    cases = Cases(seed)
    kernel, size = cases.pair(1, 2, 3, 5), (cases.randint(9, 14), cases.randint(9, 14))
    x = cases.floats(2, 5, *size)
    options = {"stride": cases.pair(1, 2, 3), "padding": tuple(cases.randint(0, k // 2) for k in kernel)}
    dilated = {"dilation": cases.pair(1, 2), **options}
    rounding = {"ceil_mode": seed % 2 == 0, "layout": "NCHW"}
    theirs = {"kernel_size": kernel, "ceil_mode": seed % 2 == 0}
    agree("max_pool2d", [x], theirs | dilated, pineon.max_pool2d(x, kernel, **rounding, **dilated))
    counted = {"count_include_pad": seed % 4 < 2, **options}
    agree("avg_pool2d", [x], theirs | counted, pineon.avg_pool2d(x, kernel, **rounding, **counted))
    cols = pineon.im2col(x, kernel, layout="NCHW", **dilated)
    agree("unfold", [x], {"kernel_size": kernel, **dilated}, cols.swapaxes(1, 2))
    folded = pineon.fold(cols, size, kernel, layout="NCHW", **dilated)
    agree("fold", [cols.swapaxes(1, 2)], {"output_size": size, "kernel_size": kernel, **dilated}, folded)


def test_pixel_shuffle_is_crd():
    x = np.arange(2 * 18 * 6 * 3, dtype=np.float32).reshape(2, 18, 6, 3)
    agree("pixel_shuffle", [x], {"upscale_factor": 3}, pineon.depth_to_space(x, 3, mode="CRD", layout="NCHW"))
    agree("pixel_unshuffle", [x], {"downscale_factor": 3}, pineon.space_to_depth(x, 3, mode="CRD", layout="NCHW"))

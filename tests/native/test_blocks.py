"""Block and patch moves against definitions written with NumPy's reshapes and slices."""

import itertools

import numpy as np
import pytest
from pineon.native import blocks
from support import guard
from support.moves import SIZES, assert_same, noise, random_shape, types

pytestmark = pytest.mark.parametrize("layout", ["NHWC", "NCHW"])


def laid_out(x, layout):
    return x if layout == "NHWC" else np.ascontiguousarray(np.moveaxis(x, -1, 1))


def test_batch_moves(layout):
    rng = np.random.default_rng(0)
    for case in range(32):
        (n, c), (bh, bw), (mh, mw) = random_shape(rng, 2, 3), random_shape(rng, 2, 3), random_shape(rng, 2, 18)
        padded = noise(rng, (n, mh * bh, mw * bw, c), SIZES[case % 4])
        top, left = (int(rng.integers(min(size, 4))) for size in padded.shape[1:3])
        x = padded[:, top : top + rng.integers(1, 40), left : left + rng.integers(1, 40)].copy()
        padded[:] = 5
        padded[:, top : top + x.shape[1], left : left + x.shape[2]] = x
        y = np.concatenate([padded[:, oy::bh, ox::bw] for oy in range(bh) for ox in range(bw)])
        x, y, options = laid_out(x, layout), laid_out(y, layout), {"before": (top, left), "layout": layout}
        assert_same(guard.run(blocks.space_to_batch(*types(x, y), (bh, bw), value=5, **options), x)[0], y)
        assert_same(guard.run(blocks.batch_to_space(*types(y, x), (bh, bw), **options), y)[0], x)


@pytest.mark.parametrize("mode", ["DCR", "CRD"])
def test_depth_moves(layout, mode):
    rng = np.random.default_rng(1)
    for case in range(24):
        (n, c), (bh, bw), (mh, mw) = random_shape(rng, 2, 3), random_shape(rng, 2, 4), random_shape(rng, 2, 20)
        x = noise(rng, (n, mh * bh, mw * bw, c), SIZES[case % 4])
        phases = [x[:, oy::bh, ox::bw] for oy in range(bh) for ox in range(bw)]
        y = np.stack(phases, 3 if mode == "DCR" else 4).reshape(n, mh, mw, -1)
        x, y = laid_out(x, layout), laid_out(y, layout)
        assert_same(guard.run(blocks.space_to_depth(*types(x, y), (bh, bw), mode=mode, layout=layout), x)[0], y)
        assert_same(guard.run(blocks.depth_to_space(*types(y, x), (bh, bw), mode=mode, layout=layout), y)[0], x)


def test_im2col_and_its_adjoint(layout):
    rng = np.random.default_rng(2)
    for case in range(20):
        kernel, stride, dilation, (n, groups) = (random_shape(rng, 2, 3) for _ in range(4))
        size, positions, before = random_shape(rng, 2, 20), random_shape(rng, 2, 17), rng.integers(4, size=2).tolist()
        x = noise(rng, (n, *size, groups * (case % 6 + 1)), ("f4", "u1", "i2", "f8", "i8")[case % 5])
        # Where each element of the columns comes from, with one more place for the padding.
        places = np.arange(x.size).reshape(x.shape)
        places = np.pad(places, ((0, 0), (before[0], 60), (before[1], 60), (0, 0)), constant_values=x.size)
        taps = [
            places[:, ky * dilation[0] :: stride[0], kx * dilation[1] :: stride[1]][:, : positions[0], : positions[1]]
            for ky, kx in itertools.product(*map(range, kernel))
        ]
        sources = np.stack(taps, 3).reshape(n, positions[0] * positions[1], len(taps), groups, -1)
        sources = sources.transpose((0, 3, 1, 2, 4) if layout == "NHWC" else (0, 3, 1, 4, 2))
        options = {"stride": stride, "dilation": dilation, "before": before, "groups": groups, "layout": layout}

        image, columns = laid_out(x, layout), np.append(x, x.dtype.type(0))[sources]
        assert_same(guard.run(blocks.im2col(*types(image, columns), kernel, positions, **options), image)[0], columns)

        columns, sums = rng.integers(0, 100, sources.shape).astype(x.dtype), np.zeros(x.size + 1, x.dtype)
        np.add.at(sums, sources, columns)
        operator = blocks.fold(*types(columns, image), kernel, positions, **options)
        assert_same(guard.run(operator, columns, threads=2)[0], laid_out(sums[:-1].reshape(x.shape), layout))


@pytest.mark.parametrize("groups", [1, 3])
def test_col2im_keeps_leading_axes(layout, groups):
    x = noise(np.random.default_rng(3), (2, 3, groups, 20, 8), "u2")
    y = np.concatenate(np.moveaxis(x, 2, 0), -1).reshape(2, 3, 4, 5, -1)
    y = y if layout == "NHWC" else np.moveaxis(y, -1, 2)
    assert_same(guard.run(blocks.col2im(*types(x, y), groups=groups, layout=layout), x)[0], y)

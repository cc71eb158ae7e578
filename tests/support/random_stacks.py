"""Random stacks of native layers, on inputs that are large enough for the scheduler to cut.

`python -m support.random_stacks FIRST END` checks those seeds, and counts the cuts that they reached.
"""

import collections
import contextlib
import dataclasses
import math
import sys
from typing import NamedTuple

import numpy as np
from pineon import _native
from pineon.native import movement, pooling, quantized, reduction
from pineon.native.base import Plan, TensorType
from pineon.native.elementwise import elementwise
from pineon.native.layers import Requantization, conv2d
from pineon.shapes.windows import Window

from support import kernel_sets
from support.chains import fuse_chain, fuse_chains
from support.native_layers import random_layer
from support.quantized import integers
from support.resizing import resize_operator
from support.steps import Operand, Step

INPUT, OUTPUT = 0, 1
CORES = tuple(_native.cores())
# The least and the most rows. The columns are what is then left of the elements.
FORMS = {"long": (1, 1), "flat": (2, 4), "wide": (5, 16), "square": (17, 60), "tall": (100, 400)}
MOST_ELEMENTS = 150_000
GRID = quantized.Grid(1.0, 0)


class Tensor(NamedTuple):
    type: TensorType
    place: Operand


def dtypes():
    has_half = _native.detected_cpu()[0] == "neon-v8.2"
    return [np.dtype(name) for name in ("float32", "float32", "int8", "uint8", *["float16"] * 2 * has_half)]


class Stack:
    """Each move adds steps that read an image, and gives their result."""

    def __init__(self, random, dtype):
        self.random, self.dtype, self.is_float = random, dtype, dtype.kind == "f"
        self.steps, self.sizes, self.made = [], {}, []
        self.form = self.pick([*FORMS])
        batch, rows, channels = self.pick([1, 1, 1, 2]), self.number(*FORMS[self.form]), self.some_channels()
        columns = max(3, self.number(MOST_ELEMENTS // 10, MOST_ELEMENTS // 2) // (batch * rows * channels))
        x = self.enter((batch, rows, columns, channels))
        moves = [self.pointwise, self.depthwise, self.pool] * 3 + [self.dense, self.dense, self.transposed]
        moves += [self.function, self.add, self.branches, self.some_of, self.resized, self.shuffle, self.softmax]
        if random.random() < 0.2:  # many channels that stay apart, which may go by slabs
            x = self.layer(x, "pointwise", outputs=max(40, min(320, 2 * MOST_ELEMENTS * channels // x.type.size)))
            moves = [self.depthwise, self.pool]
        while len(self.steps) < 2 or (len(self.steps) < 8 and random.random() < 0.7):
            self.made.append(x)
            x = self.pick(moves)(x)
        self.leave(x)

    def pick(self, options):
        return options[self.random.integers(len(options))]

    def number(self, low, high):
        return int(self.random.integers(low, high + 1))

    def some_channels(self):
        return self.pick([3, 4, 8, 8, 16, 16, 20, 40, 64, 160])

    def buffer(self, type):
        number = 2 + len(self.sizes)
        self.sizes[number] = type.nbytes
        return number

    def step(self, operator, *inputs, into=None):
        type = TensorType(operator.outputs[0][0], self.dtype)
        place = into or Operand(self.buffer(type))
        self.steps.append(Step(operator, tuple(x.place for x in inputs), (place,)))
        return Tensor(type, place)

    def enter(self, shape):
        as_planes = self.random.random() < 0.2
        shape = (shape[0], shape[3], *shape[1:3]) if as_planes else shape
        self.x = self.random.standard_normal(shape) if self.is_float else integers(self.random, shape, self.dtype)
        self.x = self.x.astype(self.dtype)
        x = Tensor(TensorType.of(self.x), Operand(INPUT))
        return self.step(movement.transpose(x.type, (0, 2, 3, 1)), x) if as_planes else x

    def leave(self, x):
        if self.random.random() < 0.15:
            x = self.step(movement.transpose(x.type, (0, 3, 1, 2)), x)
        elif x.place.pixel_stride or self.steps[-1].outputs != (x.place,):
            x = self.step(movement.slice_channels(x.type, x.type), x)
        self.steps[-1], self.result = self.steps[-1]._replace(outputs=(Operand(OUTPUT),)), x.type

    def layer(self, x, kind, *, keeps_size=False, into=None, algorithm=None, outputs=None, **options):
        """Its window may leave the last rows and columns unread."""
        batch, *size, channels = x.type.shape
        outputs = outputs or min(self.some_channels(), max(4, MOST_ELEMENTS * channels // x.type.size))
        function = self.pick(["none", "relu", "prelu", "hard_swish"])
        layer = random_layer(
            self.random, kind, size=size, channels=channels, outputs=outputs, batch=batch, function=function, **options
        )
        spare = (0, 0) if kind == "pointwise" else (self.number(0, 2), self.number(0, 2))
        rows, columns = size if keeps_size else np.maximum(np.subtract(layer.output_shape[1:3], spare), 1).tolist()
        y = TensorType((batch, rows, columns, layer.output_shape[3]), self.dtype)
        added = [each for each in self.made if each.type == y and self.is_float and self.random.random() < 0.5][:1]
        finish = layer.finish._replace(residual="before") if added else layer.finish
        layer = dataclasses.replace(layer, finish=finish) if self.is_float else self.in_bytes(layer)
        window = {name: getattr(layer, name) for name in ("stride", "dilation", "before", "groups", "transposed")}
        operator = conv2d(x.type, y, layer.weights, layer.bias, finish=layer.finish, algorithm=algorithm, **window)
        return self.step(operator, x, *added, into=into)

    def in_bytes(self, layer):
        limits, outputs = np.iinfo(self.dtype), len(layer.weights)
        zero, multipliers = limits.min + 128, np.full(outputs, 1 / 74 / math.sqrt(layer.weights[0].size), np.float32)
        finish = Requantization(multipliers, zero, np.zeros(outputs, np.int32), zero, limits.min, limits.max)
        weights = np.maximum(integers(self.random, layer.weights.shape, np.int8), np.int8(-127))
        return dataclasses.replace(layer, weights=weights, bias=None, finish=finish)

    def pointwise(self, x):
        return self.layer(x, "pointwise")

    def depthwise(self, x):
        return self.layer(x, "depthwise", kernel=self.pick([(3, 3), (5, 5), None]), stride=self.pick([(1, 1), None]))

    def dense(self, x):
        if x.type.shape[1] == 1:
            return self.layer(x, "dense", kernel=(1, self.number(3, 7)), stride=(1, self.pick([1, 1, 2])), outputs=16)
        algorithm = self.pick([None, "direct", "1x2", "2x2", "2x4", "4x4"])
        window = self.pick([{"kernel": (3, 3), "stride": (1, 1)}, {"kernel": (3, 3)}, {}])
        return self.layer(x, "dense", algorithm=algorithm, outputs=self.pick([4, 8]), **window)

    def transposed(self, x):
        if x.type.size > MOST_ELEMENTS // 4:
            return self.pool(x)
        stride = (1 if x.type.shape[1] == 1 else 2, 2)
        return self.layer(x, self.pick(["transposed", "depthwise_transposed"]), stride=stride, outputs=4)

    def pool(self, x):
        """Now and then a window lies wholly in the padding."""
        axes = []
        for size in x.type.shape[1:3]:
            kernel, stride = self.number(1, 3), self.pick([1, 2, 2, 3])
            kernel = size if size <= 4 else kernel
            before, after = (self.pick([0, 0, 0, 1, 1, kernel + 9]) if size > 4 else 0 for _ in range(2))
            axes.append((kernel, stride, 1, before, after, max(0, before + size + after - kernel) // stride + 1))
        window = Window(*zip(*axes, strict=True))
        y = TensorType((x.type.shape[0], *window.output, x.type.shape[3]), self.dtype)
        is_inside = max(window.before + window.after) == 0  # elsewhere a maximum may be minus infinity
        if (is_inside or not self.is_float) and self.random.random() < 0.7:
            return self.step(pooling.max_pool(x.type, y, window), x)
        if self.is_float:
            return self.step(pooling.average_pool(x.type, y, window), x)
        return self.step(quantized.average(x.type, y, window, (GRID, GRID), (0, 127), count_padding=False), x)

    def function(self, x):
        if self.is_float:
            return self.step(elementwise("tanh", [x.type], x.type), x) if self.is_strided(x) else self.pointwise(x)
        return self.step(quantized.lookup(x.type, integers(self.random, 256, self.dtype)), x)

    def add(self, x):
        other = self.layer(x, "depthwise", keeps_size=True, stride=(1, 1))
        if self.is_float and not self.is_strided(x):
            return other
        if self.is_float:
            return self.step(elementwise("add", [x.type] * 2, x.type), x, other)
        limits = np.iinfo(self.dtype)
        grids = GRID, GRID, quantized.Grid(2.0, 0)
        return self.step(quantized.binary("add", *[x.type] * 3, grids, (limits.min, limits.max)), x, other)

    @staticmethod
    def is_strided(x):
        """Whether a float function of it takes a view of some channels."""
        return not x.place.pixel_stride or min(x.type.shape[1:3]) >= 4

    def branches(self, x):
        """Two layers write the halves of one tensor."""
        half = self.pick([4, 8])
        y = TensorType((*x.type.shape[:3], 2 * half), self.dtype)
        buffer, size = self.buffer(y), half * self.dtype.itemsize
        for n, kind in enumerate(("pointwise", "dense")):
            into = Operand(buffer, n * size, 2 * size)
            self.layer(x, kind, keeps_size=True, into=into, outputs=half, stride=(1, 1), kernel=(3, 1 + 2 * n))
        return Tensor(y, Operand(buffer))

    def some_of(self, x):
        *outer, channels = x.type.shape
        first, size = self.number(0, channels - 1), self.dtype.itemsize
        place = Operand(x.place.buffer, x.place.offset + first * size, x.place.pixel_stride or channels * size)
        return self.pointwise(Tensor(TensorType((*outer, self.number(1, channels - first)), self.dtype), place))

    def resized(self, x):
        if x.place.pixel_stride:
            return self.pointwise(x)
        most = 2 if x.type.size < MOST_ELEMENTS // 4 else 1
        mode = self.pick(["bilinear", "nearest"])
        sizes = [self.number(-(-size // 3), most * size) for size in x.type.shape[1:3]]
        return self.step(resize_operator(x.type, sizes, mode), x)

    def shuffle(self, x):
        return self.step(movement.gather_channels([x.type], self.random.permutation(x.type.shape[3])), x)

    def softmax(self, x):
        if not self.is_float:
            return self.step(quantized.softmax(x.type, 0.02, quantized.Grid(1 / 256, 0)), x)
        return self.step(reduction.softmax(x.type, 3), x) if not x.place.pixel_stride else self.pointwise(x)

    def run(self, steps, threads, filler):
        """Each buffer is an array of its own, so that a sanitizer sees its edges."""
        y = np.full(self.result.nbytes, filler, np.uint8)
        buffers = [np.full(size, filler, np.uint8) for size in self.sizes.values()]
        Plan(steps, 2 + len(buffers), [], [], 0, threads).run(self.x, y, *buffers)
        return y.tobytes()


def _names(cut, rows):
    strips, slabs, bands = cut
    reached = {"strips": strips > 1, "slabs": slabs > 1, "bands": bands > 1, "one whole row": rows == strips == 1}
    return [name for name, holds in reached.items() if holds]


def check_stack(seed):
    """Requires the bits of the unchained steps from the scheduler's chains, and from one that is cut at random.

    Gives the names of what the stack was, and of the cuts that the scheduler chose.
    """
    random = np.random.default_rng(seed)
    core, threads = CORES[seed % 4], (1, 2, 1, 3, 4)[seed // 4 % 5]
    with kernel_sets.assume(kernel_sets.KernelSet(_native.detected_cpu()[0], core)):
        stack = Stack(random, dtypes()[random.integers(len(dtypes()))])
        expected = stack.run(stack.steps, 1, 0x55)
        reached = [stack.form, stack.dtype.name]
        schedule = fuse_chains(stack.steps, {INPUT, OUTPUT}, threads)
        for step, covered in schedule:
            if len(covered) > 1:
                reached += _names(_native.cut_of(step.operator), stack.steps[covered[-1]].operator.rows)
        if len(schedule) < len(stack.steps):
            assert stack.run([step for step, _ in schedule], threads, 0x33) == expected, f"seed {seed}, scheduled"
        band, slabs, strips = stack.number(1, 9), random.random() < 0.5, stack.pick([1, 2, 3, 7, 30])
        for cut in ({"slabs": slabs, "strips": strips}, {"strips": strips}, {}):
            chain = None
            with contextlib.suppress(ValueError):  # these steps cannot be cut so
                chain = fuse_chain(stack.steps, band, **cut)
            if chain:
                assert stack.run([chain], threads, 0x33) == expected, f"seed {seed}, bands of {band}, {cut}"
                return [*reached, "cut at random"]
    return reached


def check_stacks(seeds):
    return collections.Counter(name for seed in seeds for name in check_stack(seed))


if __name__ == "__main__":
    print(dict(sorted(check_stacks(range(*map(int, sys.argv[1:]))).items())))

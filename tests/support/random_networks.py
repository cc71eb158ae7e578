"""Random networks, rich in the patterns that passes rewrite."""

import math

import numpy as np

from support.networks import Network


class RandomNetwork(Network):
    def pick(self, options):
        return options[self.random.integers(len(options))]

    def like(self, shape, free_axis=None):
        def others(s):
            return [n for axis, n in enumerate(s) if axis != free_axis], len(s)

        return self.pick([name for name, s in self.shapes.items() if others(s) == others(shape)])

    def grow(self, x, shape):
        moves = [
            self.function,
            self.scale,
            self.combine,
            self.join,
            self.cut,
            self.transpose,
            self.regroup,
            self.reduce,
        ]
        moves += [self.layer] * 4 + [self.shuffle, self.pad, self.pool, self.join, self.cut] if len(shape) == 4 else []
        return self.pick(moves)(x, shape, int(self.random.integers(len(shape))))

    def function(self, x, shape, axis):
        forms = [self.Relu, self.Sigmoid, self.HardSwish, self.HardSigmoid, self.LeakyRelu, self.Identity]
        forms += [lambda x: self.Clip(x, -0.5, 0.7), lambda x: self.Softmax(x, axis=axis)]
        return self.pick([*forms, lambda x: self.Mul(x, self.Sigmoid(x))])(x), shape

    def scale(self, x, shape, axis):
        operand = self.normal(*self.pick([(), (shape[axis], *[1] * (len(shape) - axis - 1))]))
        return self.node(self.pick(["Add", "Sub", "Mul"]), *[x, operand][:: self.pick([1, -1])]), shape

    def combine(self, x, shape, axis):
        return self.node(self.pick(["Add", "Add", "Sub", "Max"]), x, self.like(shape)), shape

    def join(self, x, shape, axis):
        axis = self.pick([axis, min(1, len(shape) - 1)])
        parts = [self.like(shape, axis) for _ in range(self.pick([1, 2]))]
        parts.insert(self.pick([0, 1]), x)
        size = sum(self.shapes[part][axis] for part in parts)
        return self.Concat(*parts, axis=axis), (*shape[:axis], size, *shape[axis + 1 :])

    def cut(self, x, shape, axis):
        axis = self.pick([axis, min(1, len(shape) - 1)])
        start, stop = sorted(self.random.choice(shape[axis] + 1, 2, replace=False).tolist())
        return self.Slice(x, [start], [stop], [axis]), (*shape[:axis], stop - start, *shape[axis + 1 :])

    def transpose(self, x, shape, axis):
        order = self.random.permutation(len(shape)).tolist()
        return self.Transpose(x, perm=order), tuple(shape[n] for n in order)

    def regroup(self, x, shape, axis):
        if len(shape) > 2 and axis:
            new = (*shape[: axis - 1], shape[axis - 1] * shape[axis], *shape[axis + 1 :])
        else:
            first = self.pick([n for n in range(1, shape[axis] + 1) if shape[axis] % n == 0])
            new = (*shape[:axis], first, shape[axis] // first, *shape[axis + 1 :])
        return self.Reshape(x, list(new)), new

    def reduce(self, x, shape, axis):
        keep = self.pick([0, 1]) if len(shape) > 2 else 1
        new = (*shape[:axis], *[1] * keep, *shape[axis + 1 :])
        if not keep and self.pick([0, 1]):
            return self.Gather(x, np.array(-1), axis=axis), new
        return self.ReduceMean(x, [axis], keepdims=keep), new

    def layer(self, x, shape, axis):
        channels, kernel = shape[1], self.pick([1, 3])
        outputs, group = self.pick([(channels, 1), (channels, channels), (4, 1)])
        y = self.conv(x, channels, outputs, kernel, group, pads=[kernel // 2] * 4)
        return self.batch_norm(y, outputs) if axis == 0 else y, (shape[0], outputs, *shape[2:])

    def shuffle(self, x, shape, axis):
        groups = self.pick([n for n in range(1, 5) if shape[1] % n == 0])
        y = self.Transpose(self.Reshape(x, [shape[0], groups, -1, *shape[2:]]), perm=[0, 2, 1, 3, 4])
        return self.Reshape(y, list(shape)), shape

    def pad(self, x, shape, axis):
        return self.Pad(x, [1, 0], "", [axis]), (*shape[:axis], shape[axis] + 1, *shape[axis + 1 :])

    def pool(self, x, shape, axis):
        return self.MaxPool(x, kernel_shape=[3, 3], pads=[1] * 4), shape


def random_network(seed, steps=25):
    """The network, and the names of some outputs."""
    net = RandomNetwork(seed)
    shape = (net.pick([1, 1, 2]), net.pick([1, 4, 6]), net.pick([1, 3, 4]), net.pick([1, 4, 5]))
    net.shapes[net.input(*shape)] = shape
    for _ in range(steps):
        x = net.pick(list(net.shapes)[-3:])
        y, shape = net.grow(x, net.shapes[x])
        if math.prod(shape) < 5000 and len(shape) < 7:
            net.shapes[y] = shape
    made = list(net.shapes)[1:]
    return net, list(dict.fromkeys([*made[-2:], net.pick(made)]))

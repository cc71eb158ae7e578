"""TFLite's variables, as tensors that are never overwritten: each assignment names a new one."""

from __future__ import annotations

import numpy as np

from pineon.formats.tflite.tensors import FileTensor
from pineon.formats.writer import Writer
from pineon.graph.nodes import Variable


class Variables:
    """`current` has the tensor that holds each one's value at this point of the graph, by key."""

    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._before: dict[str, str] = {}
        self.initial: dict[str, str] = {}
        self.current: dict[str, str] = {}
        self.handles: dict[str, str] = {}  # the key that each handle stands for

    def value(self, key: str) -> str:
        if key not in self._before:
            self._before[key] = self._writer.fresh(key)
        return self.current.get(key, self._before[key])

    def start_at_zero(self, key: str, like: FileTensor) -> None:
        """Unless CALL_ONCE has given it a value."""
        if key not in self.initial:
            w = self._writer
            w.allocate(w.count_elements(like.name, like.shape) * like.dtype.itemsize)
            zero = like.parameters()[1].flat[0] if like.quantized else 0
            self.initial[key] = w.constant(w.widen(np.full(like.shape, zero, like.dtype)))

    def finish(self) -> None:
        w = self._writer
        for key in dict.fromkeys([*self._before, *self.current]):
            after = w.apply("Identity", self.value(key))
            w.graph.variables.append(Variable(key, self._before[key], after, self.initial[key]))

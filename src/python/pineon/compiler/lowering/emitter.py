"""The builder that records steps."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence

from pineon.definitions.builder import Builder, Tensor
from pineon.definitions.sizes import are_whole
from pineon.graph.budget import Budget
from pineon.native.base import Operator
from pineon.native.elementwise import cast
from pineon.native.generators import integers
from pineon.native.storage import Recording, Storage, Walk
from pineon.native.types import FLOAT64, INT64, TensorType
from pineon.shapes.reals import as_bits
from pineon.store.store import Store


class Emitter(Builder):
    def __init__(self, budget: Budget, store: Store, recording: Recording) -> None:
        super().__init__(budget, store)
        self._recording = recording
        self._loops = itertools.count(1)

    def storage(self, x: Tensor) -> Storage:
        if x.storage is None:
            self._budget.hold(x.type.nbytes if x.known else 0)
            x.storage = Storage(x.type.nbytes, self.store.constant(self.weight(x)) if x.known else None)
            if x.sizes is not None:
                self._write_sizes(x, x.sizes.ravel().tolist())
        storage: Storage = x.storage
        return storage

    def packed_rows(self, table: Tensor) -> Operator | None:
        return self.store.packed_rows(self.weight(table)) if table.known else None

    def _write_sizes(self, x: Tensor, numbers: list[int]) -> None:
        """The tape has them as int64, or as the bits of doubles."""
        words, is_whole = TensorType(x.shape, INT64), are_whole(numbers)
        type = words if is_whole else TensorType(x.shape, FLOAT64)
        wide = x if x.dtype == type.dtype else Tensor(type)
        self._recording.step(integers(words, numbers if is_whole else [*map(as_bits, numbers)]), [], [self._use(wide)])
        if wide is not x:
            self._recording.step(cast(type, x.type), [self._use(wide)], [self._use(x)])

    def _on_operator(self, make: Callable[[], Operator], inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> None:
        operator = make()
        self._budget.hold(operator.weight_bytes)
        self._recording.step(operator, [*map(self._use, inputs)], [*map(self._use, outputs)])

    def _on_slice(self, x: Tensor, axis: int, start: int, y: Tensor) -> None:
        offset = start * math.prod(x.shape[axis + 1 :]) * x.dtype.itemsize
        self._recording.slice(self._use(x, axis), offset, self._use(y, axis))

    def _on_concat(self, parts: Sequence[Tensor], axis: int, y: Tensor) -> None:
        self._recording.concat([self._use(part, axis) for part in parts], self._use(y, axis))

    def _on_loop(
        self, advance: Callable[..., Tensor], state: Tensor, sequences: Sequence[Tensor], reverse: bool, states: Tensor
    ) -> None:
        recording, turns = self._recording, states.shape[0]

        def walk(sequence: Tensor, entry: Tensor) -> Walk:
            size = entry.type.nbytes
            return Walk(self.storage(sequence), *(((turns - 1) * size, -size) if reverse else (0, size)))

        held, entries = Tensor(state.type), [Tensor(TensorType(x.shape[1:], x.dtype)) for x in sequences]
        recording.copy(state.type, Walk(self.storage(state)), Walk(self.storage(held)))
        walks = [*map(walk, sequences, entries)]
        outside = recording.place
        recording.place = outside._replace(loop=next(self._loops), turns=turns)
        for source, entry in zip(walks, entries, strict=True):
            recording.copy(entry.type, source, Walk(self.storage(entry)))
        new = Walk(self.storage(advance(held, *entries)))
        recording.copy(state.type, new, walk(states, held))
        recording.copy(state.type, new, Walk(self.storage(held)))
        recording.place = outside

    def _use(self, x: Tensor, axis: int = -1) -> tuple[Storage, TensorType]:
        """A tensor's bytes, seen with `axis` and all that follow it as the channels."""
        if axis in (-1, x.rank - 1):
            return self.storage(x), x.type
        return self.storage(x), TensorType((math.prod(x.shape[:axis]), 1, math.prod(x.shape[axis:])), x.dtype)

"""Decides which tensors live inside others, so that slices and concatenations cost nothing where they can."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pineon.native.base import Array, Operand, Operator, Step, TensorType
from pineon.native.movement import slice_channels


class Storage:
    """The bytes of a tensor and of its reshapes."""

    __slots__ = ("array", "buffer", "contiguous", "offset", "parent", "pixel_sizes", "size", "stride")

    def __init__(self, size: int, array: Array | None = None) -> None:
        self.size = size
        self.array = array  # of a constant
        self.buffer: int | None = None
        self.parent: Storage | None = None
        self.offset = 0  # within the parent
        self.stride = 0  # the parent's pixel size, or 0 if these bytes lie together in it
        self.contiguous = False  # some operator cannot take a pixel stride
        self.pixel_sizes: set[int] = set()  # all the ways in which it is cut into pixels

    @property
    def placed(self) -> bool:
        return self.parent is not None or self.buffer is not None or self.array is not None


Use = tuple[Storage, TensorType]


class _Emitted(NamedTuple):
    operator: Operator
    inputs: Sequence[Use]
    outputs: Sequence[Use]


class _Sliced(NamedTuple):
    whole: Use
    offset: int
    part: Use


class _Joined(NamedTuple):
    parts: Sequence[Use]
    whole: Use


def _pixel_size(type: TensorType) -> int:
    return (type.shape[-1] if type.shape else 1) * type.dtype.itemsize


class Recording:
    """The operators, slices and concatenations of one plan, in order. Each is tagged with the current `label`."""

    def __init__(self) -> None:
        self.label = 0
        self.buffers: list[Storage] = []  # the arguments first
        self._records: list[tuple[int, _Emitted | _Sliced | _Joined]] = []

    def step(self, operator: Operator, inputs: Sequence[Use], outputs: Sequence[Use]) -> None:
        self._record(_Emitted(operator, inputs, outputs), (*inputs, *outputs), contiguous=not operator.strided)

    def slice(self, whole: Use, offset: int, part: Use) -> None:
        self._record(_Sliced(whole, offset, part), (whole, part))

    def concat(self, parts: Sequence[Use], whole: Use) -> None:
        self._record(_Joined(parts, whole), (*parts, whole))

    def argument(self, storage: Storage, type: TensorType) -> None:
        """Makes a tensor the plan's next argument. An output that already has a place is copied."""
        if storage.placed:
            source, storage = storage, Storage(storage.size)
            flat = type if type.shape else TensorType((1,), type.dtype)
            self.step(slice_channels(flat, flat), [(source, flat)], [(storage, flat)])
        self._number(storage)

    def steps(self) -> list[tuple[int, Step]]:
        """Each step with its label. Constants and temporaries are numbered in `buffers` as they turn up."""
        copies = [list(self._nest(record)) for _, record in self._records]
        steps = []
        for (label, record), moves in zip(self._records, copies, strict=True):
            if isinstance(record, _Emitted):
                inputs, outputs = (tuple(map(self._operand, uses)) for uses in (record.inputs, record.outputs))
                steps.append((label, Step(record.operator, inputs, outputs)))
            for part, offset in moves:
                assert not isinstance(record, _Emitted)
                own, inside = (self._operand(part),), (self._window(record.whole, offset, part[1]),)
                source, target = (inside, own) if isinstance(record, _Sliced) else (own, inside)
                steps.append((label, Step(slice_channels(part[1], part[1]), source, target)))
        return steps

    def _record(self, record: _Emitted | _Sliced | _Joined, uses: Sequence[Use], contiguous: bool = False) -> None:
        self._records.append((self.label, record))
        for storage, type in uses:
            storage.pixel_sizes.add(_pixel_size(type))
            storage.contiguous |= contiguous

    def _number(self, storage: Storage) -> int:
        if storage.buffer is None:
            storage.buffer = len(self.buffers)
            self.buffers.append(storage)
        return storage.buffer

    def _nest(self, record: _Emitted | _Sliced | _Joined) -> Iterator[tuple[Use, int]]:
        """Puts parts inside their whole, and yields those that must be copied instead, with their offsets."""
        if isinstance(record, _Sliced) and not _put_inside(record.part[0], record.whole, record.offset, record.part[1]):
            yield record.part, record.offset
        elif isinstance(record, _Joined):
            offset = 0
            for part in record.parts:
                if not _put_inside(part[0], record.whole, offset, part[1]):
                    yield part, offset
                offset += _pixel_size(part[1])

    def _operand(self, use: Use) -> Operand:
        storage = use[0]
        root, offset, stride = _locate(storage)
        return Operand(self._number(root), offset, stride)

    def _window(self, whole: Use, offset: int, part: TensorType) -> Operand:
        buffer, start, stride = self._operand(whole)
        one_pixel = part.nbytes == _pixel_size(part)
        return Operand(buffer, start + offset, 0 if one_pixel else stride or _pixel_size(whole[1]))


def _put_inside(part: Storage, whole: Use, offset: int, type: TensorType) -> bool:
    pixel = _pixel_size(type)
    one_pixel = part.size == pixel
    if part.placed or not (one_pixel or (not part.contiguous and part.pixel_sizes == {pixel})):
        return False
    part.parent, part.offset, part.stride = whole[0], offset, 0 if one_pixel else _pixel_size(whole[1])
    return True


def _locate(storage: Storage) -> tuple[Storage, int, int]:
    """The outermost storage, the offset in it and the pixel stride. Paths are shortened, to keep this linear."""
    path = []
    while storage.parent is not None:
        path.append(storage)
        storage = storage.parent
    offset = stride = 0
    for inner in reversed(path):
        offset += inner.offset
        stride = inner.stride and (stride or inner.stride)
        inner.parent, inner.offset, inner.stride = storage, offset, stride
    return storage, offset, stride

"""Decides which tensors live inside others, so that slices and concatenations cost nothing where they can."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from pineon._native import Entry
from pineon.native.base import Array, Operator, TensorType
from pineon.native.movement import slice_channels
from pineon.records import NamedTuple
from pineon.shapes.dims import always_equal


class Storage:
    """The bytes of a tensor and of its reshapes."""

    __slots__ = ("array", "contiguous", "is_argument", "offset", "parent", "pixel_sizes", "size", "stride")

    def __init__(self, size: int, array: Array | Entry | None = None) -> None:
        self.size = size
        self.array = array  # of a constant
        self.is_argument = False
        self.parent: Storage | None = None
        self.offset = 0  # within the parent
        self.stride = 0  # the parent's pixel size, or 0 if these bytes lie together in it
        self.contiguous = False  # some operator cannot take a pixel stride
        self.pixel_sizes: list[int] = []  # all the ways in which it is cut into pixels

    @property
    def placed(self) -> bool:
        return self.parent is not None or self.is_argument or self.array is not None


Use = tuple[Storage, TensorType]


class Operand(NamedTuple):
    """Where a step finds a tensor, in bytes. A pixel stride of 0 means dense."""

    buffer: Storage
    offset: int
    pixel_stride: int
    turn_stride: int = 0


class Place(NamedTuple):
    """The node that a step is for, and the loop that it is in."""

    node: int
    loop: int = 0
    turns: int = 1


class Step(NamedTuple):
    place: Place
    operator: Operator
    inputs: Sequence[Operand]
    outputs: Sequence[Operand]


class Walk(NamedTuple):
    """A part of some bytes that moves with each turn of a loop."""

    storage: Storage
    offset: int = 0
    turn_stride: int = 0


class _Copied(NamedTuple):
    type: TensorType
    source: Walk
    target: Walk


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


_Record = _Emitted | _Sliced | _Joined | _Copied


def _pixel_size(type: TensorType) -> int:
    return (type.shape[-1] if type.shape else 1) * type.dtype.itemsize


class Recording:
    """The operators, slices and concatenations of one program, in order. Each is tagged with the current `place`."""

    def __init__(self) -> None:
        self.place = Place(0)
        self.arguments: list[Storage] = []
        self._records: list[tuple[Place, _Record]] = []

    def step(self, operator: Operator, inputs: Sequence[Use], outputs: Sequence[Use]) -> None:
        self._record(_Emitted(operator, inputs, outputs), (*inputs, *outputs), contiguous=not operator.strided)

    def slice(self, whole: Use, offset: int, part: Use) -> None:
        self._record(_Sliced(whole, offset, part), (whole, part))

    def concat(self, parts: Sequence[Use], whole: Use) -> None:
        self._record(_Joined(parts, whole), (*parts, whole))

    def copy(self, type: TensorType, source: Walk, target: Walk) -> None:
        flat = TensorType((type.size,), type.dtype)
        self._record(_Copied(flat, source, target), [(source.storage, flat), (target.storage, flat)], contiguous=True)

    def argument(self, storage: Storage, type: TensorType) -> None:
        """Makes a tensor the program's next argument. An output that already has a place is copied."""
        if storage.placed:
            source, storage = storage, Storage(storage.size)
            flat = type if type.shape else TensorType((1,), type.dtype)
            self.step(slice_channels(flat, flat), [(source, flat)], [(storage, flat)])
        storage.is_argument = True
        self.arguments.append(storage)

    def steps(self) -> list[Step]:
        copies = [list(self._nest(record)) for _, record in self._records]
        steps = []
        for (place, record), moves in zip(self._records, copies, strict=True):
            if isinstance(record, _Emitted):
                inputs, outputs = (
                    [_operand(storage) for storage, _ in uses] for uses in (record.inputs, record.outputs)
                )
                steps.append(Step(place, record.operator, inputs, outputs))
            elif isinstance(record, _Copied):
                source, target = ([_operand(*walk)] for walk in (record.source, record.target))
                steps.append(Step(place, slice_channels(record.type, record.type), source, target))
            else:
                for part, offset in moves:
                    own, inside = [_operand(part[0])], [_window(record.whole, offset, part[1])]
                    source, target = (inside, own) if isinstance(record, _Sliced) else (own, inside)
                    steps.append(Step(place, slice_channels(part[1], part[1]), source, target))
        return steps

    def _record(self, record: _Record, uses: Sequence[Use], contiguous: bool = False) -> None:
        self._records.append((self.place, record))
        for storage, type in uses:
            storage.pixel_sizes.append(_pixel_size(type))
            storage.contiguous |= contiguous

    def _nest(self, record: _Record) -> Iterator[tuple[Use, int]]:
        """Puts parts inside their whole, and yields those that must be copied instead, with their offsets."""
        if isinstance(record, _Sliced) and not _put_inside(record.part[0], record.whole, record.offset, record.part[1]):
            yield record.part, record.offset
        elif isinstance(record, _Joined):
            offset = 0
            for part in record.parts:
                if not _put_inside(part[0], record.whole, offset, part[1]):
                    yield part, offset
                offset += _pixel_size(part[1])


def _operand(storage: Storage, further: int = 0, turn_stride: int = 0) -> Operand:
    root, offset, stride = _locate(storage)
    return Operand(root, offset + further, stride, turn_stride)


def _window(whole: Use, offset: int, part: TensorType) -> Operand:
    root, start, stride, _ = _operand(whole[0], offset)
    one_pixel = always_equal([part.nbytes], [_pixel_size(part)])
    return Operand(root, start, 0 if one_pixel else stride or _pixel_size(whole[1]))


def _put_inside(part: Storage, whole: Use, offset: int, type: TensorType) -> bool:
    pixel = _pixel_size(type)
    one_pixel = always_equal([part.size], [pixel])
    if part.placed or not (
        one_pixel or (not part.contiguous and all(always_equal([size], [pixel]) for size in part.pixel_sizes))
    ):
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

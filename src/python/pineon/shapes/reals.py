"""`Real`: a float that a model works out from its free sizes, as in `ceil(width / 8)`.

It goes on the tape as a `Dim` does.
Its arithmetic is a double's. `single` rounds to float32, which after each operation gives what float32 itself would.
"""

from __future__ import annotations

import math
import struct
from typing import Any

from pineon.shapes.dims import CONSTANT, Dim, Tape, settled

TO_REAL, TRUNCATE, LESS, ADD, MULTIPLY, DIVIDE, TO_SINGLE, FLOOR, ROUND, SQUARE_ROOT = range(7, 17)


def _bits(value: float) -> int:
    bits: int = struct.unpack("q", struct.pack("d", value))[0]
    return bits


class Real:
    """A result that is not finite raises `ArithmeticError`. Comparing one records a guard, and `float` pins it."""

    __slots__ = ("is_pinned", "slot", "tape", "value")
    __array_ufunc__ = None

    def __init__(self, tape: Tape, code: int, a: int, b: int, value: float) -> None:
        if not math.isfinite(value):
            raise OverflowError("a size is not finite")
        self.tape, self.slot, self.value = tape, tape.instruction(code, a, b), value
        self.is_pinned = False

    def __add__(self, other: Any) -> Any:
        return _operation(ADD, self, real(other), float.__add__)

    def __mul__(self, other: Any) -> Any:
        return _operation(MULTIPLY, self, real(other), float.__mul__)

    def __truediv__(self, other: Any) -> Any:
        return _operation(DIVIDE, self, real(other), float.__truediv__)

    def __rtruediv__(self, other: Any) -> Any:
        return _operation(DIVIDE, real(other), self, float.__truediv__)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Any:
        return self * -1.0

    def __sub__(self, other: Any) -> Any:
        return self + -real(other)

    def __rsub__(self, other: Any) -> Any:
        return -self + other

    def __abs__(self) -> Any:
        return -self if self < 0 else self

    def __lt__(self, other: Any) -> bool:
        return _is_less(self, real(other))

    def __gt__(self, other: Any) -> bool:
        return _is_less(real(other), self)

    def __le__(self, other: Any) -> bool:
        return not self > other

    def __ge__(self, other: Any) -> bool:
        return not self < other

    def __eq__(self, other: Any) -> bool:
        return other is not None and self <= other <= self

    def __hash__(self) -> int:
        return hash(float(self))

    def __bool__(self) -> bool:
        return self != 0

    def __floor__(self) -> Any:
        return self._unary(FLOOR, math.floor(self.value)).__trunc__()

    def __ceil__(self) -> Any:
        return -math.floor(-self)

    def __round__(self) -> Any:
        return self._unary(ROUND, round(self.value)).__trunc__()

    def __trunc__(self) -> Any:
        if abs(self.value) >= 2**60:
            raise OverflowError("a size is too large")
        return self.tape.atom_in(self.tape.instruction(TRUNCATE, self.slot, self.slot), int(self.value))

    def __float__(self) -> float:
        self.is_pinned = self == self.value
        return self.value

    def __repr__(self) -> str:
        return repr(self.value)

    def _unary(self, code: int, value: float) -> Real:
        return Real(self.tape, code, self.slot, self.slot, float(value))


def real(number: Any) -> Any:
    """A `Real` if it is free, and otherwise a float."""
    number = settled(number)
    if type(number) is Dim:
        slot = number.tape.slot(number)
        return Real(number.tape, TO_REAL, slot, slot, float(number.value))
    return number if type(number) is Real else float(number)


def single(number: Any) -> Any:
    number = real(number)
    (value,) = struct.unpack("f", struct.pack("f", _value(number)))
    return number._unary(TO_SINGLE, value) if type(number) is Real else value


def square_root(number: Any) -> Any:
    number = real(number)
    return number._unary(SQUARE_ROOT, math.sqrt(number.value)) if type(number) is Real else math.sqrt(number)


def as_bits(number: Any) -> Any:
    """The bits of a double, as an int or a `Dim`."""
    number = real(number)
    return number.tape.atom_in(number.slot, _bits(number.value)) if type(number) is Real else _bits(number)


def _value(number: Real | float) -> float:
    return number.value if isinstance(number, Real) else number


def _slots(a: Real | float, b: Real | float) -> tuple[Tape, int, int]:
    tape = next(each.tape for each in (a, b) if isinstance(each, Real))
    first, second = (
        each.slot if isinstance(each, Real) else tape.instruction(CONSTANT, _bits(each), 0) for each in (a, b)
    )
    return tape, first, second


def _operation(code: int, a: Real | float, b: Real | float, plain: Any) -> Real:
    tape, first, second = _slots(a, b)
    return Real(tape, code, first, second, plain(_value(a), _value(b)))


def _is_less(a: Real | float, b: Real | float) -> bool:
    tape, first, second = _slots(a, b)
    return bool(tape.atom_in(tape.instruction(LESS, first, second), int(_value(a) < _value(b))))

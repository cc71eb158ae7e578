"""`Dim`: a free size, which goes through the shape rules as an int would, and remembers how it was worked out.

Arithmetic keeps it a polynomial, so that equal sizes are seen to be equal however they came about. Its *atoms* are the
sizes that a call supplies, and the quotients and extremes that no polynomial spells. Comparing one records a *guard*,
and `int()` *pins* it to its value. The `Tape` then holds for any other sizes that pass the same guards.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from pineon.shapes import polynomials
from pineon.shapes.polynomials import Terms

CONSTANT, SYMBOL, ADD, MULTIPLY, FLOOR_DIVIDE, MINIMUM, MAXIMUM = range(7)  # `reals.py` has the rest
_HUGE = 1 << 60  # no size gets there; beyond it lie only the numbers that mean "to the end"
_MOST_TERMS = 32


class Tape:
    """The sizes of one trace. `symbols` has the values that it was traced at."""

    def __init__(self) -> None:
        self.symbols: list[int] = []
        self.instructions: list[tuple[int, int, int]] = []
        self.version = 0  # counts the `_equals`, each of which may simplify any size
        self._atoms: list[tuple[int, Dim]] = []  # the slot and the size of each
        self._equals: dict[int, Terms] = {}  # what guards have shown some atoms to be
        self._dims: dict[frozenset[tuple[tuple[int, ...], int]], Dim] = {}
        self._slots: dict[tuple[int, int, int], int] = {}
        self._derived: dict[int, Dim] = {}  # atoms by slot
        self._guarded: dict[int, Dim] = {}
        self._results: dict[tuple[object, ...], Any] = {}

    def symbol(self, value: int, least: float = 0) -> Any:
        """A new free number. It is typed as anything, since it passes for an int."""
        self.symbols.append(value)
        return self._atom(self.instruction(SYMBOL, len(self.symbols) - 1, 0), value, least)

    def slot(self, size: int | Dim) -> int:
        """Where the tape leaves a size."""
        size = settled(size)
        return self._slot_of(size) if isinstance(size, Dim) else self.instruction(CONSTANT, operator.index(size), 0)

    def slot_if_free(self, number: Any) -> int | None:
        """Of a `Dim` or a `Real`."""
        if type(number) is not Dim:
            return None if number.is_pinned else int(number.slot)
        simplest = settled(number)
        return self._slot_of(simplest) if type(simplest) is Dim else None

    def atom_in(self, slot: int, value: int, least: float = -math.inf) -> Any:
        """The size that an instruction gives, where no polynomial spells it."""
        if slot not in self._derived:
            self._derived[slot] = self._atom(slot, value, least)
        return settled(self._derived[slot])

    def guards(self) -> list[tuple[int, int, int, int]]:
        """Each is a slot, a low and a high bound, and whether the slot must be within them or outside."""
        guards = []
        for dim in self._guarded.values():
            slot = self._slot_of(dim)
            guards.append((slot, int(max(dim.low, -(2**63))), int(min(dim.high, 2**63 - 1)), 1))
            guards += [(slot, value, value, 0) for value in dim.excluded if dim.low <= value <= dim.high]
        return guards

    def instruction(self, *instruction: Any) -> int:
        if (slot := self._slots.get(instruction)) is None:
            slot = self._slots[instruction] = len(self.instructions)
            self.instructions.append(instruction)
        return slot

    def _slot_of(self, dim: Dim) -> int:
        if dim.slot < 0:
            for atoms, factor in dim.terms.items():
                slots = [self._atoms[atom][0] for atom in atoms]
                term, *others = slots if factor == 1 and slots else [self.instruction(CONSTANT, factor, 0), *slots]
                for other in others:
                    term = self.instruction(MULTIPLY, term, other)
                dim.slot = term if dim.slot < 0 else self.instruction(ADD, dim.slot, term)
        return dim.slot

    def _atom(self, slot: int, value: int, least: float) -> Dim:
        terms: Terms = {(len(self._atoms),): 1}
        dim = self._dims[frozenset(terms.items())] = Dim(self, terms, value, least)
        self._atoms.append((slot, dim))
        return dim

    def _opaque(self, code: int, a: int | Dim, b: int | Dim, value: int, least: float) -> Any:
        return self.atom_in(self.instruction(code, self.slot(a), self.slot(b)), value, least)

    def _size(self, terms: Terms, value: int) -> int | Dim:
        if not terms or (len(terms) == 1 and () in terms):
            return value
        key = frozenset(terms.items())
        if (dim := self._dims.get(key)) is None:
            if len(terms) > _MOST_TERMS or any(abs(factor) >= _HUGE for factor in terms.values()):
                for atom in {atom for atoms in terms for atom in atoms}:
                    int(self._atoms[atom][1])
                return value
            dim = self._dims[key] = Dim(self, terms, value, self._least(terms))
        return dim

    def _least(self, terms: Terms) -> float:
        least = 0.0
        for atoms, factor in terms.items():
            lows = [self._atoms[atom][1].low for atom in atoms]
            if atoms and (factor < 0 or min(lows) < 0):
                return -math.inf
            least += factor * math.prod(lows)
        return least if abs(least) < 2**52 else -math.inf

    def _note_equal(self, dim: Dim, value: int) -> None:
        """From now on the newest atom that can be solved for is spelled in the others."""
        if solved := polynomials.solved(polynomials.added(dim.terms, {(): -value})):
            self._equals[solved[0]] = solved[1]
            self.version += 1
            self._results.clear()


def settled(size: Any) -> Any:
    """A size in its simplest spelling, which guards may have made a plain int."""
    if type(size) is not Dim:
        return size
    tape = size.tape
    if size.version != tape.version:
        size.simplest = tape._size(polynomials.substituted(size.terms, tape._equals), size.value)
        size.version = tape.version
    simplest = size.simplest
    return simplest.value if type(simplest) is Dim and simplest.low == simplest.high else simplest


def value_of(size: Any) -> Any:
    """What a size is in this trace. Nothing is guarded, so it is only for estimates and totals."""
    return size.value if type(size) is Dim else size


def any_free(sizes: Iterable[Any]) -> bool:
    return any(type(size) is Dim and type(settled(size)) is Dim for size in sizes)


def always_equal(a: Sequence[int], b: Sequence[int]) -> bool:
    """`a == b` with no guard, for a short cut that need not be taken where sizes merely happen to agree."""
    if len(a) != len(b):
        return False
    for m, n in zip(a, b, strict=True):
        if m is n:
            continue
        m, n = settled(m), settled(n)
        if m is not n and not (type(m) is type(n) is int and m == n):
            return False
    return True


def maximum(a: int, b: int) -> Any:
    """`max`, without a guard on which is the larger."""
    return _extreme(MAXIMUM, max, a, b)


def minimum(a: int, b: int) -> Any:
    return _extreme(MINIMUM, min, a, b)


def _extreme(code: int, choose: Callable[[int, int], int], a: Any, b: Any) -> Any:
    a, b = settled(a), settled(b)
    if max(abs(value_of(a)), abs(value_of(b))) >= _HUGE or type(a - b) is not Dim:
        return choose(a, b)
    for larger, smaller in ((a, b), (b, a)):
        if _low(larger - smaller) >= 0:
            return larger if code == MAXIMUM else smaller
    tape = (a if type(a) is Dim else b).tape
    return tape._opaque(code, a, b, choose(value_of(a), value_of(b)), choose(_low(a), _low(b)))


def _low(size: Any) -> Any:
    return size.low if type(size) is Dim else size


def _terms(size: Any) -> Terms:
    return size.terms if type(size) is Dim else {(): size} if size else {}


def _quotient(tape: Tape, a: Any, b: Any) -> Any:
    value = value_of(a) // value_of(b)
    if type(b) is Dim:
        bool(b)  # the guard that it is not 0
        if (exact := polynomials.divided(_terms(a), b.terms)) is not None:
            return tape._size(exact, value)
        return tape._opaque(FLOOR_DIVIDE, a, b, value, 0 if min(_low(a), b.low) >= 0 else -math.inf)
    if b < 0:
        return -a // -b
    whole = {atoms: factor // b for atoms, factor in a.terms.items() if factor // b and (not atoms or not factor % b)}
    left = polynomials.added(a.terms, {atoms: -b * factor for atoms, factor in whole.items()})
    whole_value = sum(factor * math.prod(tape._atoms[n][1].value for n in atoms) for atoms, factor in whole.items())
    rest = tape._size(left, a.value - b * whole_value)
    if type(rest) is not Dim:
        return tape._size(whole, whole_value) + rest // b
    part = tape._opaque(FLOOR_DIVIDE, rest, b, rest.value // b, rest.low // b if rest.low >= 0 else -math.inf)
    return tape._size(whole, whole_value) + part


def _sum(tape: Tape, a: Any, b: Any) -> Any:
    return tape._size(polynomials.added(_terms(a), _terms(b)), value_of(a) + value_of(b))


def _product(tape: Tape, a: Any, b: Any) -> Any:
    return tape._size(polynomials.multiplied(_terms(a), _terms(b)), value_of(a) * value_of(b))


def _operands(dim: Dim, other: Any) -> tuple[Any, Any]:
    """Both as ints or Dims, or else `dim` pinned."""
    if type(other) is not int and type(other) is not Dim:
        if getattr(other, "ndim", 0) or not hasattr(other, "__index__") or str(getattr(other, "dtype", "")) == "bool":
            return int(dim), other
        other = operator.index(other)
    return settled(dim), settled(other)


def _arithmetic(plain: Callable[[Any, Any], Any], traced: Callable[[Tape, Any, Any], Any], swap: bool = False) -> Any:
    def method(self: Dim, other: Any) -> Any:
        a, b = _operands(self, other)[:: -1 if swap else 1]
        if type(a) is not Dim and type(b) is not Dim:
            return plain(a, b)
        if abs(value_of(a)) >= _HUGE or abs(value_of(b)) >= _HUGE:
            return plain(int(a), int(b))
        results, key = (
            self.tape._results,
            (traced, id(a) if type(a) is Dim else (a,), id(b) if type(b) is Dim else (b,)),
        )
        if (result := results.get(key)) is None:
            result = results[key] = traced(self.tape, a, b)
        return result

    return method


def _difference(tape: Tape, a: Any, b: Any) -> Any:
    return a + -1 * b


def _remainder(tape: Tape, a: Any, b: Any) -> Any:
    return a - a // b * b


def _ordering(plain: Callable[[Any, Any], bool], bound: int, holds_above: bool) -> Any:
    """`plain(a, b)` is, or is not, `a - b >= bound`."""

    def method(self: Dim, other: Any) -> bool:
        if type(other) is float and not math.isnan(other):
            other = math.copysign(_HUGE, other) if abs(other) > _HUGE else other
            other = math.floor(other) if bound else math.ceil(other)
        a, b = _operands(self, other)
        if type(b) is Dim:
            a, b = a - b, 0
        return a._at_least(b + bound) == holds_above if type(a) is Dim else plain(a, b)

    return method


class Dim:
    """It must not be an int: Python would then read its value with no pin, and a replay would be silently wrong."""

    __slots__ = ("excluded", "high", "low", "simplest", "slot", "tape", "terms", "value", "version")
    __array_ufunc__ = None  # so that NumPy leaves arithmetic with it to us

    def __init__(self, tape: Tape, terms: Terms, value: int, least: float) -> None:
        self.tape, self.terms, self.value = tape, terms, value
        self.low, self.high = least, math.inf
        self.excluded: tuple[int, ...] = ()
        self.slot = -1
        self.simplest: int | Dim = self
        self.version = tape.version

    __add__ = __radd__ = _arithmetic(operator.add, _sum)
    __mul__ = __rmul__ = _arithmetic(operator.mul, _product)
    __sub__, __rsub__ = (_arithmetic(operator.sub, _difference, swap) for swap in (False, True))
    __floordiv__, __rfloordiv__ = (_arithmetic(operator.floordiv, _quotient, swap) for swap in (False, True))
    __mod__, __rmod__ = (_arithmetic(operator.mod, _remainder, swap) for swap in (False, True))
    __ge__, __lt__ = _ordering(operator.ge, 0, True), _ordering(operator.lt, 0, False)
    __gt__, __le__ = _ordering(operator.gt, 1, True), _ordering(operator.le, 1, False)

    def __neg__(self) -> Any:
        return -1 * self

    def __abs__(self) -> Any:
        return self if self >= 0 else -self

    def __truediv__(self, other: Any) -> Any:
        """Sizes in a fixed ratio stay free."""
        a, b = _operands(self, other)
        if type(a) is type(b) is Dim and a and b:
            for ratio, flipped in ((a // b, False), (b // a, True)):
                if type(ratio) is int and (ratio * a == b if flipped else ratio * b == a):
                    return 1 / ratio if flipped else float(ratio)
        return int(self) / (int(b) if type(b) is Dim else b)

    def __rtruediv__(self, other: Any) -> Any:
        return other / int(self)

    def __pow__(self, other: Any) -> Any:
        return int(self) ** other

    def __eq__(self, other: object) -> Any:
        if other is None or isinstance(other, str | tuple):
            return False
        a, b = _operands(self, other)
        if a is b:
            return True
        if type(b) is Dim:
            a, b = a - b, 0
        return a._equals(b) if type(a) is Dim else a == b

    def __ne__(self, other: object) -> Any:
        equal = self.__eq__(other)
        return not equal if type(equal) is bool else ~equal

    def __bool__(self) -> bool:
        return bool(self != 0)

    def __index__(self) -> int:
        self.__eq__(self.value)
        return self.value

    __int__ = __hash__ = __index__

    def __float__(self) -> float:
        return float(int(self))

    def __repr__(self) -> str:
        return repr(self.value)

    def __format__(self, form: str) -> str:
        return format(self.value, form)

    def _at_least(self, bound: int) -> bool:
        bound = max(-_HUGE, min(bound, _HUGE)) if abs(self.value) < _HUGE else bound
        holds = self.value >= bound
        if holds and self.low < bound:
            self._narrow(bound, self.high)
        elif not holds and self.high >= bound:
            self._narrow(self.low, bound - 1)
        return holds

    def _equals(self, value: int) -> bool:
        if self.value == value:
            self._narrow(value, value)
        elif abs(value) >= _HUGE:
            self._at_least(value if self.value < value else value + 1)
        elif value == self.low:
            self._narrow(value + 1, self.high)
        elif self.low < value <= self.high and value not in self.excluded:
            self.excluded += (value,)
            self.tape._guarded[id(self)] = self
        return self.value == value

    def _narrow(self, low: float, high: float) -> None:
        self.low, self.high = low, high
        self.tape._guarded[id(self)] = self
        if low == high:
            self.tape._note_equal(self, self.value)

"""A trace holds at all sizes that pass its guards. Python's ints are the oracle."""

import operator
import random

import pytest
from pineon import shapes
from pineon.shapes import dims

BINARY = [operator.add, operator.sub, operator.mul, operator.floordiv, operator.mod, dims.minimum, dims.maximum]
TESTS = [operator.lt, operator.le, operator.eq, operator.ne, operator.gt, operator.ge]
CODES = [None, None, operator.add, operator.mul, operator.floordiv, min, max]


def replayed(tape, slots, symbols):
    guards, values = tape.guards(), []
    for code, a, b in tape.instructions:
        if code == dims.FLOOR_DIVIDE and not values[b]:
            return None
        values.append(
            a if code == dims.CONSTANT else symbols[a] if code == dims.SYMBOL else CODES[code](values[a], values[b])
        )
    holds = all((low <= values[slot] <= high) == inside for slot, low, high, inside in guards)
    return [values[slot] for slot in slots] if holds else None


def random_program(seed, sizes):
    draw, values = random.Random(seed), [*sizes, 1, 2, 3, -2]
    for _ in range(7):
        a, b = draw.choice(values), draw.choice(values)
        function, test, branches = draw.choice(BINARY), draw.choice(TESTS), draw.random() < 0.15
        if branches:
            values.append(a if test(a, b) else int(b))
        else:
            values.append(0 if function in (operator.floordiv, operator.mod) and not b else function(a, b))
    return values


def test_random_arithmetic_replays():
    draw, replays = random.Random(0), 0
    for seed in range(400):
        tape = dims.Tape()
        slots = [*map(tape.slot, random_program(seed, [tape.symbol(draw.randrange(9)) for _ in range(3)]))]
        for _ in range(10):
            sizes = [draw.randrange(9) for _ in range(3)]
            if (values := replayed(tape, slots, sizes)) is not None:
                assert values == random_program(seed, sizes), seed
                replays += 1
    assert replays > 1500


@pytest.mark.parametrize("padding", [0, 1, "same"])
def test_the_shape_calculators_take_free_sizes(padding):
    def rule(height, width):
        return shapes.conv2d((1, height, width, 3), (8, 3, 3, 3), stride=2, padding=padding)

    tape = dims.Tape()
    slots = [*map(tape.slot, rule(tape.symbol(20), tape.symbol(31)))]
    assert [replayed(tape, slots, sizes) for sizes in ([7, 8], [101, 64])] == [[*rule(7, 8)], [*rule(101, 64)]]


def test_equal_sizes_are_seen_to_be_equal_with_no_guard():
    tape = dims.Tape()
    n, m = tape.symbol(5), tape.symbol(7)
    assert (n + 1) * m - m == n * m and 6 * n // 3 == n + n
    assert tape.guards() == []


def test_a_free_size_is_no_int_and_using_it_as_one_pins_it():
    tape = dims.Tape()
    n = tape.symbol(5)
    slots = [tape.slot(len(range(n)))]
    assert not isinstance(n, int)
    assert [replayed(tape, slots, [size]) for size in (5, 6)] == [[5], None]

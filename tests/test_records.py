"""pineon's records behave as the standard library's do."""

import copy
import inspect
import pickle
import typing

import pytest
from pineon import records


class Ours(records.NamedTuple):
    size: int
    name: str = "x"

    @property
    def twice(self):
        return 2 * self.size


class Theirs(typing.NamedTuple):
    size: int
    name: str = "x"

    @property
    def twice(self):
        return 2 * self.size


@pytest.mark.parametrize(
    "use",
    [
        lambda kind: (kind(1), kind(name="y", size=2), kind._make([3, "z"]), kind(4).twice, hash(kind(4))),
        lambda kind: (kind(1)._replace(name="y"), kind(1)._asdict(), kind._fields, kind._field_defaults),
        lambda kind: (pickle.loads(pickle.dumps(kind(1))), copy.deepcopy(kind(1)), kind.__match_args__),
        lambda kind: ([*inspect.signature(kind).parameters], hasattr(kind(1), "__dict__")),
    ],
)
def test_results(use):
    assert use(Ours) == use(Theirs)
    assert repr(use(Ours)) == repr(use(Theirs)).replace("Theirs", "Ours")


@pytest.mark.parametrize(
    ("use", "says"),
    [(Ours, "size"), (lambda: Ours(1, colour=2), "colour"), (lambda: Ours(1)._replace(colour=2), "colour")],
)
def test_a_wrong_field_is_named(use, says):
    with pytest.raises((TypeError, ValueError), match=says):
        use()

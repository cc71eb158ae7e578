"""Makes pineon's errors also the classes that the originals raise, since scripts catch those."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, NoReturn

from pineon.errors import Error, UnsupportedError


@functools.cache
def _joined(own: Any, others: Any) -> type[Error]:
    def reduced(self: Error) -> tuple[Any, ...]:  # worker processes send their errors back
        return _rebuilt, (own, others, self.args), vars(self)

    return type(own.__name__, (own, *others), {"__module__": own.__module__, "__reduce__": reduced})


def _rebuilt(own: Any, others: Any, arguments: tuple[object, ...]) -> Error:
    return Error.__new__(_joined(own, others), *arguments)


def also(error: Error, *others: type[Exception]) -> Error:
    own: Any = type(error)
    missing: Any = tuple(other for other in others if not isinstance(error, other))
    error.__class__ = _joined(own, missing) if missing else own
    return error


class _Missing(UnsupportedError, AttributeError):
    pass


def refusal(owner: str, lacking: str) -> Callable[..., NoReturn]:
    """A `__getattr__`, of a module or a class, that says so when a name is one of the original's that we lack."""

    def missing(*arguments: Any) -> NoReturn:
        if (name := arguments[-1]) in lacking.split():
            raise _Missing(f"pineon's look-alike of {owner} does not support {name}")
        raise AttributeError(f"{owner} has no attribute {name!r}")

    return missing

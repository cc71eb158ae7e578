"""`typing.NamedTuple` in a fraction of the time.

That compiles each field's annotation and each class's constructor, which on a Pi is a fifth of a start.
"""

from __future__ import annotations

import collections
import functools
from types import FunctionType
from typing import TYPE_CHECKING

__all__ = ["NamedTuple"]

if TYPE_CHECKING:
    from typing import NamedTuple
else:

    class _Methods(tuple):
        __slots__ = ()

        def _replace(self, /, **changes):
            changed = tuple.__new__(type(self), map(changes.pop, self._fields, self))
            if changes:
                raise ValueError(f"{type(self).__name__} has no field named {next(iter(changes))!r}")
            return changed

        __replace__ = _replace

        @classmethod
        def _make(cls, values):
            return cls(*values)

        def _asdict(self):
            return dict(zip(self._fields, self, strict=True))

        def __getnewargs__(self):
            return tuple(self)

        def __repr__(self):
            return f"{type(self).__name__}({', '.join(map('{}={!r}'.format, self._fields, self))})"

    @functools.cache
    def _prototype(count):
        """Lends its constructor's code and its getters to every record with as many fields."""
        return collections.namedtuple("Prototype", [f"field{n}" for n in range(count)])

    class _Record(type):
        def __new__(cls, name, bases, namespace):
            if not bases:
                return super().__new__(cls, name, bases, namespace)
            fields = tuple(namespace["__annotations__"])
            defaults = {field: namespace[field] for field in fields if field in namespace}
            if tuple(defaults) != fields[len(fields) - len(defaults) :]:
                raise TypeError(f"{name}'s fields with defaults must come last")
            prototype = _prototype(len(fields))
            code = prototype.__new__.__code__.replace(co_varnames=("_cls", *fields))
            new = FunctionType(code, prototype.__new__.__globals__, "__new__", tuple(defaults.values()))
            new.__qualname__ = name
            getters = {field: vars(prototype)[own] for field, own in zip(fields, prototype._fields, strict=True)}
            tables = {"__slots__": (), "__match_args__": fields, "_fields": fields, "_field_defaults": defaults}
            return type(name, (_Methods,), {**namespace, **getters, **tables, "__new__": new})

    class NamedTuple(metaclass=_Record):
        pass

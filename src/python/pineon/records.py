"""`typing.NamedTuple` in half the time. That compiles each field's annotation, which on a Pi is a tenth of a start."""

from __future__ import annotations

import collections
from typing import TYPE_CHECKING

__all__ = ["NamedTuple"]

if TYPE_CHECKING:
    from typing import NamedTuple
else:

    class _Record(type):
        def __new__(cls, name, bases, namespace):
            if not bases:
                return super().__new__(cls, name, bases, namespace)
            fields = namespace["__annotations__"]
            defaults = [namespace.pop(field) for field in fields if field in namespace]
            record = collections.namedtuple(name, fields, defaults=defaults)
            for attribute, value in namespace.items():
                setattr(record, attribute, value)
            return record

    class NamedTuple(metaclass=_Record):
        pass

"""The registry of the IR's operators.

A definition is one function that is both the shape rule and the lowering:

    @define("Softmax", reads="axis", half=ALL)
    def softmax(b: Builder, x: Tensor, *, axis: int = -1) -> Tensor:
        rows = b.reshape(x, ...)
        return b.reshape(b.emit(lambda: native.softmax(rows.type), [rows], rows.type), x.shape)

Its positional parameters are the node's inputs; optional ones default to None, and `*inputs` takes any number. Its
keyword-only parameters are the attributes that it accepts: a node with any other is reported as unsupported, and one
that lacks an attribute with no default as damaged. It returns a tensor, or a sequence with one for each output.

It raises `ShapeError`, `DTypeError` or `ArgumentError` for what is inconsistent and `UnsupportedError` for what is
sound but not implemented; the compiler adds the node's name. It is called more than once for a node, so it has no side
effects, and leaves costly work such as rearranging weights inside the function that it hands to `Builder.emit`.
"""

from __future__ import annotations

import functools
import importlib
import os
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from pineon.definitions.traits import ALL, Traits
from pineon.errors import UnsupportedError
from pineon.graph.nodes import CONTROLS, Node
from pineon.records import NamedTuple

if TYPE_CHECKING:
    from pineon.definitions.tensor import Tensor

__all__ = ["ALL", "Definition", "attribute", "define", "find", "names", "require", "traits", "traits_of"]

Lowering = Callable[..., "Tensor | Sequence[Tensor | None]"]
_L = TypeVar("_L", bound=Lowering)

_COMMON_FAMILIES = (
    "layers.convolution", "maths.unary", "maths.arithmetic", "layers.pooling", "movement.copies", "movement.reshaping",
    "maths.reduction", "quantized.conversions", "quantized.fused", "layers.products", "movement.spellings",
    "layers.resize", "layers.normalization", "movement.indexing", "layers.attention", "quantized.integer_products",
    "layers.narrow_products", "maths.generators", "sequence.recurrent",
)  # fmt: skip
_TAKES_VARARGS = 0x04  # inspect.CO_VARARGS; `inspect` is slow to import


class Definition(NamedTuple):
    lower: Lowering
    required_inputs: int
    most_inputs: int
    attributes: frozenset[str]
    defaults: Mapping[str, Any]  # of the attributes that have any
    traits: Traits


_definitions: dict[str, Definition] = {}
_NO_TRAITS = Traits()


def define(*ops: str, further: Any = None, **declared: Any) -> Callable[[_L], _L]:
    """Registers a function for some operators, which it can tell apart by `Builder.op`. The keywords are `Traits`.

    `further` is a named tuple of attributes that several operators have, which the function takes as `**keywords`.
    """
    shared = further._field_defaults if further else {}

    def register(lower: _L) -> _L:
        code = lower.__code__
        keywords = code.co_varnames[code.co_argcount : code.co_argcount + code.co_kwonlyargcount]
        definition = Definition(
            lower,
            required_inputs=code.co_argcount - 1 - len(lower.__defaults__ or ()),
            most_inputs=len(ALL[:-1]) if code.co_flags & _TAKES_VARARGS else code.co_argcount - 1,
            attributes=frozenset((*keywords, *shared)),
            defaults=shared | (lower.__kwdefaults__ or {}),
            traits=Traits(**declared),
        )
        for op in ops:
            # A module whose import was interrupted defines its operators again.
            if op in _definitions and _definitions[op].lower.__code__ != code:
                raise RuntimeError(f"{op} is defined twice")
            _definitions[op] = definition
        return lower

    return register


@functools.cache
def _families() -> list[str]:
    """The modules that hold definitions, the commonest first."""
    folders = (entry for entry in os.scandir(os.path.dirname(__file__)) if entry.is_dir() and entry.name[0] != "_")
    files = ((folder.name, name) for folder in folders for name in os.listdir(folder))
    found = sorted(f"{folder}.{name[:-3]}" for folder, name in files if name.endswith(".py") and name[0] != "_")
    return list(dict.fromkeys((*_COMMON_FAMILIES, *found)))


@functools.cache
def _import_family(family: str) -> None:
    importlib.import_module(f"pineon.definitions.{family}")


def find(op: str) -> Definition | None:
    """Imports no more families than it takes, since importing is a good part of a model's load time."""
    for family in () if op in _definitions else _families():
        _import_family(family)
        if op in _definitions:
            break
    return _definitions.get(op)


def require(op: str) -> Definition:
    definition = _definitions.get(op) or find(op)
    if definition is None:
        raise UnsupportedError(f"operator {op}")
    return definition


def traits_of(op: str) -> Traits:
    """An If, a Loop and an operator that pineon lacks have none."""
    definition = _definitions.get(op) or (op and op not in CONTROLS and find(op))
    return definition.traits if definition else _NO_TRAITS


def traits(node: Node) -> Traits:
    return traits_of(node.op)


def attribute(node: Node, name: str) -> Any:
    """The node's own, or else its definition's default. None if it has neither."""
    return node.attributes[name] if name in node.attributes else require(node.op).defaults.get(name)


def names() -> list[str]:
    find("")
    return sorted(_definitions)

"""Pickles, format 2: a call of `restore` with a version, a kind and plain data.

The data are the arguments of a public constructor, or a model's files. So `restore` is the only name of ours that a
pickle holds, and it must stay where it is. They hold none of NumPy's either, which older NumPy cannot find.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from pineon.errors import ModelError

VERSION = 2
_CONSTRUCTORS = {
    "Model": "pineon.model:restored",
    "Preparer": "pineon.image:Preparer",
    **{kind: f"pineon:{kind}" for kind in ("Conv2d", "ConvTranspose2d", "DepthwiseConv2d", "Linear")},
}


def reduced(kind: str, arguments: Mapping[str, Any], own_class: type | None = None) -> tuple[Any, ...]:
    """What `__reduce__` returns. `own_class` is kept if it is a program's subclass."""
    subclass = () if own_class is None or own_class.__module__.startswith("pineon.") else (own_class,)
    return restore, (VERSION, kind, {name: _plain(value) for name, value in arguments.items()}, *subclass)


def restore(version: int, kind: str, data: Mapping[str, Any], subclass: type | None = None) -> Any:
    import pkgutil

    if version > VERSION or kind not in _CONSTRUCTORS:
        raise ModelError(
            f"this pickle of a {kind} has format {version}, and this pineon reads up to {VERSION}; upgrade"
        )
    constructor = pkgutil.resolve_name(_CONSTRUCTORS[kind])
    arguments = {name: _value(plain) for name, plain in data.items()}
    if subclass is None:
        return constructor(**arguments)
    value: Any = object.__new__(subclass)
    constructor.__init__(value, **arguments)
    return value


def _plain(value: Any) -> Any:
    from pineon.native.quantization import Quantization

    if isinstance(value, np.ndarray):
        return {"array": (value.dtype.str, value.shape, value.tobytes())}
    if isinstance(value, Quantization):
        return {"quantization": (np.asarray(value.scale).tolist(), np.asarray(value.zero_point).tolist(), value.axis)}
    if isinstance(value, tuple):
        return tuple(map(_plain, value))  # a named one would bring its class
    return value.item() if isinstance(value, np.generic) else value


def _value(plain: Any) -> Any:
    from pineon.native.quantization import Quantization

    match plain:
        case {"array": (dtype, shape, data)}:
            return np.frombuffer(data, dtype).reshape(shape)
        case {"quantization": fields}:
            return Quantization(*fields)
    return plain

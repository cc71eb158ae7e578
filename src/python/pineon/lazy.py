"""Imports a package's names on first use, since Python is slow on these boards."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Callable, Collection, Mapping


def importer(
    package: str, modules: Mapping[str, Collection[str]], packages: Collection[str] = ()
) -> tuple[Callable[[str], object], Callable[[], list[str]]]:
    """The package's `__getattr__` and `__dir__`, for the names that its `modules` hold, and its own `packages`."""

    def attribute(name: str) -> object:
        if name in packages:
            return importlib.import_module(f"{package}.{name}")
        for module, names in modules.items():
            if name in names:
                value = vars(sys.modules[package])[name] = getattr(importlib.import_module(f"{package}.{module}"), name)
                return value
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return attribute, lambda: sys.modules[package].__all__

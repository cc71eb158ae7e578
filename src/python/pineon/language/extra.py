"""The packages of the `language` extra."""

from __future__ import annotations

import importlib.util

from pineon.errors import ArgumentError


def require(package: str, purpose: str) -> None:
    if importlib.util.find_spec(package) is None:
        raise ArgumentError(f"{purpose} needs {package}, which the `language` extra installs: pip install {package}")

"""The variables that a TFLite file's subgraphs share. The session that ran last holds them."""

from __future__ import annotations

from collections.abc import Callable

from pineon.native.base import Array
from pineon.session import Session


class Variables:
    """One that is absent has its initial value."""

    def __init__(self, values: dict[str, Array] | None = None) -> None:
        self._values = values or {}
        self.holder: Session | None = None

    def values(self) -> dict[str, Array]:
        """By key. Later calls leave the arrays as they are."""
        return self._values | (self.holder.variables() if self.holder else {})

    def hand_to(self, session: Session) -> None:
        self._values, self.holder = self.values(), None
        session.reset()
        session.set_variables(self._values)
        self.holder = session

    def reset(self, chosen: Callable[[str], bool]) -> None:
        self._values, self.holder = {key: value for key, value in self.values().items() if not chosen(key)}, None

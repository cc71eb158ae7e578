"""The options of `install`. Every process under the launcher imports this, so it leaves NumPy alone until asked."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from pineon.graph.limits import Limits


class Settings(NamedTuple):
    threads: int | None = None
    precision: str = "exact"
    limits: Limits | None = None
    overlap: bool = False

    def checked(self) -> Settings:
        from pineon.errors import ArgumentError
        from pineon.graph.limits import Limits, checked_limits
        from pineon.model import PRECISIONS
        from pineon.native.checks import thread_count
        from pineon.shapes.arguments import option, shown

        thread_count("install", self.threads)
        option("install", "precision", self.precision, PRECISIONS)
        if not isinstance(self.overlap, bool):
            raise ArgumentError(f"install: overlap must be True or False, not {shown(self.overlap)}")
        return self._replace(limits=checked_limits(Limits() if self.limits is None else self.limits))

    def for_model(self, threads: int | None) -> dict[str, Any]:
        """The options of `load`, for a caller that asks for `threads`."""
        from pineon.graph.limits import Limits

        return {"threads": self.threads or threads, "precision": self.precision, "limits": self.limits or Limits()}


def unless_open(threads: int) -> int | None:
    """Most of the originals' options take 0 and -1 to leave the count open."""
    return None if threads in (0, -1) else threads


_current = Settings()


def current() -> Settings:
    return _current


def use(settings: Settings) -> None:
    global _current
    _current = settings

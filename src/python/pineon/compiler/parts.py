"""A graph as a chain of parts, cut where only a run can tell what comes next. Each is compiled when it is first met.

Nothing here takes a lock: threads that race may compile twice, and a fork is safe.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from pineon._native import Fit
from pineon.compiler.program import Options, Program
from pineon.compiler.work import Call, Work
from pineon.definitions.weights import Weights
from pineon.graph.limits import over_limit
from pineon.native.base import Array

VARIANTS_KEPT = 8


class Variant(NamedTuple):
    """A part's program for the sizes that pass some guards, and what follows it."""

    program: Program
    calls: list[tuple[Call, dict[str, Part]]]
    rest: Part | None


class Part:
    def __init__(self, work: Work, options: Options, weights: Weights, depth: int = 0) -> None:
        if depth > options.limits.depth:
            raise over_limit("the chain of sizes that depend on values", depth, "depth", options.limits)
        self.work = work
        self._options, self._weights, self._depth = options, weights, depth
        self._variants: tuple[Variant, ...] = ()  # the latest first

    def fitted(self, values: Mapping[str, Array]) -> tuple[Variant, Fit]:
        variants = self._variants
        for variant in variants:
            if fit := variant.program.fit(values):
                if variant is not variants[0]:
                    self._variants = variant, *(other for other in variants if other is not variant)
                return variant, fit
        program = Program(self.work, values, self._options, self._weights)
        calls = [(call, {key: self._after(body) for key, body in call.bodies.items()}) for call in program.calls]
        variant = Variant(program, calls, program.rest and self._after(program.rest))
        self._variants = variant, *variants[: VARIANTS_KEPT - 1]
        fit = program.fit(values)
        assert fit is not None
        return variant, fit

    def latest(self) -> Variant | None:
        return self._variants[0] if self._variants else None

    def forget_work(self) -> None:
        """For a part that will only ever see the sizes that it has seen."""
        self.work = self.work._replace(nodes=(), constants={})

    def with_all_after(self) -> Iterator[tuple[Work, list[Program]]]:
        yield self.work, [variant.program for variant in self._variants]
        for variant in self._variants:
            for part in [*(part for _, bodies in variant.calls for part in bodies.values()), variant.rest]:
                yield from part.with_all_after() if part else ()

    def _after(self, work: Work) -> Part:
        weights = self._weights
        if not weights.shared:  # what follows a cut may be compiled many times
            weights = Weights(shared=True)
            weights.adopt(work.constants.values())
        return Part(work, self._options, weights, self._depth + 1)

"""One run of a compiled graph: its programs in turn, and the branches and loops between them."""

from __future__ import annotations

import random
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from pineon._native import Fit, Workspaces
from pineon.compiler.parts import Part, Variant
from pineon.compiler.program import Layer, Program
from pineon.compiler.tracing import truth
from pineon.compiler.work import Call
from pineon.errors import Error, ShapeError
from pineon.graph.inputs import apart
from pineon.graph.limits import Bounds, Budget, over_limit
from pineon.graph.problems import blamed, quoted
from pineon.native import stopping
from pineon.native.base import Array, TensorType
from pineon.native.checks import dense

Values = dict[str, Array]
Targets = Callable[[Program, Fit], Mapping[str, Array]]  # the arrays that some of a program's results go straight into


class Series(NamedTuple):
    """A seed for a series of calls that each draw afresh, where a plain one makes every call alike."""

    seed: int


Seed = int | Series | None


class Randomness:
    """The keys for the random operators of one run. Each turn of a loop gets new ones."""

    def __init__(self, name: str, seed: Seed, calls: int) -> None:
        self.name = name
        self._draws = random.Random(seed.seed + (calls << 64) if isinstance(seed, Series) else seed)
        self._count = 0 if isinstance(seed, int) else calls << 32

    def renew(self, values: Values) -> None:
        if self.name in values:
            self._count += 1
            values[self.name] = np.array([self._draws.getrandbits(63), self._count % 2**63], np.int64)


class Execution:
    def __init__(self, limits: Bounds, workspaces: Workspaces, randomness: Randomness | None, timed: bool) -> None:
        self._limits, self._workspaces, self._randomness = limits, workspaces, randomness
        self._budget: Budget | None = None  # once there is a loop, whose turns add up
        self._turns = 0
        self.timings: list[Layer] | None = [] if timed else None

    def run(self, first: Part, values: Values, targets: Targets | None = None) -> None:
        """Adds the outputs to `values`."""
        if self._randomness:
            self._randomness.renew(values)
        part: Part | None = first
        while part:
            variant = None if targets or self._budget or self.timings is not None else part.latest()
            if variant is None or not variant.program.run_on(values, self._workspaces):
                variant = self._run_program(part, values, targets)
            for call, bodies in variant.calls:
                scope = values | {name: dense(array) for name, array in call.constants.items()}
                results = (self._branch if call.node.op == "If" else self._loop)(call, bodies, scope)
                values.update(zip(call.node.outputs, results, strict=True))
            part = variant.rest

    def _run_program(self, part: Part, values: Values, targets: Targets | None) -> Variant:
        variant, fit = part.fitted(values)
        program = variant.program
        if self._budget:
            self._budget.spend(*fit.used[1:])
        seconds = program.run(
            fit, values, targets(program, fit) if targets else {}, self._workspaces, self.timings is not None
        )
        if self.timings is not None:
            self.timings += program.timed_layers(fit, seconds)
        return variant

    def _body(self, body: Part, scope: Values) -> list[Array]:
        self.run(body, scope)
        return apart([scope[name] for name in body.work.outputs])

    def _branch(self, call: Call, bodies: Mapping[str, Part], scope: Values) -> list[Array]:
        return self._body(bodies["then_branch" if _holds(call, scope[call.node.inputs[0]]) else "else_branch"], scope)

    def _loop(self, call: Call, bodies: Mapping[str, Part], scope: Values) -> list[Array]:
        node, body, count = call.node, bodies["body"], call.node.attributes["carried"]
        most, condition = (scope[name] if name else None for name in node.inputs[:2])
        if most is not None and (most.size != 1 or most.dtype.kind != "i"):
            raise blamed(node, ShapeError(f"the count of turns must be one integer, not {most.dtype} {most.shape}"))
        going = np.array(True) if condition is None else condition
        carried = [scope[name].copy() for name in node.inputs[2 : 2 + count]]
        kept: list[list[Array]] = []
        self._budget, held, turn = self._budget or Budget(self._limits), 0, 0
        while (most is None or turn < most.item()) and _holds(call, going):
            stopping.check()
            self._turns += 1
            if self._turns > self._limits.turns:
                raise over_limit(
                    f"the number of turns, at Loop {quoted(node.name)},", self._turns, "turns", self._limits
                )
            given = zip(node.attributes["body"].inputs, (np.array(turn, np.int64), going, *carried), strict=True)
            going, *results = self._body(body, scope | dict(given))
            carried, scanned, turn = results[:count], results[count:], turn + 1
            kept += [scanned] if scanned else []
            size = 2 * sum(array.nbytes for array in scanned)  # they are stacked by a copy
            held += size
            self._budget.hold(size)
        self._budget.hold(-held)
        if not kept:
            return [*carried, *(np.empty((0, *shape), dtype) for shape, dtype in node.attributes["scan_types"])]
        for arrays in zip(*kept, strict=True):
            if len(types := {*map(TensorType.of, arrays)}) > 1:
                raise blamed(node, ShapeError(f"the turns give outputs of shapes {sorted(t.shape for t in types)[:2]}"))
        return [*carried, *(np.stack(arrays) for arrays in zip(*kept, strict=True))]


def _holds(call: Call, condition: Array) -> bool:
    try:
        return truth(condition)
    except Error as error:
        raise blamed(call.node, error) from None

"""`Session`: one stream's state."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from pineon._native import RunError, Workspaces
from pineon.compiled import Cell, Compiled, port
from pineon.errors import ArgumentError
from pineon.graph.specs import held_name, is_fixed
from pineon.records import NamedTuple

if TYPE_CHECKING:
    from pineon.native.base import Array
    from pineon.runtime.layers import Layer

    Arrays = Mapping[str, Array]


class Series(NamedTuple):
    """A seed for a series of calls that each draw afresh, where a plain one makes every call alike."""

    seed: int


Seed = int | Series | None


class Session:
    """A model's variables, its fed-back tensors and an arena, for one thread at a time. Get one from `model.session`.

    A call changes the state only once it has succeeded. Ctrl-C may come later still, on the way out, so each call
    carries a ticket by which it can be taken back.
    """

    def __init__(
        self,
        compiled: Compiled,
        seed: Seed,
        feedback: Mapping[str, str] | None = None,
        overlap: bool = False,
        workspaces: Workspaces | None = None,
    ) -> None:
        own, settings = compiled.description, compiled.settings()
        if feedback is not None:
            from pineon.runtime.checks import checked_feedback

            feedback = checked_feedback(feedback, own)
        feedback = feedback or {}
        self._compiled, self._feedback = compiled, feedback
        self.inputs = [spec for spec in own.inputs if spec.name not in feedback.values()]
        self.outputs = [spec for spec in own.outputs if spec.name not in feedback]

        caches = compiled.caches(feedback)
        self._orders = {name: order for _, name, order in caches}
        specs, ports, cells = {spec.name: spec for spec in own.inputs}, [*settings.ports], [*settings.cells]
        for output, name in feedback.items():
            if name in self._orders:
                ports[own.inputs.index(specs[name])] = port(specs[name].held(self._orders[name]))
                cells.append(Cell(held_name(name), held_name(output), None, grows=True))
            else:
                shape: Any = specs[name].shape
                cells.append(Cell(name, output, specs[name].zeros(shape) if is_fixed([specs[name]]) else None))
        can_slide = compiled.source.can_read_again and not (caches or own.variables or own.is_random)
        settings = settings._replace(
            root=("growing", caches) if caches else settings.root, ports=ports, cells=cells,
            outputs=[spec.name for spec in self.outputs], overlaps=overlap and can_slide,
        )  # fmt: skip
        self._native = compiled.session(settings, workspaces)
        if own.is_random and seed is not None:
            import random

            number = seed.seed if isinstance(seed, Series) else seed
            self._native.seed(random.Random(number).getrandbits(63), isinstance(seed, Series))

    @property
    def arena_bytes(self) -> int:
        return self._native.arena_bytes

    def reset(self) -> None:
        """Forgets all earlier calls."""
        self._native.reset()

    def run(self, inputs: Arrays, out: Arrays | None = None) -> dict[str, Array]:
        """As `Model.run`. A fed-back input need not be given, and giving it sets it. Its output is not returned."""
        ticket = object()
        try:
            results = self._native.run(inputs, out, ticket)
            return self._run_unusual(inputs, out, ticket) if results is None else results
        except RunError as error:
            raise self._compiled.worded(error, inputs.values(), out) from None
        except BaseException:
            self._native.undo(ticket)
            raise

    def __call__(self, *inputs: Array) -> Any:
        """Takes the inputs that are not fed back, or else all of them, in order."""
        ticket = object()
        try:
            results = self._native.run_in_order(inputs, ticket)
            return self._call_unusual(inputs, ticket) if results is None else results
        except RunError as error:
            raise self._compiled.worded(error) from None
        except BaseException:
            self._native.undo(ticket)
            raise

    def __copy__(self) -> Session:
        """Another stream, which goes on from where this one is."""
        other = object.__new__(Session)
        vars(other).update(vars(self), _native=self._native.copy())
        return other

    def __deepcopy__(self, memo: object) -> Session:
        return self.__copy__()

    # The rest is for the package's own use.

    def run_with(self, ticket: object, inputs: dict[str, Array], out: dict[str, Array] | None) -> dict[str, Array]:
        """For a caller that has more to do before its own call has succeeded, and must `undo` this if it does not."""
        try:
            results = self._native.run(inputs, out, ticket)
            return self._run_unusual(inputs, out, ticket) if results is None else results
        except RunError as error:
            raise self._compiled.worded(error, inputs.values(), out) from None

    def undo(self, ticket: object) -> None:
        self._native.undo(ticket)

    def variables(self) -> dict[str, Array]:
        state = self._native.state()
        return {variable.key: state[variable.before] for variable in self._compiled.description.variables}

    def set_variables(self, values: Arrays) -> None:
        """The others stay as they are."""
        own = self._compiled.description.variables
        self._native.set_state({variable.before: values[variable.key] for variable in own if variable.key in values})

    def profile(self, inputs: Arrays) -> list[Layer]:
        from pineon.runtime.layers import timed_layers

        try:
            return timed_layers(self._native.profile(self._usual(inputs)))
        except RunError as error:
            raise self._compiled.worded(error) from None

    def _usual(self, inputs: Arrays) -> dict[str, Array]:
        from pineon.runtime.checks import usual_inputs

        return usual_inputs(inputs, self._compiled.description, self._feedback, self._orders, self._native.state())

    def _run_unusual(self, inputs: Arrays, out: Arrays | None, ticket: object) -> dict[str, Array]:
        """The extension takes only a dict of dense arrays that are right. This says what is wrong, or makes them so."""
        from pineon.runtime.checks import usual_outputs

        usual = self._usual(inputs)
        results = self._native.run(usual, usual_outputs(out, self.outputs, inputs), ticket)
        if results is None:
            raise ArgumentError("the session's state changed during the call; give each thread a session of its own")
        return results

    def _call_unusual(self, inputs: tuple[Array, ...], ticket: object) -> Any:
        from pineon.graph.inputs import by_position, in_order

        all_inputs = self._compiled.description.inputs
        specs = all_inputs if len(inputs) == len(all_inputs) else self.inputs
        return in_order(self._run_unusual(by_position(inputs, specs), None, ticket), self.outputs)

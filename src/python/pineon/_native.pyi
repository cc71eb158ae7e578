from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias, final

from numpy.typing import NDArray

_Type: TypeAlias = tuple[Sequence[int], Any]  # shape, numpy.dtype
_Operand: TypeAlias = tuple[int, int, int]  # buffer, offset in bytes, pixel stride in bytes or 0 for dense
_Port: TypeAlias = tuple[str, Sequence[int], Any]  # name, shape, numpy.dtype
_Step: TypeAlias = tuple[Operator, Sequence[_Operand], Sequence[_Operand]]

class RunFault(Exception):
    """A bad value met while running; `args` is (step, what, value, limit)."""

@final
class WeightCache:
    def __init__(self) -> None: ...

@final
class Operator:
    def __init__(
        self, name: str, inputs: Sequence[_Type], outputs: Sequence[_Type], attributes: Mapping[str, object]
    ) -> None: ...
    @property
    def inputs(self) -> list[tuple[tuple[int, ...], str]]: ...
    @property
    def outputs(self) -> list[tuple[tuple[int, ...], str]]: ...
    @property
    def rows(self) -> int: ...
    @property
    def strided(self) -> bool: ...
    @property
    def banded(self) -> bool: ...
    @property
    def scratch_bytes(self) -> int: ...
    @property
    def weight_bytes(self) -> int: ...
    @property
    def cycles(self) -> float: ...
    @property
    def multiply_adds(self) -> int: ...
    @property
    def kernels(self) -> list[str]: ...
    def input_rows(self, input: int, begin: int, end: int) -> tuple[int, int]: ...

@final
class Plan:
    def __init__(
        self,
        steps: Sequence[_Step],
        arguments: int,
        constants: Sequence[NDArray[Any]],
        arena_offsets: Sequence[int],
        arena_bytes: int,
        threads: int,
    ) -> None:
        """Buffers are numbered: the arguments of `run`, then the constants, then the places in the arena."""
    def run(self, *arguments: NDArray[Any]) -> None:
        """Arguments are C-contiguous, aligned and writable where a step writes; it raises ValueError otherwise."""
    def profile(self, *arguments: NDArray[Any]) -> list[float]:
        """Runs, and returns each step's seconds."""

class Shortcut:
    """A plan with its arguments' names and types. A call gives None, having written nothing, unless every array is a
    plain, dense and aligned one of its type, and each output is writable and overlaps no other argument."""

    def __init__(self, plan: Plan, inputs: Sequence[_Port], outputs: Sequence[_Port]) -> None: ...
    def run(self, inputs: object, out: object) -> dict[str, NDArray[Any]] | None: ...
    def run_one(self, x: NDArray[Any], out: object) -> NDArray[Any] | None:
        """Does not look at the shape and dtype of `x`."""

def fuse_chains(steps: Sequence[_Step], keep: Iterable[int], threads: int) -> list[tuple[_Step | None, int, int]]:
    """Each new step, or None for one that is left alone, with the first step that it covers and the end of them."""

def fuse_chain(steps: Sequence[_Step], band_rows: int, slabs: bool, strips: int) -> _Step: ...
def cpu() -> tuple[str, str]:
    """The instruction set and the core that operators are planned for."""

def detected_cpu() -> tuple[str, str]: ...
def assume_cpu(isa: str, core: str) -> None: ...
def little_cores() -> list[int]: ...
def survey_cores(root: str) -> tuple[str, tuple[int, int, int], list[int]]:
    """The big core, its first, own second and shared caches, and the little cores, from /proc and /sys under `root`."""

def cache_share(threads: int) -> int: ...
def kernels() -> list[str]:
    """Every row of the table, as family/variant/dtype/isa[/core]."""

def planned_kernels() -> list[str]:
    """The rows that this process's operators have used."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias, final

from numpy.typing import NDArray

_Type: TypeAlias = tuple[Sequence[int], Any]  # shape, numpy.dtype
_Operand: TypeAlias = tuple[int, int, int]  # buffer, offset in bytes, pixel stride in bytes or 0 for dense
_Step: TypeAlias = tuple[Operator, Sequence[_Operand], Sequence[_Operand]]

class RunFault(Exception):
    """A bad value met while running; `args` is (step, what, value, limit)."""

@final
class WeightCache:
    def __init__(self) -> None: ...
    @property
    def bytes(self) -> int: ...

@final
class Operator:
    recipe: Any  # set by `make`, where it `follows_sizes`
    cache: Any  # and where it packs weights
    def __init__(
        self, name: str, inputs: Sequence[_Type], outputs: Sequence[_Type], attributes: Mapping[str, object]
    ) -> None: ...
    @property
    def inputs(self) -> list[tuple[tuple[int, ...], str]]: ...
    @property
    def outputs(self) -> list[tuple[tuple[int, ...], str]]: ...
    @property
    def follows_sizes(self) -> bool: ...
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

@final
class Workspaces:
    def __init__(self) -> None: ...
    @property
    def bytes(self) -> int: ...

@final
class Fit:
    """A program at one set of sizes."""

    def run(self, workspaces: Workspaces, timed: bool, *arguments: NDArray[Any]) -> list[float]:
        """Takes the inputs and then the outputs. If `timed`, it gives the seconds of each of `covers`."""
    def run_one(
        self, workspaces: Workspaces, x: NDArray[Any], out: object, like_result: NDArray[Any]
    ) -> NDArray[Any] | None:
        """None, having written nothing, unless the arrays are plain, dense, aligned and apart. Trusts `x`'s type."""
    def operator(self, recipe: int) -> Operator: ...
    def number(self, slot: int) -> int: ...
    @property
    def outputs(self) -> list[tuple[tuple[int, ...], str]]: ...
    @property
    def covers(self) -> list[tuple[int, int]]:
        """The runs of the program's steps that go together."""
    @property
    def workspace_bytes(self) -> int: ...
    @property
    def used(self) -> tuple[float, float, float, float]:
        """Bytes of arena and outputs, bytes of the largest scratch, multiply-adds, and work."""

@final
class Program:
    def __init__(self, parts: dict[str, Any]) -> None: ...
    def allow(self, memory: float, scratch: float, multiply_adds: float, work: float) -> None: ...
    def fit(self, inputs: list[NDArray[Any]]) -> Fit | None:
        """None if it does not hold for these sizes. It reads the elements only of the valued inputs."""
    def run(
        self, inputs: object, out: object, workspaces: Workspaces, keys: dict[str, Any], state: dict[Any, NDArray[Any]]
    ) -> dict[str, NDArray[Any]] | None:
        """The usual call, by name. None, having written nothing, if anything about the arrays is unusual.

        The inputs and outputs that have `keys` are read from `state`, and left there.
        """

def fuse_chains(steps: Sequence[_Step], keep: Iterable[int], threads: int) -> list[tuple[_Step | None, int, int]]:
    """Each new step, or None for one that is left alone, with the first step that it covers and the end of them."""

def fuse_chain(steps: Sequence[_Step], band_rows: int, slabs: bool, strips: int) -> _Step: ...
def cut_of(chain: Operator) -> tuple[int, int, int]:
    """Its strips, slabs and bands."""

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

import builtins
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias, final

import numpy as np
from numpy.typing import NDArray

_Type: TypeAlias = tuple[Sequence[int], Any]  # shape, numpy.dtype
_Operand: TypeAlias = tuple[int, int, int]  # buffer, offset in bytes, pixel stride in bytes or 0 for dense
_Step: TypeAlias = tuple[Operator, Sequence[_Operand], Sequence[_Operand]]

class RunFault(Exception):
    """A bad value met while running; `args` is (step, what, value, limit)."""

class WeightsNeeded(Exception):
    """An operator was given only the type of its weights, and none of their packings suits it."""

class RunError(Exception):
    """What a session's run met; `args` is its kind, and then its names and numbers."""

@final
class Entry:
    """Bytes that never change."""

    def __init__(self, array: NDArray[Any]) -> None: ...
    @staticmethod
    def borrowing(array: NDArray[Any]) -> Entry:
        """With no copy, and so not aligned. It is only for writing to a cache."""
    @property
    def format(self) -> str: ...
    @property
    def identity(self) -> int: ...
    @property
    def bytes(self) -> NDArray[Any]: ...

@final
class Packings:
    may_consume: bool
    def __init__(self, *entries: Entry) -> None: ...
    @property
    def entries(self) -> list[Entry]: ...
    @property
    def has_consumed(self) -> bool: ...
    @property
    def is_used(self) -> bool:
        """Whether anything else refers to one of its entries."""
    def hold(self, array: NDArray[Any]) -> None: ...

@final
class Data:
    """Plain data, encoded. A dict is a list of pairs, and a function stands for what it gives."""

    def __init__(self, value: object) -> None: ...
    def value(self) -> Any:
        """Lists come back as tuples, a `TensorType` as a pair, and a bool as an int."""
    @property
    def bytes(self) -> builtins.bytes: ...
    @property
    def entries(self) -> list[Entry]: ...

@final
class Operator:
    recipe: Any  # set by `make`
    def __init__(
        self, name: str, inputs: Sequence[_Type], outputs: Sequence[_Type], attributes: Mapping[str, object]
    ) -> None: ...
    @property
    def inputs(self) -> list[tuple[tuple[int, ...], np.dtype[Any]]]: ...
    @property
    def outputs(self) -> list[tuple[tuple[int, ...], np.dtype[Any]]]: ...
    @property
    def packed(self) -> Entry: ...
    @property
    def recall(self) -> int:
        """How well it can `unpack`: 0 is not at all, 1 to rounding, and 2 exactly."""
    def unpack(self, array: str) -> NDArray[Any]: ...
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
class Model:
    def __init__(self, threads: int, usage: Sequence[float], turns: int, data: Data | None) -> None:
        """`usage` is the most memory, scratch, multiply-adds and cycles."""
    def data(self) -> Data: ...

@final
class Fitted:
    """A program at one set of sizes."""

    def layers(self) -> list[Any]: ...
    @property
    def workspace_bytes(self) -> int: ...
    @property
    def is_whole(self) -> bool: ...

@final
class Session:
    """Each way to run gives None, having changed nothing, if anything about the arrays is unusual or wrong."""

    def __init__(self, model: Model, settings: Data, workspaces: Workspaces | None, compiler: object) -> None: ...
    def run(self, inputs: object, out: object, ticket: object) -> dict[str, NDArray[Any]] | None: ...
    def run_in_order(self, inputs: tuple[Any, ...], ticket: object) -> Any: ...
    def run_on_bytes(self, inputs: tuple[Any, ...], out: object, like_result: NDArray[Any]) -> NDArray[Any] | None: ...
    def profile(self, inputs: object) -> Any: ...
    def fit(self, shapes: dict[str, Any]) -> Fitted: ...
    def output_types(self, fitted: Fitted) -> dict[str, _Type]: ...
    def undo(self, ticket: object) -> None:
        """Takes back the last call, if it came with this ticket."""
    def state(self) -> dict[str, NDArray[Any]]: ...
    def set_state(self, arrays: dict[str, NDArray[Any]]) -> None:
        """By the names of the inputs. The others start afresh."""
    def copy(self) -> Session: ...
    def reset(self) -> None: ...
    def seed(self, key: int, advances: bool) -> None: ...
    @property
    def arena_bytes(self) -> int: ...

def checksum(array: NDArray[Any]) -> int: ...
def give_back(array: NDArray[Any]) -> None:
    """Its whole pages, which must be in a private anonymous mapping. They then read as zeros."""

def give_back_free_heap() -> None: ...
def plans_made() -> int: ...
def read_cache_entry(folder: bytes) -> tuple[Data, list[tuple[str, int, int]]]: ...
def taps(inputs: int, positions: NDArray[Any], is_linear: bool) -> tuple[NDArray[Any], NDArray[Any]]: ...
def fuse_chains(steps: Sequence[_Step], keep: Iterable[int], threads: int) -> list[tuple[_Step | None, int, int]]:
    """Each new step, or None for one that is left alone, with the first step that it covers and the end of them."""

def fuse_chain(steps: Sequence[_Step], band_rows: int, slabs: bool, strips: int) -> _Step: ...
def cut_of(chain: Operator) -> tuple[int, int, int]:
    """Its strips, slabs and bands."""

def cpu() -> tuple[str, str]:
    """The instruction set and the core that operators are planned for."""

def detected_cpu() -> tuple[str, str]: ...
def assume_cpu(isa: str, core: str) -> None: ...
def cores() -> dict[str, bool]:
    """The rows of the tuning table, and whether each is for an in-order core."""

def little_cores() -> list[int]: ...
def survey_cores(root: str) -> tuple[str, tuple[int, int, int], list[int]]:
    """The big core, its first, own second and shared caches, and the little cores, from /proc and /sys under `root`."""

def cache_sizes() -> tuple[int, int, int]: ...
def kernels() -> list[str]:
    """Every row of the table, as family/variant/dtype/isa[/in-order]."""

def usable_kernels() -> list[str]: ...
def planned_kernels() -> list[str]:
    """The rows that this process's operators have used."""

def onnxruntime_functions() -> dict[str, int]: ...

"""Measurements, and the tab-separated files that hold them."""

from __future__ import annotations

import csv
import fcntl
import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from benchmarks.workloads import WORKLOADS

PEERS_FILE = Path(__file__).with_name("peers.tsv")
RESULTS_FILE = Path(__file__).with_name("results.tsv")


class Setting(NamedTuple):
    board: str
    threads: int
    precision: str

    def __str__(self) -> str:
        threads = f"{self.threads} thread{'s' * (self.threads > 1)}"
        return f"{self.board}, {threads}" + ", fp16" * (self.precision == "fp16")


class Row(NamedTuple):
    workload: str
    board: str
    threads: int
    precision: str
    runtime: str
    ms: float
    dram_mb: float | None = None
    total: float | None = None
    multiply_adds: float | None = None
    peak_mb: float | None = None

    @property
    def setting(self) -> Setting:
        return Setting(self.board, self.threads, self.precision)

    @property
    def key(self) -> tuple[Setting, int, str]:
        return self.setting, list(WORKLOADS).index(self.workload), self.runtime


def _number(text: str) -> float | None:
    return int(text) if text.isdecimal() else float(text) if text else None


def read(path: Path) -> list[Row]:
    if not path.exists():
        return []
    with path.open(newline="") as file:
        _header, *lines = csv.reader(file, delimiter="\t")
    return [
        Row(workload, board, int(threads), precision, runtime, float(ms), *map(_number, rest))
        for workload, board, threads, precision, runtime, ms, *rest in lines
    ]


def save(path: Path, rows: Iterable[Row]) -> None:
    """Adds the rows, each in the place of an earlier measurement of the same thing."""
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)  # several runs may finish at once
        newest = {row.key: row for row in (*read(path), *rows)}
        draft = path.with_suffix(".new")
        with draft.open("w", newline="") as file:
            writer = csv.writer(file, delimiter="\t", lineterminator="\n")
            writer.writerows([Row._fields, *(newest[key] for key in sorted(newest))])
        draft.replace(path)
    finally:
        os.close(folder)

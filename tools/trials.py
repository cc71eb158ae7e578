"""One runtime on one workload, timed in a process of its own."""

from __future__ import annotations

import json
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from benchmarks.results import Row, Setting
from benchmarks.workloads import WORKLOADS, Workload
from tools.shell import TOP, Failure, Word, run, show

_HAVE_FP16 = ("pineon", "ncnn", "mnn", "openvino")


class Trial(NamedTuple):
    workload: str
    setting: Setting
    runtime: str
    file: Word = ""


def trials_of(workload: Workload, settings: list[Setting], files: Mapping[str, Word]) -> Iterator[Trial]:
    """`files` are by runtime."""
    for setting in dict.fromkeys(each._replace(threads=workload.threads or each.threads) for each in settings):
        half = setting.precision == "fp16"
        if half and not workload.is_float and not workload.in_fp16:
            continue
        # OpenVINO is a rival only in float networks on a Pi 5. Under pisim it never finishes with an int8 one.
        has_openvino = setting.board == "pi5" and workload.is_network and workload.is_float
        for runtime, file in files.items():
            if (not half or runtime in _HAVE_FP16) and (runtime != "openvino" or has_openvino):
                yield Trial(workload.name, setting, runtime, file)


def measure(trial: Trial, python: list[Word], folders: list[Path], profile: bool = False) -> Row | None:
    workload, setting, runtime, file = trial
    command = [*python, "-m", "benchmarks.measure", workload, runtime, setting.precision, file, str(setting.threads)]
    environment = {"PYTHONPATH": ":".join(map(str, [*folders, TOP])), "PYTHONDONTWRITEBYTECODE": ""}
    try:
        with tempfile.TemporaryDirectory() as cache:
            environment["PINEON_CACHE"] = cache if WORKLOADS[workload].is_cached else ""
            if WORKLOADS[workload].starts:  # leaves the cache's entry, and the byte code that an install would have
                run(*command, "--untimed", env=environment)
            lines = run(*command, *["--profile"] * (profile and runtime == "pineon"), env=environment).splitlines()
    except Failure as failure:
        show(f"{workload} failed in {runtime} on {setting}:\n{str(failure)[-1500:]}")
        return None
    figures = next(line for line in lines if line.startswith('{"ms"'))
    row = Row(workload, *setting, runtime, **json.loads(figures))
    show("\n".join([f"{workload} in {runtime} on {setting}: {row.ms:.3f} ms", *lines[:-1] * profile]))
    return row

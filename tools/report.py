"""Times the installed pineon and whichever peers install, by the clock, and prints a report to paste.

Run it on a Pi, in a clone, with the Python that has pineon. Nothing is installed into that environment.
"""

from __future__ import annotations

import argparse
import contextlib
import functools
import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks import results, tables, workloads
from benchmarks.compare import compare
from benchmarks.results import Row, Setting
from benchmarks.workloads import Workload
from tools import bench_files, corpus
from tools.shell import BUILD, CACHE, CORPUS, TOP, Failure, Word, run, say, show
from tools.trials import Trial, measure, trials_of

_BOARDS = {"cortex-a53": "pi3", "cortex-a72": "pi4", "cortex-a76": "pi5"}
_PACKAGES = {"litert": "ai-edge-litert", "mnn": "MNN"}
_LISTS = ("peers", "peers-no-deps", "formats", "converters-no-deps")
_PIP = [sys.executable, "-m", "pip", "--disable-pip-version-check"]
_left_out: list[str] = []


@contextlib.contextmanager
def _or_leave_out(what: str) -> Iterator[None]:
    try:
        yield
    except Failure as failure:
        show(str(failure)[-500:])
        _left_out.append(what)


@functools.cache
def _installed(package: str) -> Path | None:
    """Each in a folder of its own, so that one which has no wheel here costs only itself."""
    list_name, requirement = next(
        (name, line)
        for name in _LISTS
        for line in (TOP / f"tools/requirements/{name}.txt").read_text().splitlines()
        if line.partition("==")[0] == package
    )
    folder = CACHE / "report" / sys.implementation.cache_tag / requirement
    if not folder.exists():
        say(f"installing {requirement} into {folder}")
        draft, options = folder.with_name("draft"), ["--no-deps"] * list_name.endswith("no-deps")
        with _or_leave_out(f"{package}, which did not install"):
            run(
                *_PIP, "install", "--only-binary=:all:", "--no-compile", "--upgrade", *options, "-t", draft, requirement
            )
            draft.rename(folder)
    return folder if folder.exists() else None


def _run_with(packages: list[str], *arguments: Word) -> None:
    folders = [*map(_installed, packages)]
    if None in folders:
        raise Failure(f"that needs {' and '.join(packages)}")
    run(sys.executable, *arguments, env={"PYTHONPATH": ":".join(map(str, folders))})


def _convert(peer: str, name: str, source: Path) -> None:
    with contextlib.suppress(Failure):
        _run_with(["pnnx" if peer == "ncnn" else "MNN"], "-m", "benchmarks.convert", peer, name, source)
    if not bench_files.converted(peer, source).exists():
        _left_out.append(f"{name} in {_PACKAGES.get(peer, peer)}, whose converter did not run")


def _originals(workload: Workload) -> dict[str, Path]:
    """Exporting YOLO takes PyTorch, so it is timed only if its file has been copied here."""
    files = bench_files.places(workload)
    if all(map(Path.exists, files.values())):
        return files
    with _or_leave_out(f"{workload.name}, whose file could not be fetched or written"):
        if file := corpus.listed().get(f"models/{workload.published}"):
            return {Path(file.file).suffix[1:]: corpus.fetch(file, CORPUS, _PIP)}
        if not workload.published:
            _run_with(["ai-edge-litert", "onnx"], TOP / "benchmarks/make_workloads.py", files["onnx"].parent)
            return files
    return {}


def _timed(trial: Trial) -> Row | None:
    package = _PACKAGES.get(trial.runtime, trial.runtime)
    folders = [] if trial.runtime == "pineon" else [_installed(package)]
    if None in folders:
        return None
    if not (row := measure(trial, [sys.executable], [*filter(None, folders)])):
        _left_out.append(f"{trial.workload} in {package} ({trial.setting.precision}), which failed")
    return row


def _text(info: dict[str, object], rows: list[Row]) -> str:
    ours, peers = ([row for row in rows if (row.runtime == "pineon") == is_ours] for is_ours in (True, False))
    modelled = compare(results.read(results.RESULTS_FILE), results.read(results.PEERS_FILE))
    facts = ("board", "core", "isa", "system", "pineon", "python", "numpy")
    parts = [", ".join(f"{name}: {info[name]}" for name in facts if info[name])]
    parts += ["**This ran in an emulator, so the clock's times mean nothing.**"] * bool(info["emulated"])
    for setting, comparisons in compare(ours, peers).items():
        parts.append(f"{setting}\n\n{tables.beside_modelled(comparisons, modelled.get(setting, []))}")
    parts += [f"Left out: {'; '.join(_left_out)}."] * bool(_left_out)
    with contextlib.suppress(OSError, Failure):  # a hot or underpowered Pi slows its clock
        parts.append(re.sub(r"\s+", " ", f"vcgencmd: {run('vcgencmd', 'get_throttled')}"))
    return "\n\n".join(parts)


def main() -> None:
    names = [name for name, workload in workloads.WORKLOADS.items() if workload.is_network]
    parser = argparse.ArgumentParser(prog="python -m tools.report", description=__doc__)
    parser.add_argument("networks", nargs="*", metavar="NETWORK", help=f"of {', '.join(names)}; default: all to be had")
    chosen = parser.parse_args().networks
    if unknown := [name for name in chosen if name not in names]:
        parser.error(f"no network is called {unknown[0]!r}; choose from {', '.join(names)}")
    info = json.loads(run(sys.executable, "-m", "pineon", "info", "--json"))
    precisions = ("exact", "fp16") if info["isa"] == "neon-v8.2" else ("exact",)
    settings = [Setting(_BOARDS.get(info["core"], "this machine"), 4, precision) for precision in precisions]
    rows: list[Row] = []
    for workload in workloads.select(chosen or names):
        if originals := _originals(workload):
            files = {"pineon": next(iter(originals.values())), **bench_files.for_peers(workload, originals, _convert)}
            rows += filter(None, map(_timed, trials_of(workload, settings, files)))
        elif chosen:
            _left_out.append(f"{workload.name}, since there is no {next(iter(bench_files.places(workload).values()))}")
    text = _text(info, rows)
    BUILD.mkdir(exist_ok=True)
    (BUILD / "report.md").write_text(f"{text}\n")
    show(f"\n{text}\n")
    say("the report is also in build/report.md")


if __name__ == "__main__":
    try:
        main()
    except Failure as failure:
        sys.exit(str(failure))

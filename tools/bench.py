"""Times pineon beside the peers: on modelled boards under pisim, or on this Arm machine by the clock."""

from __future__ import annotations

import argparse
import json
import platform
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from benchmarks import publish, results, tables, workloads
from benchmarks.compare import compare
from benchmarks.results import Row, Setting
from tools import bench_files, pisim, provision, wheels
from tools.shell import BUILD, CACHE, CORES, CORPUS, TOP, Failure, Word, run, say, show
from tools.targets import BOOKWORM_64

_THIS_MACHINE = "this machine"


class Trial(NamedTuple):
    workload: str
    setting: Setting
    runtime: str
    file: Word = ""


def add_options(parser: argparse.ArgumentParser) -> None:
    groups = ", ".join([*workloads.GROUPS, "networks", "all"])
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=f"names, or {groups}; default: layers")
    parser.add_argument("-b", "--boards", nargs="+", choices=pisim.BOARDS, help="default: pi4 pi5; on Arm, the clock")
    parser.add_argument("-t", "--threads", nargs="+", type=int, choices=(1, 2, 3, 4), default=[4])
    parser.add_argument("-p", "--precision", nargs="+", choices=("exact", "fp16"), default=["exact"])
    parser.add_argument("--format", choices=("tflite", "onnx"), default="tflite", help="where a workload has both")
    parser.add_argument("--in-tree", action="store_true", help="build nothing: use the extension in src/python/pineon")
    parser.add_argument("--peers", action="store_true", help="also time the peers where they have no saved figure")
    parser.add_argument("--profile", action="store_true", help="print where the modelled cycles go")
    parser.add_argument("--save", action="store_true", help="keep the modelled figures, and update the documents")
    parser.add_argument("--resume", action="store_true", help="with --save, skip what already has a kept figure")
    parser.add_argument(
        "--saved", action="store_true", help="time nothing: print the kept figures, update the documents"
    )
    parser.add_argument("-j", "--jobs", type=int, default=CORES, help="modelled runs at once")


def _settings(options: argparse.Namespace, boards: list[str]) -> list[Setting]:
    every = [Setting(b, t, p) for b in boards for t in options.threads for p in options.precision]
    settings = [s for s in every if s.precision == "exact" or s.board in ("pi5", _THIS_MACHINE)]
    if not settings:
        raise Failure("of the modelled boards only pi5 has fp16")
    return settings


def _trials(
    workload: workloads.Workload, settings: list[Setting], kind: str, known: list[Row] | None
) -> Iterator[Trial]:
    """Ours, and the peers' that are not `known`; None leaves the peers out."""
    files: dict[str, Word] = {"pineon": "", "opencv": ""}
    if workload.group != "frames":
        if not (originals := bench_files.originals(workload)):
            say(f"leaving out {workload.name}: {workload.published} is not in {CORPUS / 'models'} (PINEON_CORPUS)")
            return
        files = {"pineon": originals.get(kind) or next(iter(originals.values()))}
        files |= {} if known is None else bench_files.for_peers(workload)
    measured = {(row.workload, row.setting, row.runtime) for row in known or ()}
    for setting in dict.fromkeys(each._replace(threads=workload.threads or each.threads) for each in settings):
        half = setting.precision == "fp16"
        if half and workload.group not in ("layers", "float") and not workload.in_fp16:
            continue
        for runtime, file in files.items():
            trial = Trial(workload.name, setting, runtime, file)
            wanted = known is not None and trial[:3] not in measured and (not half or runtime in ("ncnn", "mnn"))
            if runtime == "pineon" or wanted:
                yield trial


def _measure(trial: Trial, python: list[Word], package: Path, profile: bool) -> Row | None:
    workload, setting, runtime, file = trial
    command = [*python, "-m", "benchmarks.measure", workload, runtime, setting.precision, file, str(setting.threads)]
    environment = {"PYTHONPATH": f"{package}:{TOP}", "PYTHONDONTWRITEBYTECODE": ""}
    try:
        if workload == "startup":
            run(*command, env=environment)  # leaves the byte code that an install would have written
        lines = run(*command, *["--profile"] * (profile and runtime == "pineon"), env=environment).splitlines()
    except Failure as failure:
        show(f"{workload} failed in {runtime} on {setting}:\n{str(failure)[-1500:]}")
        return None
    figures = next(line for line in lines if line.startswith('{"ms"'))
    row = Row(workload, *setting, runtime, **json.loads(figures))
    show("\n".join([f"{workload} in {runtime} on {setting}: {row.ms:.3f} ms", *lines[:-1] * profile]))
    return row


def _report(ours: list[Row], peers: list[Row]) -> None:
    by_setting = compare(ours, peers)
    several = tables.summary(by_setting) if len(by_setting) > 1 else ""
    for text in filter(
        None, (tables.details(by_setting), several, tables.voice(by_setting), tables.startup(by_setting))
    ):
        show(f"\n{text}")
    method = "by the clock" if any(row.board == _THIS_MACHINE for row in ours) else "modelled by pisim"
    show(f"\nTimes are {method}. The ratio is the fastest peer's time over ours: above 1, pineon leads.")


def _run_trials(options: argparse.Namespace, trials: list[Trial], by_clock: bool) -> list[Row | None]:
    package = TOP / "src/python"
    if not options.in_tree:
        package = wheels.unpack(wheels.native() if by_clock else wheels.cross(BOOKWORM_64, strip=False))
    if by_clock:
        python = provision.venv(CACHE / "peers", "peers", "peers-no-deps") / "python"
        return [_measure(trial, [python], package, profile=False) for trial in trials]
    pisim.set_up(peers=options.peers)

    def modelled(trial: Trial) -> Row | None:
        row = _measure(trial, pisim.python(trial.setting.board), package, options.profile)
        if row and options.save:  # at once, since the whole list takes hours
            results.save(results.RESULTS_FILE if row.runtime == "pineon" else results.PEERS_FILE, [row])
        return row

    with ThreadPoolExecutor(max(1, options.jobs)) as pool:
        return list(pool.map(modelled, trials))


def main(options: argparse.Namespace) -> None:
    if options.saved:
        publish.publish()
        _report(results.read(results.RESULTS_FILE), results.read(results.PEERS_FILE))
        return
    try:
        chosen = workloads.select(options.workloads or ["layers"])
    except ValueError as error:
        raise Failure(error) from None
    by_clock = not options.boards and platform.machine() != "x86_64"
    settings = _settings(options, [_THIS_MACHINE] if by_clock else options.boards or ["pi4", "pi5"])
    peers = [] if by_clock else results.read(results.PEERS_FILE)
    known = peers if by_clock or options.peers else None
    trials = [trial for workload in chosen for trial in _trials(workload, settings, options.format, known)]
    if options.resume:
        kept = {(row.workload, row.setting, row.runtime) for row in results.read(results.RESULTS_FILE)}
        trials = [trial for trial in trials if trial[:3] not in kept]
    rows = _run_trials(options, trials, by_clock)

    ours = [row for row in rows if row and row.runtime == "pineon"]
    theirs = [row for row in rows if row and row.runtime != "pineon"]
    if by_clock:
        BUILD.mkdir(exist_ok=True)
        results.save(BUILD / "bench.tsv", ours + theirs)
    elif options.save:
        publish.publish()
    _report(ours, peers + theirs)
    if None in rows:
        raise Failure(f"{rows.count(None)} of {len(rows)} runs failed")

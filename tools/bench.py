"""Times pineon beside the peers, on modelled boards under pisim."""

from __future__ import annotations

import argparse
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor

from benchmarks import publish, results, tables, workloads
from benchmarks.compare import compare
from benchmarks.results import Row, Setting
from tools import bench_files, pisim, wheels
from tools.shell import CORES, TOP, Failure, Word, say, show
from tools.targets import BOOKWORM_64
from tools.trials import Trial, measure, trials_of


def add_options(parser: argparse.ArgumentParser) -> None:
    groups = ", ".join([*workloads.GROUPS, "networks", "all"])
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=f"names, or {groups}; default: layers")
    parser.add_argument(
        "-b", "--boards", nargs="+", choices=pisim.BOARDS, default=["pi4", "pi5"], help="default: pi4 pi5"
    )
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


def _settings(options: argparse.Namespace) -> list[Setting]:
    every = [Setting(b, t, p) for b in options.boards for t in options.threads for p in options.precision]
    settings = [s for s in every if s.precision == "exact" or s.board == "pi5"]
    if not settings:
        raise Failure("of the modelled boards only pi5 has fp16")
    return settings


def _files(workload: workloads.Workload, options: argparse.Namespace) -> Mapping[str, Word]:
    """By runtime."""
    if workload.group == "frames":
        return dict.fromkeys(["pineon", *["opencv"] * options.peers], "")
    if not (originals := bench_files.originals(workload)):
        say(f"leaving out {workload.name}: {workload.published} is absent; CONTRIBUTING.md says where it comes from")
        return {}
    ours = {"pineon": originals.get(options.format) or next(iter(originals.values()))}
    return ours | bench_files.for_peers(workload, originals) if options.peers and not workload.is_cached else ours


def _report(ours: list[Row], peers: list[Row]) -> None:
    by_setting = compare(ours, peers)
    several = tables.summary(by_setting) if len(by_setting) > 1 else ""
    for text in filter(
        None, (tables.details(by_setting), several, tables.voice(by_setting), tables.startup(by_setting))
    ):
        show(f"\n{text}")
    show("\nTimes are modelled by pisim. The ratio is the fastest peer's time over ours: above 1, pineon leads.")


def _run_trials(options: argparse.Namespace, trials: list[Trial]) -> list[Row | None]:
    package = TOP / "src/python" if options.in_tree else wheels.unpack(wheels.cross(BOOKWORM_64, strip=False))

    def modelled(trial: Trial) -> Row | None:
        row = measure(trial, pisim.python(trial.setting.board), [package], options.profile)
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
    pisim.set_up(peers=options.peers)
    settings, peers = _settings(options), results.read(results.PEERS_FILE)
    kept = [*peers, *results.read(results.RESULTS_FILE) * options.resume]
    done = {(row.workload, row.setting, row.runtime) for row in kept}
    trials = [trial for workload in chosen for trial in trials_of(workload, settings, _files(workload, options))]
    rows = _run_trials(options, [trial for trial in trials if trial[:3] not in done])

    ours = [row for row in rows if row and row.runtime == "pineon"]
    theirs = [row for row in rows if row and row.runtime != "pineon"]
    if options.save:
        publish.publish()
    _report(ours, peers + theirs)
    if None in rows:
        raise Failure(f"{rows.count(None)} of {len(rows)} runs failed")

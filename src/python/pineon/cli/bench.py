"""`pineon bench`."""

from __future__ import annotations

import argparse
import resource
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from pineon.cli import bench_language, console
from pineon.cli.arrays import read_arrays
from pineon.cli.console import CommandError, amount, say
from pineon.cli.info import is_emulated
from pineon.cli.models import input_shapes, layer_report, load_model
from pineon.graph.specs import TensorSpec
from pineon.machine import cpu_info
from pineon.model import Model
from pineon.native.base import Array

_SECONDS, _FEWEST_RUNS, _MOST_RUNS = 2, 3, 1000
_PROFILE_RUNS = 5
_PERCENTILES = {"min": 0, "p50": 50, "p90": 90, "p99": 99, "max": 100}


def _sample(spec: TensorSpec, shape: tuple[int, ...]) -> Array:
    """Noise for what looks like data. Wider integers may be indices, and stay 0."""
    if spec.dtype.kind != "f" and (spec.dtype.kind == "b" or spec.dtype.itemsize > 1):
        return spec.zeros(shape)
    noise = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    return noise.astype(spec.dtype) / spec.dtype.type(255) if spec.dtype.kind == "f" else noise.view(spec.dtype)


def _inputs(model: Model, options: argparse.Namespace) -> dict[str, Array]:
    if options.inputs is None:
        usual = [(None, bench_language.usual_shape(model))] if model.format == "gguf" else []
        shapes = input_shapes(model, options.shape or usual)
        return {spec.name: _sample(spec, shapes[spec.name]) for spec in model.inputs}
    if options.shape or not model.inputs:
        raise CommandError(f"{options.inputs} cannot be used with --shape, nor with a model that takes no input")
    try:
        inputs = read_arrays(options.inputs, model.inputs[0].name)
    except CommandError as error:
        raise CommandError(f"{options.inputs}: {error}") from None
    if missing := [repr(spec.name) for spec in model.inputs if spec.name not in inputs]:
        raise CommandError(f"{options.inputs} lacks {', '.join(missing)}; it has {', '.join(map(repr, inputs))}")
    return inputs


def _latencies(run: Callable[[], object], runs: int | None) -> list[float]:
    times: list[float] = []
    deadline = time.perf_counter() + _SECONDS
    while len(times) < (runs or _MOST_RUNS):
        start = time.perf_counter()
        if runs is None and len(times) >= _FEWEST_RUNS and start > deadline:
            break
        run()
        times.append(1000 * (time.perf_counter() - start))
    return times


def _latency(model: Model, inputs: dict[str, Array], options: argparse.Namespace) -> dict[str, Any]:
    for _ in range(options.warmup):
        model.run(inputs)
    times = _latencies(lambda: model.run(inputs), options.runs)
    ranks = {name: float(np.percentile(times, rank)) for name, rank in _PERCENTILES.items()}
    return {"runs": len(times), "latency_ms": ranks}


def _profile_row(step: dict[str, Any], total: float) -> list[str]:
    layer = console.tail(step["name"]), console.tail(step["op"], 32), console.shape_text(step["shape"])
    return [f"{step['ms']:.3f}", f"{step['ms'] / total:.1%}", *layer, " ".join(step["kernels"])]


def _print(report: dict[str, Any]) -> None:
    say(f"{report['model']}: {report['isa']} on {report['core']}, {report['threads']} threads, {report['precision']}")
    say(f"load     {report['load_ms']:.1f} ms")
    if rates := report.get("tokens_a_second"):
        say(f"prompt   {rates['prompt']:.1f} tokens a second, for {report['prompt_tokens']} of them")
        say(f"answer   {rates['answer']:.1f} tokens a second")
    else:
        latency = ", ".join(f"{name} {ms:.3f}" for name, ms in report["latency_ms"].items())
        say(f"latency  {latency} ms, over {report['runs']} runs")
    weights, arena, peak = (amount(report[name + "_bytes"], "B") for name in ("weight", "arena", "peak_process"))
    say(f"memory   {weights} of weights, {arena} working, {peak} at the process's peak")
    if "profile" in report:
        total = sum(step["ms"] for step in report["profile"]) or 1
        rows = (_profile_row(step, total) for step in report["profile"])
        say()
        console.say_table(["ms", "share", "layer", "op", "output", "kernels"], rows, numbers=(0, 1))
    if report["emulated"]:
        say("This CPU is emulated, so these times mean nothing about a real board.")


def main(options: argparse.Namespace) -> int:
    start = time.perf_counter()
    model = load_model(options)
    load_seconds = time.perf_counter() - start
    inputs = _inputs(model, options)
    start = time.perf_counter()
    model.output_types({spec.name: inputs[spec.name].shape for spec in model.inputs})  # compiles
    load_ms = 1000 * (load_seconds + time.perf_counter() - start)
    if model.format == "gguf":
        timing = bench_language.speeds(model, inputs["tokens"], options.warmup, options.runs)
        model.run(inputs)  # for the size of its arena
    else:
        timing = _latency(model, inputs, options)
    cpu, memory = cpu_info(), model.memory()
    report: dict[str, Any] = {
        "model": options.model,
        "isa": cpu.isa,
        "core": cpu.core,
        "threads": model.threads,
        "precision": model.precision,
        "emulated": is_emulated(),
        "load_ms": load_ms,
        **timing,
        "weight_bytes": memory.weights,
        "arena_bytes": memory.arena,
        "peak_process_bytes": 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss,
    }
    if options.profile:
        steps = model.profile(inputs, runs=min(timing["runs"], _PROFILE_RUNS))
        report["profile"] = [layer_report(step) | {"ms": 1000 * step.seconds} for step in steps]
    (console.say_json if options.json else _print)(report)
    return 0

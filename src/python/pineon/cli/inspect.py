"""`pineon inspect`."""

from __future__ import annotations

import argparse
from typing import Any

import numpy as np

from pineon import formats
from pineon.cli import console
from pineon.cli.console import amount, say, shape_text
from pineon.cli.models import FreeShapeError, input_shapes, layer_report, load_model
from pineon.errors import UnsupportedError
from pineon.graph.nodes import Graph
from pineon.graph.specs import TensorSpec
from pineon.model import Model


def _spec_report(spec: TensorSpec) -> dict[str, Any]:
    q = spec.quantization
    steps = q and {"scale": np.array(q.scale).tolist(), "zero_point": np.array(q.zero_point).tolist(), "axis": q.axis}
    return {"name": spec.name, "shape": spec.shape, "dtype": str(spec.dtype), "quantization": steps}


def _outline(path: str, model: Model | Graph) -> dict[str, Any]:
    return {
        "model": path,
        "format": model.format,
        "inputs": [_spec_report(spec) for spec in model.inputs],
        "outputs": [_spec_report(spec) for spec in model.outputs],
        "metadata": dict(model.metadata),
        "labels": len(model.labels),
        "unsupported": [],
    }


def _report(options: argparse.Namespace) -> dict[str, Any]:
    try:
        model = load_model(options)
    except UnsupportedError as error:
        problems = getattr(error, "problems", [str(error)])
        return _outline(options.model, formats.read(options.model)) | {"unsupported": problems}
    report = _outline(options.model, model)
    try:
        shapes = input_shapes(model, options.shape or ([(None, (1, 1))] if model.format == "gguf" else []))
    except FreeShapeError as error:
        console.note(f"no layers are listed, because {error}")
        return report
    layers, memory = model.layers(shapes), model.memory(shapes)
    known = shapes | {name: type.shape for name, type in model.output_types(shapes).items()}
    for spec in report["inputs"] + report["outputs"]:
        spec["shape"] = known.get(spec["name"], spec["shape"])
    return report | {
        "layers": [layer_report(layer) for layer in layers],
        "multiply_adds": sum(layer.multiply_adds for layer in layers),
        "weight_bytes": memory.weights,
        "arena_bytes": memory.arena,
    }


def _spec_row(side: str, spec: dict[str, Any]) -> list[str]:
    q, steps = spec["quantization"], ""
    if q:
        steps = f"scale {q['scale']:.6g}, zero point {q['zero_point']}" if q["axis"] is None else "for each channel"
    return [side, spec["name"], shape_text(spec["shape"]), spec["dtype"], steps]


def _layer_row(layer: dict[str, Any]) -> list[str]:
    return [
        console.tail(layer["name"]),
        layer["op"],
        f"{shape_text(layer['shape'])} {layer['dtype']}",
        " ".join(f"{before}+{after}" for before, after in layer["padding"] or ()),
        amount(layer["multiply_adds"]) if layer["multiply_adds"] else "",
        amount(layer["weight_bytes"], "B") if layer["weight_bytes"] else "",
        amount(layer["output_bytes"], "B"),
    ]


def _print(report: dict[str, Any]) -> None:
    say(f"{report['model']}: {report['format']}" + (f", with {report['labels']} labels" if report["labels"] else ""))
    for key, value in report["metadata"].items():
        if value:
            say(f"  {key}: {value if len(value) <= 100 else value[:97] + '...'}")
    say()
    specs = [_spec_row(side, spec) for side in ("input", "output") for spec in report[side + "s"]]
    console.say_table(["", "name", "shape", "dtype", "quantisation"], specs)
    if "layers" in report:
        say()
        heading = ["layer", "op", "output", "padding", "multiply-adds", "weights", "memory"]
        console.say_table(heading, map(_layer_row, report["layers"]), numbers=(4, 5, 6))
        say()
        say(
            f"{len(report['layers'])} layers, {amount(report['multiply_adds'])} multiply-adds, "
            f"{amount(report['weight_bytes'], 'B')} of weights, {amount(report['arena_bytes'], 'B')} of working memory"
        )
    if report["unsupported"]:
        say()
        say("pineon cannot run this model. It needs:")
        for problem in report["unsupported"]:
            say(f"  {problem}")


def main(options: argparse.Namespace) -> int:
    report = _report(options)
    (console.say_json if options.json else _print)(report)
    return console.UNSUPPORTED if report["unsupported"] else 0

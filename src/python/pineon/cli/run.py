"""`pineon run`."""

from __future__ import annotations

import argparse
import functools
from pathlib import Path
from typing import Any

import numpy as np

from pineon import _native
from pineon.cli import console
from pineon.cli.answers import Answer, Question, Scene, answer
from pineon.cli.arguments import OBJECT_TASKS
from pineon.cli.arrays import read_arrays, save_arrays
from pineon.cli.console import CommandError, say, shape_text
from pineon.cli.feeding import Feeder
from pineon.cli.files import Destination, find_inputs, has_pillow, is_array
from pineon.cli.label_files import embedded_labels, read_labels
from pineon.cli.models import load_model, usual_shape, zeros
from pineon.errors import Error
from pineon.graph.specs import TensorSpec
from pineon.native.base import Array
from pineon.ops.quantization import dequantize


def _real(spec: TensorSpec, array: Array) -> Array:
    if spec.quantization is not None and array.dtype.kind in "iu":
        return dequantize(array, spec.quantization)
    return array.astype(np.float32, copy=False) if array.dtype.kind in "fb" else array


def _summary(name: str, array: Array) -> dict[str, Any]:
    extremes = {"min": array.min().item(), "max": array.max().item()} if array.size else {}
    return {"name": name, "shape": array.shape, "dtype": str(array.dtype), **extremes}


class _Job:
    """One model, and all that is the same for each of its inputs."""

    def __init__(self, options: argparse.Namespace, inputs: list[Path], skipped: list[Path]) -> None:
        self._options = options
        self.notes: list[str] = []
        protected = [*inputs, *map(Path, filter(None, (options.model, options.labels)))]
        self._destination = Destination(options.output, inputs, protected) if options.output else None
        self._model = model = load_model(options)
        own = embedded_labels(model.labels, model.metadata)
        self._labels = read_labels(options.labels, self._note) if options.labels else own
        if skipped:
            self._note(
                f"skipping what is neither an array nor a photo that Pillow reads: {', '.join(map(str, skipped))}"
            )
        if not model.inputs:
            raise CommandError(f"{options.model} takes no input")
        if not all(map(is_array, inputs)):
            if not has_pillow():
                raise CommandError("reading photos needs Pillow: pip install pillow")
            self._note_preparation()

    @functools.cached_property
    def _feeder(self) -> Feeder:
        return Feeder(self._model, self._options)

    def _note(self, line: str) -> None:
        if line not in self.notes:
            self.notes.append(line)
            console.note(line)

    def _note_preparation(self) -> None:
        feeder = self._feeder
        recipe = f"{feeder.colours} with {feeder.normalization} --fit {feeder.fit}"
        if feeder.normalization.source == "assumed":
            self._note(f"the model does not say how to prepare a photo; assuming {recipe}")
        elif feeder.normalization.source == "metadata":
            self._note(f"normalising by the model's metadata: {recipe}")

    def _feed(self, path: Path) -> tuple[dict[str, Array], Scene | None]:
        scene = None
        if is_array(path):
            inputs = read_arrays(path, self._model.inputs[0].name)
        else:
            tensor, scene = self._feeder(path)
            inputs = {self._feeder.spec.name: tensor}
        missing = [spec for spec in self._model.inputs if spec.name not in inputs]
        if missing and path.suffix.lower() != ".npz":
            if any(spec.shape is None or None in spec.shape[1:] for spec in missing):
                raise CommandError("the model has other inputs, of free size; give them all by name in a .npz file")
            self._note(f"assuming zeros for {', '.join(spec.name for spec in missing)}")
            inputs |= {spec.name: zeros(spec, usual_shape(spec)) for spec in missing}
        return inputs, scene

    def _save(self, source: Path, target: Path, outputs: dict[str, Array], found: Answer, scene: Scene | None) -> None:
        if is_array(target):
            save_arrays(target, outputs)
        elif scene is None or found.task == "raw":
            raise CommandError("there is nothing to draw; end -o in .npz for the raw outputs, or choose a --task")
        else:
            from pineon.cli.drawing import draw
            from pineon.cli.photos import read_photo, save_photo

            save_photo(target, draw(found, scene, read_photo(source).pixels))

    def run(self, path: Path) -> dict[str, Any]:
        inputs, scene = self._feed(path)
        outputs = self._model.run(inputs)
        reals = [_real(spec, outputs[spec.name]) for spec in self._model.outputs]
        with np.errstate(all="ignore"):  # a model may give NaN
            found = answer(Question(reals, scene, self._labels, self._options, self._model.metadata, self._note))
        result = {"input": str(path), "task": found.task, "found": found.findings}
        if self._destination:
            target = self._destination.path_for(path, ".png" if scene and found.task != "raw" else ".npz")
            self._save(path, target, outputs, found, scene)
            result["saved"] = str(target)
        return result | {"outputs": [_summary(name, array) for name, array in outputs.items()]}


def _print(result: dict[str, Any]) -> None:
    say(result["input"])
    for finding in result["found"]:
        name = finding["label"] or f"class {finding['class']}"
        place = "  at ({:.0f}, {:.0f}) to ({:.0f}, {:.0f})".format(*finding["box"]) if "box" in finding else ""
        amount = f"{finding['share']:6.1%} of the picture" if "share" in finding else f"{finding['score']:6.1%}"
        say(f"  {amount}  {name}{place}")
    if result["task"] in OBJECT_TASKS and not result["found"]:
        say("  nothing found")
    if result["task"] in ("raw", "picture"):
        for output in result["outputs"]:
            extremes = f", from {output['min']:.6g} to {output['max']:.6g}" if "min" in output else ""
            say(f"  {output['name']}: {shape_text(output['shape'])} {output['dtype']}{extremes}")
    if "saved" in result:
        say(f"  saved {result['saved']}")


def main(options: argparse.Namespace) -> int:
    inputs, skipped = find_inputs(options.inputs)
    if len(inputs) == 1:
        inputs[0].stat()  # before the wait for the model
    job, status = _Job(options, inputs, skipped), 0
    results = []
    for path in console.with_progress(inputs):
        try:
            result = job.run(path)
        except (Error, OSError, MemoryError) as error:  # one bad file does not stop the rest
            reason = console.reason(error).removeprefix(f"{path}: ")
            console.note(f"error: {path}: {reason}")
            result, status = {"input": str(path), "error": reason}, console.exit_code(error)
        if options.json:
            results.append(result)
        elif "error" not in result:
            _print(result)
    kernels = sorted(_native.planned_kernels()) if options.kernels else []
    if options.json:
        report = {"model": options.model, "notes": job.notes, "results": results}
        console.say_json(report | ({"kernels": kernels} if options.kernels else {}))
    elif options.kernels:
        say("kernels")
        for kernel in kernels:
            say(f"  {kernel}")
    return status

"""`pineon run`."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Any

from pineon import _native
from pineon.cli import console
from pineon.cli.arrays import read_arrays, save_arrays
from pineon.cli.console import CommandError, say, shape_text
from pineon.cli.files import Destination, find_inputs, has_pillow, is_array, is_video
from pineon.cli.models import load_model
from pineon.errors import Error
from pineon.native.base import Array
from pineon.vision.errors import AmbiguousTaskError, UnknownTaskError
from pineon.vision.frames import Frame
from pineon.vision.names import NORMALIZATIONS
from pineon.vision.reader import Reader
from pineon.vision.results import Result
from pineon.vision.scene import Scene

_LARGE = 1 << 14  # a photo's side, for which a model that takes any size takes its largest


def _summary(name: str, array: Array) -> dict[str, Any]:
    extremes = {"min": array.min().item(), "max": array.max().item()} if array.size else {}
    return {"name": name, "shape": array.shape, "dtype": str(array.dtype), **extremes}


def _reader(options: argparse.Namespace) -> Reader:
    mean, std = NORMALIZATIONS[options.normalize] if options.normalize else (None, None)
    settings = {name: getattr(options, name) for name in ("task", "labels", "min_score", "iou", "top", "fit", "size")}
    colours = "BGR" if options.bgr else "RGB" if options.rgb else None
    return Reader(load_model(options), mean=options.mean or mean, std=options.std or std, to=colours, **settings)


class _Job:
    """One model, and all that is the same for each of its inputs."""

    def __init__(self, options: argparse.Namespace, inputs: list[Path], skipped: list[Path]) -> None:
        protected = [*inputs, *map(Path, filter(None, (options.model, options.labels)))]
        self._destination = Destination(options.output, inputs, protected) if options.output else None
        self.reader = reader = _reader(options)
        self._notes_shown = 0
        if skipped:
            names = ", ".join(map(str, skipped))
            reader.note(f"skipping what is neither an array nor a photo that Pillow reads: {names}")
        if not reader.model.inputs:
            raise CommandError(f"{options.model} takes no input")
        if not all(map(is_array, inputs)):
            if not has_pillow():
                raise CommandError("reading photos needs Pillow: pip install pillow")
            if reader.feeder().source == "metadata":
                reader.note(f"normalising by the model's metadata: {reader.feeder()}")
            elif reader.feeder().source == "family":
                reader.note(f"assuming what is usual for a model with these outputs: {reader.feeder()}")
        self.show_notes()

    def show_notes(self) -> None:
        for line in self.reader.notes[self._notes_shown :]:
            console.note(line)
        self._notes_shown = len(self.reader.notes)

    def _outputs(self, path: Path) -> tuple[dict[str, Array], Scene | None]:
        model = self.reader.model
        if is_array(path):
            name = model.inputs[0].name
            inputs = read_arrays(path, name)
            return model.run(inputs) if path.suffix.lower() == ".npz" else self.reader.run(name, inputs[name]), None
        from pineon.cli.photos import read_photo

        feeder = self.reader.feeder()
        pixels, extent = read_photo(path, least_side=2 * max(feeder.size_for((_LARGE, _LARGE))))
        scene = feeder.scene_for(extent)  # of the photo at its full size
        return feeder.feed(Frame(pixels), self.reader.run, scene.size)[0], scene

    def _save(self, source: Path, target: Path, result: Result) -> None:
        if is_array(target):
            save_arrays(target, result.outputs)
        elif is_array(source) or result.task == "raw":
            raise CommandError("there is nothing to draw; end -o in .npz for the raw outputs, or choose a --task")
        else:
            from pineon.cli.photos import read_photo, save_photo

            result.frame = Frame(read_photo(source).pixels)
            save_photo(target, result.draw())

    def run(self, path: Path) -> tuple[Result, dict[str, Any]]:
        outputs, scene = self._outputs(path)
        try:
            result = self.reader.read(outputs, scene)
        except UnknownTaskError as doubt:
            result = Result("raw", outputs)
            if isinstance(doubt, AmbiguousTaskError):
                self.reader.note(f"{doubt} with --task")
        self.show_notes()
        report = {"input": str(path), **result.to_json()}
        if self._destination:
            target = self._destination.path_for(path, ".png" if scene and result.task != "raw" else ".npz")
            self._save(path, target, result)
            report["saved"] = str(target)
        return result, report | {"outputs": [_summary(name, array) for name, array in outputs.items()]}

    def run_video(self, path: Path, as_json: bool) -> None:
        from pineon.cli.run_video import run_video

        target = self._destination.path_for(path, ".mp4") if self._destination else None
        run_video(self.reader, path, target, as_json, self.show_notes)


def _print(result: Result, report: dict[str, Any]) -> None:
    say(report["input"])
    if result.task in ("raw", "picture"):
        for output in report["outputs"]:
            extremes = f", from {output['min']:.6g} to {output['max']:.6g}" if "min" in output else ""
            say(f"  {output['name']}: {shape_text(output['shape'])} {output['dtype']}{extremes}")
    else:
        for line in str(result).split("\n"):
            say(f"  {line}")
    if "saved" in report:
        say(f"  saved {report['saved']}")


def main(options: argparse.Namespace) -> int:
    inputs, skipped = find_inputs(options.inputs)
    if len(inputs) == 1:
        inputs[0].stat()  # before the wait for the model
    videos = [*filter(is_video, inputs)]
    if 0 < len(videos) < len(inputs):
        raise CommandError(f"{videos[0]} is a video, and some other inputs are not; run them apart")
    job, status = _Job(options, inputs, skipped), 0
    reports = []
    for path in inputs if videos else console.with_progress(inputs):
        try:
            if videos:
                job.run_video(path, options.json)
                continue
            result, report = job.run(path)
            if not options.json:
                _print(result, report)
        except BrokenPipeError:
            raise
        except (Error, OSError, MemoryError) as error:  # one bad file does not stop the rest
            reason = console.reason(error).removeprefix(f"{path}: ")
            job.show_notes()
            console.note(f"error: {reason}" if videos and str(path) in reason else f"error: {path}: {reason}")
            report, status = {"input": str(path), "error": reason}, console.exit_code(error)
            if videos and options.json:
                console.say_json(report, indent=None)
        if options.json:
            reports.append(report)
    kernels = {"kernels": sorted(_native.planned_kernels())} if options.kernels else {}
    if options.json and not videos:
        console.say_json({"model": options.model, "notes": job.reader.notes, "results": reports, **kernels})
    elif options.json and kernels:
        console.say_json(kernels, indent=None)
    elif kernels:
        say("kernels")
        for kernel in kernels["kernels"]:
            say(f"  {kernel}")
    return status

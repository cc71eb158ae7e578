"""`pineon run`."""

from __future__ import annotations

import argparse
import os
import re
from pathlib import Path
from typing import Any

from pineon import _native
from pineon.cli import console
from pineon.cli.arrays import read_arrays, save_arrays
from pineon.cli.console import CommandError, say, shape_text
from pineon.cli.files import Destination, is_array
from pineon.cli.inputs import Video, find_inputs, has_pillow
from pineon.cli.models import load_model
from pineon.errors import ArgumentError, Error
from pineon.model import Model
from pineon.native.base import Array
from pineon.vision.coco import COCO
from pineon.vision.deciding import decoder_for_arrays
from pineon.vision.errors import UnknownLevelsError, UnknownTaskError
from pineon.vision.frames import Frame
from pineon.vision.outline import array_outline
from pineon.vision.reader import Reader
from pineon.vision.reading import Reading, Wishes, labels_from
from pineon.vision.results import Result
from pineon.vision.runner import Runner

_LARGE = 1 << 14  # a photo's side, for which a model that takes any size takes its largest
_UNDRAWN = "raw", "embedding"
_FAILURES = Error, OSError, MemoryError


def _summary(name: str, array: Array) -> dict[str, Any]:
    extremes = {"min": array.min().item(), "max": array.max().item()} if array.size else {}
    return {"name": name, "shape": array.shape, "dtype": str(array.dtype), **extremes}


def _with_flags(advice: object) -> str:
    """As the command line spells it."""
    spelled = str(advice).replace("labels=pineon.vision.COCO", "--labels coco")
    return re.sub(r"\b(task|normalize)='(\w+)'", r"--\1 \2", spelled)


class _Job:
    """One model, and all that is the same for each of its inputs."""

    def __init__(
        self, options: argparse.Namespace, stills: list[Path], videos: list[Video], skipped: list[Path]
    ) -> None:
        named = filter(None, (options.model, options.labels, *(each.source for each in videos if each.kind != "url")))
        protected, count = [*stills, *map(Path, named)], len(stills) + len(videos)
        self._destination = Destination(options.output, count, bool(videos), protected) if options.output else None
        self._wishes = Wishes.checked(**{name: getattr(options, name) for name in Wishes._fields})
        self.notes: list[str] = []
        self.status = 0
        model = load_model(options)
        if not model.inputs:
            raise CommandError(f"{options.model} takes no input")
        if skipped:
            self._note(
                f"skipping what is neither an array nor a photo that Pillow reads: {', '.join(map(str, skipped))}"
            )
        means_coco = (options.labels or "").lower() == "coco" and not os.path.isfile(options.labels)
        self._labels = labels_from(COCO if means_coco else options.labels, model, self._note)
        self._runner = Runner(model, self._note)
        if videos or not all(map(is_array, stills)):
            if not has_pillow():
                raise CommandError("reading photos needs Pillow: pip install pillow")
            self._reader = self._reader_for(model, options, may_stay_raw=not (videos or options.classes))
            self._show_readers_notes()
            if self._reader.evidence:
                self._note(f"normalising by {self._reader.evidence}: {self._reader.feeder()}")
            if self._reader._reading.may_be_coco:
                self._note("the classes have no names; if they are COCO's, give --labels coco")

    def _reader_for(self, model: Model, options: argparse.Namespace, may_stay_raw: bool) -> Reader:
        feeding = {name: getattr(options, name) for name in ("normalize", "mean", "std", "fit", "size")}
        feeding["to"] = "BGR" if options.bgr else "RGB" if options.rgb else None
        try:
            return Reader(model, self._wishes, self._labels or None, **feeding)
        except UnknownTaskError as error:
            doubt = _with_flags(error)
            if isinstance(error, UnknownLevelsError) or self._wishes.task != "auto" or not may_stay_raw:
                raise CommandError(doubt) from None
        except ArgumentError as error:
            raise CommandError(_with_flags(error)) from None
        try:
            reader = Reader(model, self._wishes._replace(task="raw"), None, **feeding)
        except UnknownLevelsError as error:
            raise CommandError(f"{doubt}. Also, {_with_flags(error)}") from None
        except UnknownTaskError:
            raise CommandError(doubt) from None
        self._note(f"leaving the outputs raw: {doubt}")
        return reader

    def _note(self, line: str) -> None:
        if line not in self.notes:
            self.notes.append(line)
            console.note(line)

    def _array_result(self, path: Path) -> Result:
        runner, name = self._runner, self._runner.model.inputs[0].name
        inputs = read_arrays(path, name)
        outputs = runner.model.run(inputs) if path.suffix.lower() == ".npz" else runner.run(name, inputs[name])
        try:
            decoder = decoder_for_arrays(array_outline(runner, outputs, self._wishes, self._labels))
        except UnknownTaskError as error:
            raise CommandError(_with_flags(error)) from None
        reading = Reading(decoder, self._wishes, self._labels, self._note)
        return reading.result(outputs, runner.reals(outputs), scene=None, frame=None)

    def _photo_result(self, path: Path) -> Result:
        from pineon.cli.photos import read_photo

        feeder = self._reader.feeder()
        pixels, extent = read_photo(path, least_side=2 * max(feeder.size_for((_LARGE, _LARGE))))
        scene = feeder.scene_for(extent)  # of the photo at its full size
        return self._reader.read(feeder.feed(Frame(pixels), self._reader.run, scene.size)[0], scene)

    def _save(self, source: Path, target: Path, result: Result) -> None:
        if is_array(target):
            save_arrays(target, result.outputs)
        elif is_array(source) or result.task in _UNDRAWN:
            raise CommandError("there is nothing to draw; end -o in .npz for the raw outputs, or choose a --task")
        else:
            from pineon.cli.photos import read_photo, save_photo

            result.frame = Frame(read_photo(source).pixels)
            save_photo(target, result.draw())

    def run(self, path: Path) -> tuple[Result, dict[str, Any]]:
        result = self._array_result(path) if is_array(path) else self._photo_result(path)
        report = {"input": str(path), **result.to_json()}
        if self._destination:
            target = self._destination.path_for(
                path.stem, ".npz" if is_array(path) or result.task in _UNDRAWN else ".png"
            )
            self._save(path, target, result)
            report["saved"] = str(target)
        return result, report | {"outputs": [_summary(name, array) for name, array in result.outputs.items()]}

    def run_video(self, video: Video, options: argparse.Namespace) -> None:
        from pineon.cli.run_video import run_video

        target = self._destination.path_for(video.stem, ".mp4") if self._destination else None
        run_video(self._reader, video, target, options, self._show_readers_notes)

    def _show_readers_notes(self) -> None:
        for line in self._reader.notes:
            self._note(line)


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


def _failed(job: _Job, path: Path | Video, error: Exception) -> dict[str, Any]:
    """One bad file does not stop the rest."""
    if isinstance(error, BrokenPipeError):
        raise error
    name = path.name if isinstance(path, Video) else str(path)
    reason = console.reason(error).removeprefix(f"{name}: ")
    console.note(f"error: {reason}" if isinstance(path, Video) and name in reason else f"error: {name}: {reason}")
    job.status = console.exit_code(error)
    return {"input": name, "error": reason}


def _run_videos(job: _Job, videos: list[Video], options: argparse.Namespace) -> None:
    for video in videos:
        try:
            job.run_video(video, options)
        except _FAILURES as error:
            report = _failed(job, video, error)
            if options.json:
                console.say_json(report, indent=None)


def _run_stills(job: _Job, inputs: list[Path], as_json: bool) -> list[dict[str, Any]]:
    reports = []
    for path in console.with_progress(inputs):
        try:
            result, report = job.run(path)
            if not as_json:
                _print(result, report)
        except _FAILURES as error:
            report = _failed(job, path, error)
        if as_json:
            reports.append(report)
    return reports


def main(options: argparse.Namespace) -> int:
    inputs, skipped = find_inputs(options.inputs)
    stills = [each for each in inputs if isinstance(each, Path)]
    videos = [each for each in inputs if isinstance(each, Video)]
    if len(inputs) == 1 and (stills or videos[0].kind == "path"):
        os.stat(stills[0] if stills else videos[0].source)  # before the wait for the model
    if stills and videos:
        raise CommandError(f"{videos[0].name} is a video, and some other inputs are not; run them apart")
    if stills and (options.live or options.camera_size or options.camera_rate or options.camera_format):
        raise CommandError(f"--live and the --camera options are for videos and cameras, and {stills[0]} is neither")
    job, summary = _Job(options, stills, videos, skipped), dict[str, Any]()
    if videos:
        _run_videos(job, videos, options)
    else:
        summary = {"model": options.model, "notes": job.notes, "results": _run_stills(job, stills, options.json)}
    if options.kernels:
        summary["kernels"] = sorted(_native.planned_kernels())
    if options.json and summary:
        console.say_json(summary, indent=None if videos else 2)
    elif options.kernels:
        say("kernels")
        for kernel in summary["kernels"]:
            say(f"  {kernel}")
    return job.status

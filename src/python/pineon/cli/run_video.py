"""`pineon run` on a video or a camera."""

from __future__ import annotations

import argparse
import collections
import contextlib
import importlib
import logging
import os
import sys
import time
from collections.abc import Callable, Generator, Iterator
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pineon.cli import console
from pineon.cli.console import CommandError
from pineon.cli.inputs import Video
from pineon.vision.frames import Frame
from pineon.vision.names import OBJECT_TASKS
from pineon.vision.reader import Reader
from pineon.vision.results import Result

if TYPE_CHECKING:
    from pineon.cli.recording import Recording


def _in_brief(result: Result) -> str:
    if result.task in OBJECT_TASKS and result.labels is not None and len(result.labels):
        return ", ".join(f"{count} {label}" for label, count in collections.Counter(result.labels).items())
    return " ".join(str(result).split("\n")[0].split())


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        console.note(record.getMessage())


@contextlib.contextmanager
def _opened(video: Video) -> Iterator[Any]:
    if video.kind == "picamera":
        with _pi_camera() as camera:
            yield camera
    elif video.kind == "pipe":
        if sys.stdin.isatty():
            raise CommandError("- reads a video from a pipe, but standard input is a terminal")
        yield sys.stdin.buffer
    else:
        yield video.source


def _pi_camera() -> Any:
    try:
        picamera2 = importlib.import_module("picamera2")
    except ImportError:
        raise CommandError(
            "that needs Picamera2: sudo apt install python3-picamera2, and a venv made with --system-site-packages"
        ) from None
    try:
        return picamera2.Picamera2()
    except (IndexError, RuntimeError) as error:
        reason = "none is connected" if isinstance(error, IndexError) else error
        raise CommandError(f"cannot open the Pi's camera: {reason}") from None


def _count_and_rate(video: Video, options: argparse.Namespace) -> tuple[int | None, Fraction | None]:
    """Only a file can be opened twice."""
    if video.kind != "path" or not os.path.isfile(video.source):
        return None, options.camera_rate and Fraction(options.camera_rate).limit_denominator(1001)
    from pineon.vision.sources.video import count_and_rate

    return count_and_rate(video.source)


def _recording(target: Path, rate: Fraction | None) -> Recording:
    try:
        from pineon.cli.recording import Recording
    except ImportError:
        raise CommandError("recording needs PyAV, of pineon's `video` extra: pip install av") from None
    return Recording(target, rate)


def run_video(
    reader: Reader, video: Video, target: Path | None, options: argparse.Namespace, show_notes: Callable[[], None]
) -> None:
    log, handler = logging.getLogger("pineon.vision"), _Notes()
    log.addHandler(handler)
    try:
        with _opened(video) as source:
            mode = {"size": options.camera_size, "rate": options.camera_rate, "format": options.camera_format}
            results = reader.stream(source, live=options.live, **mode)  # says so if PyAV is missing
            total, rate = _count_and_rate(video, options)
            _show(results, video.name, total, _recording(target, rate) if target else None, options.json, show_notes)
    finally:
        log.removeHandler(handler)


def _show(
    results: Generator[tuple[Frame, Result], None, None],
    source: str,
    total: int | None,
    recording: Recording | None,
    as_json: bool,
    show_notes: Callable[[], None],
) -> None:
    done, start = 0, time.monotonic()
    try:
        with recording.opened() if recording else contextlib.nullcontext(), contextlib.closing(results):
            for frame, result in results:
                show_notes()
                if recording:
                    recording.add(result.draw(), frame.time)
                done += 1
                if as_json:
                    place = {"input": source, "frame": frame.number, "time": round(frame.time, 6)}
                    console.say_json(place | result.to_json(), indent=None)
                elif not recording:
                    console.say(f"{frame.number:6} {frame.time:8.2f} s  {_in_brief(result)}")
                console.show_progress(done, total, f"{done / (time.monotonic() - start):.1f} frames a second")
    finally:
        if done:
            speed = f"{done} frames at {done / (time.monotonic() - start):.1f} a second"
            saved = f", saved in {recording.saved_in}" if recording and recording.saved_in else ""
            console.note(f"{source}: {speed}{saved}")

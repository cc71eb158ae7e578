"""`pineon run` on a video or a camera."""

from __future__ import annotations

import collections
import contextlib
import time
from collections.abc import Callable
from pathlib import Path

from pineon.cli import console
from pineon.vision.names import OBJECT_TASKS
from pineon.vision.reader import Reader
from pineon.vision.results import Result
from pineon.vision.sources import is_device


def _in_brief(result: Result) -> str:
    if result.task in OBJECT_TASKS and result.labels is not None and len(result.labels):
        return ", ".join(f"{count} {label}" for label, count in collections.Counter(result.labels).items())
    return " ".join(str(result).split("\n")[0].split())


def run_video(reader: Reader, source: Path, target: Path | None, as_json: bool, show_notes: Callable[[], None]) -> None:
    results = reader.stream(source)  # says so if PyAV is missing
    from pineon.cli.recording import Recording
    from pineon.vision.video import count_and_rate

    total, rate = (None, None) if is_device(source) else count_and_rate(str(source))
    recording = Recording(target, rate) if target else None
    done, start = 0, time.monotonic()
    try:
        with recording.opened() if recording else contextlib.nullcontext(), contextlib.closing(results):
            for frame, result in results:
                show_notes()
                if recording:
                    recording.add(result.draw(), frame.time)
                done += 1
                if as_json:
                    place = {"input": str(source), "frame": frame.number, "time": round(frame.time, 6)}
                    console.say_json(place | result.to_json(), indent=None)
                elif not recording:
                    console.say(f"{frame.number:6} {frame.time:8.2f} s  {_in_brief(result)}")
                console.show_progress(done, total, f"{done / (time.monotonic() - start):.1f} frames a second")
    finally:
        if done:
            speed = f"{done} frames at {done / (time.monotonic() - start):.1f} a second"
            saved = f", saved in {recording.saved_in}" if recording and recording.saved_in else ""
            console.note(f"{source}: {speed}{saved}")

"""A stand-in for Picamera2, with the configurations, the arrays and the queue of jobs that it has."""

import collections
import enum
import math
import threading
from concurrent.futures import CancelledError, Future
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

Encoding = enum.Enum("YcbcrEncoding", "Null Rec601 Rec709 Rec2020")
Range = enum.Enum("Range", "Full Limited")


class ColorSpace(NamedTuple):
    ycbcrEncoding: Encoding
    range: Range
    primaries: str = "Rec709"
    transferFunction: str = "Rec709"


SYCC = ColorSpace(Encoding.Rec601, Range.Full, transferFunction="Srgb")
SRGB = ColorSpace(Encoding.Null, Range.Full, transferFunction="Srgb")
SMPTE170M, REC709 = ColorSpace(Encoding.Rec601, Range.Limited, "Smpte170m"), ColorSpace(Encoding.Rec709, Range.Limited)


def _reported(space):
    """The standard space with the same primaries and transfer function, whatever its matrix and range."""
    return next((usual for usual in (SYCC, SMPTE170M, REC709) if space and usual[2:] == space[2:]), space)


class Job(Future):
    """`step` gives whether it is done, and the result."""

    def __init__(self, step):
        super().__init__()
        self.step = step

    get_result = Future.result


class Picamera2:
    """`scenes` are the RGB pictures that it sees, after which it is interrupted.

    Its sensor gives `frames_due` frames, and then none until `deliver`. Jobs, `stop` among them, run in turn.
    """

    def __init__(self, scenes=(), frames_due=math.inf):
        self._scenes, self._frames_due = list(scenes), frames_due
        self._configuration, self.libcamera_config, self.started = {}, {}, False
        self._jobs, self._changed = collections.deque(), threading.Condition()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.started = False

    def create_preview_configuration(self, main, lores=None, colour_space=SYCC):
        return {"colour_space": colour_space, "main": {"format": "XBGR8888"} | main, "lores": lores, "raw": None}

    create_still_configuration = create_preview_configuration

    def create_video_configuration(self, main, lores=None, controls=None):
        self.controls = controls
        width, height = main["size"]
        return self.create_preview_configuration(main, lores, SMPTE170M if width < 1280 or height < 720 else REC709)

    def configure(self, configuration):
        """The colour space that is asked for stands for the one that the camera grants."""
        space, granted = configuration["colour_space"], []
        for stream in filter(None, (configuration["main"], configuration["lores"])):
            stream["stride"] = -(-stream["size"][0] // 128) * 128
            is_rgb = space and stream["format"].endswith("888")
            own = space._replace(ycbcrEncoding=Encoding.Null, range=Range.Full) if is_rgb else space
            granted.append(SimpleNamespace(color_space=own))
        self.libcamera_config = SimpleNamespace(at=granted.__getitem__)
        self._configuration = configuration | {"colour_space": _reported(granted[0].color_space)}

    def camera_configuration(self):
        return self._configuration

    def start(self):
        if not self._configuration:
            raise RuntimeError("Camera has not been configured")
        self.started = True
        self._run_jobs()

    def stop(self):
        if self.started:
            self._dispatch(self._stop, wait=5)  # the real one waits for ever

    def capture_array(self, name="main", wait=None):
        return self._dispatch(lambda: self._capture(name), True if wait is None else wait)

    def wait(self, job, timeout=None):
        return job.get_result(timeout)

    def cancel_all_and_flush(self):
        with self._changed:
            while self._jobs:
                self._jobs.popleft().set_exception(CancelledError())

    def deliver(self, count):
        """Lets the sensor give more frames."""
        with self._changed:
            self._frames_due += count
            self._run_jobs()

    def await_starved_capture(self):
        with self._changed:
            assert self._changed.wait_for(lambda: self._jobs and not self._frames_due, 10)

    def _dispatch(self, step, wait):
        """A job that times out stays in the queue."""
        with self._changed:
            self._jobs.append(job := Job(step))
            self._run_jobs()
        return job.get_result(None if wait is True else wait) if wait else job

    def _run_jobs(self):
        with self._changed:
            while self._jobs:
                try:
                    is_done, result = self._jobs[0].step()
                    if not is_done:
                        break
                    self._jobs.popleft().set_result(result)
                except BaseException as error:
                    self._jobs.popleft().set_exception(error)
            self._changed.notify_all()

    def _stop(self):
        self.started = False
        return True, None

    def _capture(self, name):
        if not (self.started and self._frames_due):
            return False, None
        if not self._scenes:
            raise KeyboardInterrupt
        self._frames_due -= 1
        space = self.libcamera_config.at(("main", "lores").index(name)).color_space or SMPTE170M
        return True, _array(self._scenes.pop(0), self._configuration[name], space)


def _array(rgb, stream, space):
    red, blue = (0.2126, 0.0722) if space.ycbcrEncoding is Encoding.Rec709 else (0.299, 0.114)
    y, stride = rgb @ [red, 1 - red - blue, blue], stream["stride"]
    u, v = (rgb[:, ::2, 2] - y[:, ::2]) / (2 - 2 * blue), (rgb[:, ::2, 0] - y[:, ::2]) / (2 - 2 * red)
    if space.range is Range.Limited:
        y, u, v = 16 + y * 219 / 255, u * 224 / 255, v * 224 / 255
    u, v = u + 128, v + 128
    if stream["format"] == "YUYV":
        array = np.stack([y, np.stack([u, v], -1).reshape(y.shape)], -1)
    else:
        first, second = {"YUV420": (u, v), "YVU420": (v, u)}[stream["format"]]
        planes = (y, stride), (first[::2], stride // 2), (second[::2], stride // 2)
        padded = [np.pad(plane, [(0, 0), (0, wide - plane.shape[1])]).ravel() for plane, wide in planes]
        array = np.concatenate(padded).reshape(-1, stride)
    return array.round().clip(0, 255).astype(np.uint8)

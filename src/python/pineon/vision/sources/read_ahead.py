"""A thread that reads the next frame while the network runs."""

from __future__ import annotations

import contextlib
import threading
import traceback
from collections.abc import Generator

from pineon.vision.errors import StreamError
from pineon.vision.frames import Frame

# None stands for a frame that is lost. It lets the thread see that it is no longer wanted.
Source = Generator[Frame | None, None, None]


class ReadAhead:
    """Holds one frame. A source that `drops` replaces it, and any other waits until it is taken.

    After `patience` seconds of silence it is taken as lost. `unwanted` tells a source that waits for something to end.
    """

    def __init__(self, source: Source, drops: bool, patience: float | None, unwanted: threading.Event) -> None:
        self._drops, self._patience, self._unwanted = drops, patience, unwanted
        self._changed = threading.Condition()
        self._frame: Frame | None = None
        self._error: BaseException | None = None
        self._has_ended = False
        self._thread = threading.Thread(target=self._read, args=(source,), name="pineon frames", daemon=True)
        self._thread.start()

    def __iter__(self) -> ReadAhead:
        return self

    def __next__(self) -> Frame:
        with self._changed:
            if not self._changed.wait_for(lambda: self._frame is not None or self._has_ended, self._patience):
                raise StreamError(f"the camera has given no frame for {self._patience:g} seconds")
            frame, self._frame = self._frame, None
            self._changed.notify_all()
        if frame is None:
            raise self._error or StopIteration
        return frame

    def stop(self, seconds: float) -> bool:
        """Asks the thread to end, and says whether it did in that time. A lost camera may never answer."""
        with self._changed:
            self._unwanted.set()
            self._frame = self._error = None  # the error's traceback leads back here
            self._changed.notify_all()
        self._thread.join(seconds)
        return not self._thread.is_alive()

    def _read(self, source: Source) -> None:
        try:
            self._pass_on(source)
        except BaseException as error:  # it is raised where the frames are taken
            _let_go_of_locals(error)
            with self._changed:
                self._error = None if self._unwanted.is_set() else error
        with self._changed:
            self._has_ended = True
            self._changed.notify_all()

    def _pass_on(self, source: Source) -> None:
        with contextlib.closing(source):
            for frame in source:
                with self._changed:
                    if frame is not None and not self._unwanted.is_set():
                        self._frame = frame
                        self._changed.notify_all()
                    self._changed.wait_for(lambda: self._drops or self._frame is None)
                    if self._unwanted.is_set():
                        return


def _let_go_of_locals(error: BaseException | None) -> None:
    """Whoever keeps the error would keep a decoder too, with its threads and its pictures."""
    while error is not None:
        traceback.clear_frames(error.__traceback__)
        error = error.__context__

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
    """Holds one frame. A live source replaces it, and any other waits until it is taken.

    A source is live if it has a `patience`: the seconds of silence after which it is taken as lost.
    """

    def __init__(self, source: Source, patience: float | None) -> None:
        self._patience, self._changed = patience, threading.Condition()
        self._frame: Frame | None = None
        self._error: BaseException | None = None
        self._has_ended = self._is_closed = False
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
            self._is_closed = True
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
                self._error = None if self._is_closed else error
        with self._changed:
            self._has_ended = True
            self._changed.notify_all()

    def _pass_on(self, source: Source) -> None:
        with contextlib.closing(source):
            for frame in source:
                with self._changed:
                    if frame is not None and not self._is_closed:
                        self._frame = frame
                        self._changed.notify_all()
                    self._changed.wait_for(lambda: self._patience is not None or self._frame is None)
                    if self._is_closed:
                        return


def _let_go_of_locals(error: BaseException | None) -> None:
    """Whoever keeps the error would keep a decoder too, with its threads and its pictures."""
    while error is not None:
        traceback.clear_frames(error.__traceback__)
        error = error.__context__

"""Numbers and rising times for a video's frames, whatever its own stamps do, and a count of those that are lost."""

from __future__ import annotations

_LONGEST_GAP = 10.0  # seconds, beyond which FFmpeg's tools too take a broadcast's clock to have been reset
_LEAST_STEP = 0.001


class Clock:
    """`may_jump` is for formats that can be joined end to end, and `may_hide_loss` for those with no index."""

    def __init__(self, rate: float, *, may_jump: bool, may_hide_loss: bool) -> None:
        self._step, self._may_jump, self._may_hide_loss = 1 / rate, may_jump, may_hide_loss
        self._number, self._seconds = -1, -self._step  # of the last frame
        self._offset: float | None = None  # from a stamp to our time
        self._at_key = 0, 0.0  # the last key frame's number and time
        self.read = self.lost_lately = 0
        self.first_loss: float | None = None  # in seconds

    @property
    def lost(self) -> int:
        return self._number + 1 + self.lost_lately - self.read

    def lose(self) -> None:
        self.lost_lately += 1
        if self.first_loss is None:
            self.first_loss = self._seconds + self._step

    def tick(self, stamp: float | None, is_key: bool) -> tuple[int, float]:
        """The next frame's number and time."""
        self._seconds = self._time(stamp, due=self._seconds + (1 + self.lost_lately) * self._step)
        self._number += 1 + self.lost_lately
        if self.lost_lately and self._may_hide_loss:  # frames that vanished whole left only a gap in time
            number, seconds = self._at_key
            self._number = max(self._number, number + round((self._seconds - seconds) / self._step))
        if is_key:
            self._at_key = self._number, self._seconds
        self.read, self.lost_lately = self.read + 1, 0
        return self._number, self._seconds

    def _time(self, stamp: float | None, due: float) -> float:
        if stamp is None:
            return due
        if self._offset is None or self._was_reset(stamp + self._offset, due):
            self._offset = due - stamp
        seconds = stamp + self._offset
        return seconds if seconds > self._seconds else self._seconds + _LEAST_STEP

    def _was_reset(self, seconds: float, due: float) -> bool:
        return seconds < self._seconds - self._step / 2 or (self._may_jump and seconds > due + _LONGEST_GAP)

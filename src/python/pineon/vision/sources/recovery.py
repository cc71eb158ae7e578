"""Decodes around damage. A picture that is built on a damaged one is wrong too, up to the next key frame."""

from __future__ import annotations

import collections
import math
from collections.abc import Iterable, Iterator
from typing import Any

import av
from av.video.frame import PictureType

_USUAL_B_RUN = 4  # x265's, which is the longest of the usual encoders' defaults
_DEEPEST_REORDERING = 16  # frames, in H.264 and H.265
# These owe a picture for every packet, and may skip one with no error. Others have packets that rightly give none.
_SILENT_CODECS = ("hevc", "libdav1d")
# These patch a picture up and leave no mark on it, unless told to fail. Others would then fail on a harmless flaw.
_PATCHING_CODECS = ("mjpeg", "wmv1", "wmv2", "msmpeg4v2", "msmpeg4")


def forbid_patching(decoder: Any) -> None:
    """For files. Some webcams leave the end off every picture, and are still worth reading."""
    if decoder.name in _PATCHING_CODECS:
        decoder.options = {"err_detect": "bitstream+buffer+explode"}


def sound_pictures(decoder: Any, packets: Iterable[tuple[Any, bool]], may_start_anywhere: bool) -> Iterator[Any]:
    """The pictures in the order shown, with None for each that is lost.

    With `may_start_anywhere`, what cannot be decoded ahead of the first key frame is no loss.
    """
    return _without_concealed(_decoded(_Decoder(decoder), packets, may_start_anywhere))


class _Decoder:
    """Gives lists of pictures, with None for each that the codec drops without a word."""

    def __init__(self, context: Any) -> None:
        self._context, self._is_audited = context, context.name in _SILENT_CODECS
        self._owed: list[int] = []  # the stamps of packets whose pictures are still to come, in the order sent
        self._first_stamp: int | None = None
        self._has_key = False

    def attempt(self, packet: Any) -> list[Any] | None:
        """None if it fails."""
        self._has_key |= packet is not None and packet.is_keyframe
        if self._is_audited and not self._has_key:  # FFmpeg 7 would paint these on grey
            return None
        try:
            pictures = self._context.decode(packet)
        except av.FFmpegError:  # of any kind: a damaged size gives "out of memory"
            return None
        if self._is_audited and packet is not None and packet.pts is not None and not packet.is_discard:
            self._owed.append(packet.pts)
        return [each for picture in pictures for each in [*self._dropped_before(picture), picture]]

    def drained(self) -> list[Any]:
        """The pictures that it holds back to reorder them. It is then as new."""
        pictures = self.attempt(None) or []
        self._context.flush_buffers()
        return pictures + self._write_off(len(self._owed))

    def _dropped_before(self, picture: Any) -> list[None]:
        """All that was sent before a key frame comes out before it."""
        if picture.pts not in self._owed:
            return []
        if self._first_stamp is None:
            self._first_stamp = picture.pts
        place = self._owed.index(picture.pts)
        del self._owed[place]
        return self._write_off(place) if picture.key_frame else []

    def _write_off(self, count: int) -> list[None]:
        """A stream that was cut from a longer one may open with pictures that were never meant to be shown."""
        stamps, self._owed = self._owed[:count], self._owed[count:]
        return [None for stamp in stamps if self._first_stamp is None or stamp > self._first_stamp]


class _Gap:
    """From damage to the next key frame. The pictures that the decoder still held belong among those that are lost."""

    def __init__(self, held: list[Any]) -> None:
        self._waiting = [(_stamp(picture, otherwise=-math.inf), picture) for picture in held]

    def lose(self, packet: Any) -> Iterator[Any]:
        self._waiting.append((_stamp(packet, otherwise=math.inf), None))
        if len(self._waiting) > _DEEPEST_REORDERING:
            yield from self.in_order()

    def in_order(self) -> list[Any]:
        waiting, self._waiting = self._waiting, []
        return [picture for _, picture in sorted(waiting, key=lambda entry: entry[0])]


def _stamp(item: Any, otherwise: float) -> float:
    return otherwise if item is None or item.pts is None else float(item.pts)


def _decoded(decoder: _Decoder, packets: Iterable[tuple[Any, bool]], is_entering: bool) -> Iterator[Any]:
    gap: _Gap | None = None
    fresh_key = None  # the key frame's packet that has just ended a gap
    for packet, is_whole in packets:
        if is_whole and _is_shown_before(packet, fresh_key):  # in an open group, it leans on what was lost
            yield None
            continue
        is_key = packet is not None and packet.is_keyframe
        is_entering = is_entering and not is_key
        pictures = decoder.attempt(packet) if is_whole and (is_key or not gap) else None
        if pictures is not None:
            if gap:
                yield from gap.in_order()
            yield from pictures
            fresh_key, gap = (packet if gap else None), None
            is_entering = is_entering and not pictures
        elif not is_entering:
            fresh_key, gap = None, gap or _Gap(decoder.drained())
            yield from gap.lose(packet)
    yield from gap.in_order() if gap else decoder.drained()


def _is_shown_before(packet: Any, key: Any) -> bool:
    return key is not None and not packet.is_keyframe and None not in (packet.pts, key.pts) and packet.pts < key.pts


def _without_concealed(pictures: Iterator[Any]) -> Iterator[Any]:
    """A decoder may patch a picture up and only mark it, by when the B-frames that lean on it have come out."""
    leaning: collections.deque[Any] = collections.deque()
    is_skipping = False
    for picture in pictures:
        if picture is not None and (picture.is_corrupt or (is_skipping and not picture.key_frame)):
            yield from [None] * (len(leaning) + 1)
            leaning.clear()
            is_skipping = True
            continue
        is_skipping &= picture is None
        leaning.append(picture)
        is_b_frame = picture is not None and picture.pict_type == PictureType.B
        while len(leaning) > (_USUAL_B_RUN if is_b_frame else 0):
            yield leaning.popleft()
    yield from leaning

"""A video stream's packets, and what the container shows of damage. Most demuxers pass over it without a word."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Any

import av

from pineon.vision.sources.origins import Origin

# By which a file's stated length may pass its last packet.
_SPARE_FRAMES, _SOUND_DELAY = 1.5, 0.25
_RESYNC_BYTES = 1 << 16  # that a demuxer searches for the next packet before it gives an error
_FRAMING_BYTES = 256  # more than lies between two of Matroska's packets, or most of Ogg's
_TS_SYNC = 0x47
_TS_LAYOUTS = ((188, 0), (192, 4), (204, 0))  # a transport packet's size, and the place of its sync byte
_OGG_HEADER, _OGG_LARGEST_PAGE, _OGG_IS_LAST = 27, 65307, 4


def has_flag(container: Any, name: str) -> bool:
    return bool(container.format.flags & av.format.Flags[name].value)


def may_be_joined(container: Any) -> bool:
    """Whether its format is made to be entered at any point, and put end to end, as a broadcast's is."""
    return has_flag(container, "ts_discont") or has_flag(container, "no_timestamps")


class Packets:
    """Gives each packet, or None for some that are missing, and whether it can be trusted.

    Afterwards, `cut` says why the end is not the true one.
    """

    def __init__(self, container: Any, stream: Any, rate: float, origin: Origin) -> None:
        self._container, self._stream, self._step, self._path = container, stream, 1 / rate, origin.path
        self._origin = origin
        self._format = container.format.name
        self._end = 0.0
        self.cut: str | None = None

    def __iter__(self) -> Iterator[tuple[Any, bool]]:
        if self._format == "mpegts" and self._path and not _ends_with_whole_packet(self._path):
            yield from _doubting_before_gaps(self._checked(), is_cut=True)
            self.cut = "it ends inside a packet"
        else:
            packets = self._checked()
            yield from _doubting_before_gaps(packets, is_cut=False) if self._format == "ogg" else packets
            self.cut = self._origin.failure or self.cut or self._shortfall()

    def _checked(self) -> Iterator[tuple[Any, bool]]:
        # A picture's transparency is stored beside its packet, and would pass for a hole.
        has_alpha = "alpha_mode" in map(str.lower, self._stream.metadata)
        is_dense = self._format in ("matroska,webm", "ogg") and not has_alpha
        reach, latest, has_hole, had_hole, is_tainted = None, None, False, False, False
        for packet in self._demuxed():
            if packet is None:
                is_tainted = True
                continue
            if is_dense and packet.pos is not None:
                has_hole |= reach is not None and packet.pos > reach + _FRAMING_BYTES
                reach = max(reach or 0, packet.pos) + packet.size
            if self._origin.unwanted.is_set():
                return
            self._origin.check(packet.stream.index == self._stream.index)
            stamp = _seconds(packet)
            if stamp is not None:
                self._end = max(self._end, stamp + float((packet.duration or 0) * packet.time_base))
            if packet.stream.index != self._stream.index or not packet.size:
                continue
            has_jumped = stamp is not None and latest is not None and stamp > latest + 1.5 * self._step
            if has_jumped and (has_hole or had_hole):
                yield None, False  # bytes and time are both missing
            # A playlist's parts come whole, and often count their packets anew, which is marked as a loss.
            yield packet, not (is_tainted or (packet.is_corrupt and self._format != "hls"))
            had_hole = has_hole and self._format == "ogg"  # whose time jumps one packet late
            # A transport stream's frame ends only where the next begins, so the mark may come one frame early.
            has_hole, is_tainted = False, packet.is_corrupt and self._format == "mpegts"
            latest = latest if stamp is None else max(stamp, latest or stamp)

    def _demuxed(self) -> Iterator[Any]:
        """Every stream's packets, with None where bytes made no sense."""
        tries = patience = max(self._container.size or 0, 0) // _RESYNC_BYTES + 2
        while tries:
            try:
                for packet in self._container.demux():
                    if not packet.size and _seconds(packet) is None:  # PyAV's mark of the end
                        return
                    tries, self.cut = patience, None
                    yield packet
                return
            except av.FFmpegError as error:
                self.cut = "it has fallen silent" if isinstance(error, av.ExitError) else error.strerror
                tries = tries - 1 if isinstance(error, av.InvalidDataError | BlockingIOError) else 0
            yield None

    def _shortfall(self) -> str | None:
        if self._format == "ogg" and self._path and not _ends_with_last_page(self._path):
            return "its last page is missing"
        if may_be_joined(self._container):  # its length is only estimated
            return None
        if self._format == "avi":  # FFmpeg scales the duration of one that is cut off
            stated = float(self._stream.frames * self._stream.time_base)
        else:
            stated = (self._container.duration or 0) / av.time_base
        spare = _SPARE_FRAMES * self._step + _SOUND_DELAY * bool(self._container.streams.audio)
        return f"it ends at {self._end:.2f} of its {stated:.2f} seconds" if 0 < self._end < stated - spare else None


def _seconds(packet: Any) -> float | None:
    stamp = packet.dts if packet.pts is None else packet.pts
    return None if stamp is None else float(stamp * packet.time_base)


def _tail(path: str, size: int) -> bytes:
    with open(path, "rb") as file:
        file.seek(max(os.fstat(file.fileno()).st_size - size, 0))
        return file.read()


def _ends_with_whole_packet(path: str) -> bool:
    tail = _tail(path, 1024)
    return any({*tail[len(tail) - size + sync :: -size]} == {_TS_SYNC} for size, sync in _TS_LAYOUTS)


def _ends_with_last_page(path: str) -> bool:
    """Ogg states no length, but marks a stream's last page. A header ends with a count of sizes, which follow it."""
    page = b"OggS" + _tail(path, _OGG_LARGEST_PAGE).rpartition(b"OggS")[2]
    if len(page) < _OGG_HEADER or not page[5] & _OGG_IS_LAST:
        return False
    body = _OGG_HEADER + page[_OGG_HEADER - 1]
    return len(page) >= body + sum(page[_OGG_HEADER:body])


def _doubting_before_gaps(packets: Iterator[tuple[Any, bool]], *, is_cut: bool) -> Iterator[tuple[Any, bool]]:
    """Distrusts each packet that missing ones follow, as they follow the last of a file that is cut."""
    held = None
    for following in packets:
        if held:
            yield held[0], held[1] and following[0] is not None
        held = following
    if held:
        yield held[0], held[1] and not is_cut

"""A video's frames, wherever its bytes come from. Importing this needs PyAV."""

from __future__ import annotations

import time
from collections.abc import Generator, Iterable, Iterator
from fractions import Fraction
from typing import Any

import av
from av.stream import Disposition

from pineon.vision.errors import StreamError
from pineon.vision.frames import Frame
from pineon.vision.sources.backlog import timely
from pineon.vision.sources.clock import Clock
from pineon.vision.sources.origins import Bytes, Origin
from pineon.vision.sources.packets import Packets, has_flag, may_be_joined
from pineon.vision.sources.pictures import Display
from pineon.vision.sources.recovery import forbid_patching, sound_pictures

_USUAL_RATE = 30


def _film(container: Any, path: str) -> Any:
    """The stream that a player would show: no cover or thumbnail, and the default one of several."""
    stills = Disposition.attached_pic | Disposition.timed_thumbnails
    streams = [s for s in container.streams.video if s.codec_context is not None and not s.disposition & stills]
    if not streams:
        raise StreamError(f"{path} holds no video that can be decoded")
    return min(streams, key=lambda s: (_may_be_still(s), not s.disposition & Disposition.default))


def _may_be_still(stream: Any) -> bool:
    return bool(stream.frames == 1 if stream.frames else stream.codec_context.name in ("mjpeg", "png"))


def _rate(container: Any, stream: Any) -> Fraction | None:
    if has_flag(container, "no_timestamps"):  # its average is only the demuxer's default
        rate = stream.codec_context.framerate or stream.average_rate
    elif container.format.name == "avi":  # its average counts empty frames
        rate = stream.guessed_rate
    else:
        rate = stream.average_rate or stream.codec_context.framerate or stream.guessed_rate
    return Fraction(rate.numerator, rate.denominator).limit_denominator(1001) if rate else None


def count_and_rate(path: str) -> tuple[int | None, Fraction | None]:
    """How many frames a file says that it has, and how many a second."""
    with Bytes(path).opened(is_live=False) as container:
        stream = _film(container, path)
        rate = _rate(container, stream)
        listed = 0 if container.format.name == "avi" else stream.frames
        return listed or round((container.duration or 0) / av.time_base * (rate or 0)) or None, rate


def decoded(origin: Origin, is_live: bool) -> Generator[Frame | None, None, None]:
    """The frames, with None for each that is lost. Unless it is live, any loss raises StreamError after the last."""
    with origin.opened(is_live) as container:
        stream, should_end = _film(container, origin.name), origin.ends_by_itself(container)
        decoder, is_joinable = stream.codec_context, may_be_joined(container) or not should_end
        if should_end:
            forbid_patching(decoder)
        rate = float(_rate(container, stream) or _USUAL_RATE)
        packets, runs_ahead = Packets(container, stream, rate, origin), origin.runs_ahead(container)
        chosen = timely(packets, 1 / rate, runs_ahead, origin.unwanted) if is_live else packets
        goes_by_the_clock = is_live and not runs_ahead and _has_no_stamps(container)
        clock = Clock(rate, may_jump=is_joinable, may_hide_loss=not (stream.frames or is_live))
        display = Display(origin.name, decoder.name)
        aspect, first_aspects = Fraction(1), (stream.sample_aspect_ratio, decoder.sample_aspect_ratio)
        may_start_anywhere = is_joinable or container.format.name == "rtsp"
        for picture in sound_pictures(decoder, _with_true_stamps(chosen, container, decoder), may_start_anywhere):
            if picture is None:
                clock.lose()
                yield None
                continue
            if picture.key_frame or not clock.read:
                aspect = _aspect(decoder, *first_aspects)
            stamp = picture.dts if picture.pts is None else picture.pts
            seconds = None if stamp is None else float(stamp * stream.time_base)
            place = clock.tick(time.monotonic() if goes_by_the_clock else seconds, picture.key_frame)
            yield display.frame(picture, aspect, *place)
    if not should_end:
        raise StreamError(f"{origin.name} was lost after {clock.read} frames: {packets.cut or 'it gives no more'}")
    if (packets.cut or not (is_live and clock.read)) and (fault := _fault(clock, packets.cut)):
        raise StreamError(f"{origin.name} {fault}")


def _has_no_stamps(container: Any) -> bool:
    return has_flag(container, "no_timestamps") or container.format.name in ("mpjpeg", "jpeg_pipe")


def _with_true_stamps(packets: Iterable[tuple[Any, bool]], container: Any, decoder: Any) -> Iterator[tuple[Any, bool]]:
    """Takes away times of showing that are made up, since they count in the order of decoding.

    AVI and ASF store none. Nor does a raw stream, so a file that is copied from one has none that is later than its
    time of decoding, as a key frame's must be where pictures are reordered.
    """
    are_made_up = True if container.format.name in ("avi", "asf") else None
    for packet, is_whole in packets:
        if are_made_up is None and is_whole and packet.is_keyframe:
            are_made_up = bool(decoder.has_b_frames) and packet.pts == packet.dts
        if are_made_up and is_whole:
            packet.pts = None
        yield packet, is_whole


def _aspect(decoder: Any, stated: Fraction | None, first_coded: Fraction | None) -> Fraction:
    """The container's word counts for more than the codec's, until that changes, as it does between programmes."""
    coded = decoder.sample_aspect_ratio
    aspect = coded if coded and first_coded and coded != first_coded else stated or coded
    return Fraction(aspect.numerator, aspect.denominator) if aspect else Fraction(1)


def _fault(clock: Clock, cut: str | None) -> str | None:
    faults = [cut] if cut else []
    if clock.lost:
        were = "frame was" if clock.lost == 1 else "frames were"
        faults.append(f"{clock.lost} {were} lost, the first at about {clock.first_loss:.2f} seconds")
    if cut or clock.lost_lately or not clock.read:
        return f"is damaged or cut off after {clock.read} frames: {'; '.join(faults) or 'none can be decoded'}"
    return f"is damaged: {faults[0]}, and {clock.read} were read" if faults else None

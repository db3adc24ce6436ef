"""Video files. H.264, H.265 and JPEG are only demuxed; anything else is decoded here."""

from collections.abc import Generator, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import cast

import av
import numpy as np
from av.container import InputContainer
from av.stream import Disposition

from beckon.sources.footage import Footage, microseconds
from beckon_backend.contract import Codec, Flag, Packet
from beckon_backend.decode import planes_of
from beckon_backend.errors import InputError

_PASSED_ON: dict[str, Codec] = {"h264": "h264", "hevc": "hevc", "mjpeg": "jpeg"}
_MISSING_TAIL_S = 0.5
"""A file that ends this much sooner than its header says has been cut short."""


def open_video(path: Path, decode: bool = False) -> Footage:
    """Look at the file's first frame. With `decode`, give raw frames whatever its codec."""
    with _opened(path) as (container, stream):
        first_packet, first = _first_frame(container, stream)
        # These containers store no presentation times, and B-frames make them unguessable.
        has_times = first_packet.pts is not None and not (
            container.format.name == "avi" and stream.codec_context.has_b_frames
        )
        codec = _PASSED_ON.get(stream.codec_context.name) if has_times and not decode else None
        width, height = first.width // 2 * 2, first.height // 2 * 2
        return Footage(
            codec or "yuv420p",
            _coded(path) if codec else _decoded(path, width, height, has_times),
            width,
            height,
            (stream.codec_context.extradata or b"") if codec else b"",
            rotation=-round(first.rotation / 90) * 90 % 360,
            duration_s=_declared_duration_s(container, stream),
        )


@contextmanager
def _opened(path: Path) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    try:
        # An absolute path cannot be taken for one of FFmpeg's protocols.
        with av.open(str(path.absolute()), metadata_errors="replace") as container:
            videos = [
                stream
                for stream in container.streams.video
                if Disposition.attached_pic not in stream.disposition
            ]
            if not videos or container.format.name == "tty":  # which draws any text file
                raise InputError(
                    "has sound but no video" if container.streams.audio else "has no video"
                )
            if videos[0].codec_context is None:
                raise InputError("FFmpeg has no decoder for its video")
            yield container, videos[0]
    except (av.InvalidDataError, av.EOFError) as error:
        raise InputError("is not a video, or is damaged or truncated") from error
    except av.FFmpegError as error:
        raise InputError(f"cannot be read: {error.strerror}") from error


def _first_frame(
    container: InputContainer, stream: av.VideoStream
) -> tuple["av.Packet[av.VideoStream]", av.VideoFrame]:
    stream.codec_context.thread_count = 1
    first_packet = None
    for packet in container.demux(stream):
        first_packet = first_packet or packet
        if frames := _decode(packet):
            return first_packet, frames[0]
    raise InputError("has no frame that can be decoded: it is damaged or truncated")


def _decode(packet: "av.Packet[av.VideoStream]") -> list[av.VideoFrame]:
    try:
        return packet.decode()
    except av.InvalidDataError:
        return []


def _declared_duration_s(container: InputContainer, stream: av.VideoStream) -> float | None:
    if container.format.name == "avi" and stream.time_base:  # FFmpeg trims its duration to fit
        return float(stream.frames * stream.time_base)
    return container.duration / av.time_base if container.duration else None


def _demux(
    container: InputContainer, stream: av.VideoStream
) -> Iterator["av.Packet[av.VideoStream]"]:
    """The video's packets. Raises at the end if the file stops short."""
    declared_s, reached_s = _declared_duration_s(container, stream), 0.0
    shortfall_s = _MISSING_TAIL_S + _step_s(container, stream)
    is_timed = is_cut = False
    for packet in container.demux():  # all streams, since the sound may outlast the picture
        stamp = packet.dts if packet.pts is None else packet.pts
        if stamp is not None and packet.time_base:
            is_timed = True
            reached_s = max(reached_s, float((stamp + (packet.duration or 0)) * packet.time_base))
        if packet.size:
            is_cut = packet.is_corrupt
            if packet.stream is stream:
                yield cast("av.Packet[av.VideoStream]", packet)
    if declared_s and is_timed and (is_cut or reached_s < declared_s - shortfall_s):
        raise InputError(f"is truncated: it ends at {reached_s:.1f} s of {declared_s:.1f} s")


def _step_s(container: InputContainer, stream: av.VideoStream) -> float:
    """The usual time between frames. FFmpeg guesses 25 a second for any bare stream."""
    is_bare = container.format.flags & av.format.Flags.no_timestamps.value
    return 1 / float((is_bare and stream.codec_context.framerate) or stream.guessed_rate or 30)


def _time_s(stream: av.VideoStream, pts: int) -> float:
    return float((pts - (stream.start_time or 0)) * (stream.time_base or 0))


def _coded(path: Path) -> Generator[Packet, None, None]:
    with _opened(path) as (container, stream):
        time_s, step_s = 0.0, _step_s(container, stream)
        for packet in _demux(container, stream):
            time_s = time_s + step_s if packet.pts is None else _time_s(stream, packet.pts)
            flags = Flag.KEYFRAME.value if packet.is_keyframe else 0
            yield Packet(bytes(packet), microseconds(time_s), flags)


def _decoded(path: Path, width: int, height: int, has_times: bool) -> Generator[Packet, None, None]:
    with _opened(path) as (container, stream):
        stream.thread_type = "AUTO"
        time_s = None
        for frame in _frames(container, stream):
            pts = frame.pts if has_times else None
            guess_s = 0.0 if time_s is None else time_s + _step_s(container, stream)
            time_s = guess_s if pts is None else _time_s(stream, pts)
            if (frame.width // 2, frame.height // 2) != (width // 2, height // 2):
                frame = frame.reformat(width, height)  # noqa: PLW2901
            planes = np.concatenate(planes_of(frame), axis=None)
            yield Packet(planes.data, microseconds(time_s))


def _frames(container: InputContainer, stream: av.VideoStream) -> Iterator[av.VideoFrame]:
    for packet in _demux(container, stream):
        yield from _decode(packet)
    yield from stream.codec_context.decode(None)

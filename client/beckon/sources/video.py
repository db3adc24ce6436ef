"""Video files. H.264, H.265 and JPEG are only demuxed; anything else is decoded here."""

import math
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import cast

import av
import numpy as np
from av.container import InputContainer
from av.format import Flags
from av.stream import Disposition
from av.video.reformatter import ColorRange

from beckon.sources.footage import Footage, lost_packet, microseconds
from beckon_backend.contract import Codec, Flag, Packet
from beckon_backend.decode import planes_of
from beckon_backend.errors import InputError
from beckon_backend.picture import orient

PASSED_ON: dict[str, Codec] = {"h264": "h264", "hevc": "hevc", "mjpeg": "jpeg"}
_KEYFRAME = Flag.KEYFRAME.value
_MISSING_TAIL_S = 0.5
"""A file that ends this much sooner than its header says has been cut short."""


def open_video(path: Path) -> Footage:
    """Look at the file's first frame."""
    with _opened(path) as (container, stream):
        first_packet, first = _first_frame(container, stream)
        # These containers store no presentation times, and B-frames make them unguessable.
        has_times = first_packet.pts is not None and not (
            container.format.name == "avi" and stream.codec_context.has_b_frames
        )
        rotation, is_flipped = _orientation(first)
        size = first.width // 2 * 2, first.height // 2 * 2
        duration_s = _declared_duration_s(container, stream)
        codec = PASSED_ON.get(stream.codec_context.name)
        if codec and has_times and not is_flipped:
            parameter_sets = stream.codec_context.extradata or b""
            return Footage(codec, _coded(path), *size, parameter_sets, rotation, False, duration_s)
        codec = _raw_codec(first)
        packets = _decoded(path, codec, size, has_times, rotation, is_flipped)
        width, height = size[::-1] if rotation % 180 else size
        return Footage(codec, packets, width, height, duration_s=duration_s)


def _raw_codec(frame: av.VideoFrame) -> Codec:
    """The smallest that keeps depth's bits, and the values of what was not YUV at studio range."""
    if frame.format.name.startswith("gray"):
        return "gray16" if frame.format.name.startswith("gray16") else "gray"
    return "rgb24" if frame.format.is_rgb or frame.color_range == ColorRange.JPEG else "yuv420p"


def _orientation(frame: av.VideoFrame) -> tuple[int, bool]:
    """How a player shows it: turned so many degrees clockwise, and then perhaps flipped."""
    tag = frame.side_data.get("DISPLAYMATRIX")
    if tag is None:
        return 0, False
    a, b, _, c, d, *_ = np.frombuffer(memoryview(tag), np.int32).tolist()
    is_flipped = a * d < b * c
    return round(math.atan2(b, -a if is_flipped else a) / (math.pi / 2)) * 90 % 360, is_flipped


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


def _decode(packet: "av.Packet[av.VideoStream]") -> list[av.VideoFrame] | None:
    """`None` if the packet is damaged."""
    try:
        return packet.decode()
    except av.FFmpegError:
        return None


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
    ticks_s = {own.index: float(own.time_base or 0) for own in container.streams}
    for packet in container.demux():  # all streams, since the sound may outlast the picture
        stamp = packet.dts if packet.pts is None else packet.pts
        if stamp is not None and (tick_s := ticks_s.get(packet.stream_index)):
            is_timed = True
            reached_s = max(reached_s, (stamp + (packet.duration or 0)) * tick_s)
        if packet.size:
            is_cut = packet.is_corrupt
            if packet.stream is stream:
                yield cast("av.Packet[av.VideoStream]", packet)
    if declared_s and is_timed and (is_cut or reached_s < declared_s - shortfall_s):
        raise InputError(f"is truncated: it ends at {reached_s:.1f} s of {declared_s:.1f} s")


def _step_s(container: InputContainer, stream: av.VideoStream) -> float:
    """The usual time between frames. FFmpeg guesses 25 a second for any bare stream."""
    is_bare = Flags.no_timestamps in Flags(container.format.flags)
    return 1 / float((is_bare and stream.codec_context.framerate) or stream.guessed_rate or 30)


def _timer(stream: av.VideoStream) -> Callable[[int], float]:
    start, tick_s = stream.start_time or 0, float(stream.time_base or 0)
    return lambda pts: (pts - start) * tick_s


def _coded(path: Path) -> Generator[Packet, None, None]:
    with _opened(path) as (container, stream):
        time_s, step_s, seconds = 0.0, _step_s(container, stream), _timer(stream)
        for packet in _demux(container, stream):
            time_s = time_s + step_s if packet.pts is None else seconds(packet.pts)
            flags = _KEYFRAME if packet.is_keyframe else 0
            yield Packet(bytes(packet), microseconds(time_s), flags)


def _decoded(
    path: Path,
    codec: Codec,
    size: tuple[int, int],
    has_times: bool,
    rotation: int,
    is_flipped: bool,
) -> Generator[Packet, None, None]:
    with _opened(path) as (container, stream):
        step_s, time_s, seconds = _step_s(container, stream), None, _timer(stream)
        for frame in _frames(container, stream):
            if has_times and frame and frame.pts is not None:
                time_s = seconds(frame.pts)
            else:
                time_s = 0.0 if time_s is None else time_s + step_s
            if frame is None:
                yield lost_packet(time_s)
                continue
            is_resized = (frame.width // 2 * 2, frame.height // 2 * 2) != size
            sized = frame.reformat(*size) if is_resized else frame
            if codec == "yuv420p":
                planes = planes_of(sized)
            else:
                image = sized.to_ndarray(format=codec.replace("gray16", "gray16le"))
                planes = [image[: size[1], : size[0]]]
            shown = [orient(plane, rotation, is_flipped) for plane in planes]
            yield Packet(np.concatenate(shown, axis=None).view(np.uint8).data, microseconds(time_s))


def _frames(container: InputContainer, stream: av.VideoStream) -> Iterator[av.VideoFrame | None]:
    """`None` stands for a damaged frame."""
    for packet in _demux(container, stream):
        frames = _decode(packet)
        yield from [None] if frames is None else frames
    yield from stream.codec_context.decode(None)

"""Packets to frames, and frames to pictures."""

from typing import cast

import av
import cv2
import numpy as np

from beckon_backend.contract import MAX_PIXELS, RAW_CODECS, Packet, Setup
from beckon_backend.errors import InputError
from beckon_backend.picture import GREY, Picture, Pixels, orient

_FFMPEG_NAMES = {"h264": "h264", "hevc": "hevc", "jpeg": "mjpeg"}
_READY_FORMATS = ("yuv420p", "yuvj420p")


class Frame:
    """A decoded frame. Nothing is converted until its picture is asked for."""

    __slots__ = ("_pixels", "time_s")

    def __init__(self, time_s: float, pixels: "av.VideoFrame | tuple[Setup, Pixels]") -> None:
        self.time_s, self._pixels = time_s, pixels

    def picture(self, rotation: int = 0, mirror: bool = False) -> Picture:
        pixels = self._pixels
        planes = planes_of(pixels) if isinstance(pixels, av.VideoFrame) else _raw_planes(*pixels)
        return Picture(*(orient(plane, rotation, mirror) for plane in planes))


class Decoder:
    """One camera's decoder. After damage or a gap it drops packets until the next keyframe.

    Attributes:
        lost: How many packets have been dropped so.
        trouble: Why it is dropping them, while it is.
    """

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._context = None if setup.codec in RAW_CODECS else _open(setup)
        self.lost = 0
        self.trouble: str | None = "the stream has not had a keyframe yet"

    def can_start_at(self, packet: Packet) -> bool:
        return packet.is_keyframe or self._setup.codec in ("jpeg", *RAW_CODECS)

    def decode(self, packet: Packet) -> list[Frame]:
        """The frames that this packet completes, in the order that they are shown."""
        if self._context is None:
            self.trouble = None
            return [_raw_frame(self._setup, packet)]
        frames = []
        if self.can_start_at(packet):
            self.trouble = None
        if self.trouble is None:
            # A copy of FFmpeg's own has the padding that its readers need, and may outlive ours.
            coded = av.Packet(len(packet.data))
            coded.update(cast(bytes, packet.data))
            coded.pts = packet.time_us
            try:
                return _frames(self._context.decode(coded))
            except av.FFmpegError as error:
                frames = self.interrupt(f"a packet could not be decoded: {error.strerror}")
        self.lost += 1
        return frames

    def interrupt(self, why: str) -> list[Frame]:
        """Give up the frames held back for reordering, and wait for a keyframe."""
        if self._context is None or self.trouble:
            return []
        self.trouble = why
        try:
            return _frames(self._context.decode(None))
        except av.FFmpegError:
            return []
        finally:
            self._context.flush_buffers()


def _open(setup: Setup) -> av.VideoCodecContext:
    context = cast(av.VideoCodecContext, av.CodecContext.create(_FFMPEG_NAMES[setup.codec], "r"))
    context.thread_count = 1
    # Left to itself FFmpeg paints over damage, and a smeared picture can look like anything.
    context.options = {"err_detect": "explode", "max_pixels": str(MAX_PIXELS)}
    context.extradata = setup.parameter_sets or None
    try:
        context.open()
    except av.FFmpegError as error:
        raise InputError(f"the {setup.codec} parameter sets are not valid") from error
    return context


def _frames(decoded: list[av.VideoFrame]) -> list[Frame]:
    return [Frame(frame.pts / 1e6, frame) for frame in decoded if frame.pts is not None]


def planes_of(frame: av.VideoFrame) -> list[Pixels]:
    """Y, U and V, cut to an even size. They are views if the frame is 8-bit 4:2:0 already."""
    if frame.format.name not in _READY_FORMATS:
        frame = frame.reformat(format="yuv420p", threads=1)
    height, width = frame.height // 2, frame.width // 2
    if not height or not width:
        raise InputError(f"a frame of {frame.width}x{frame.height} is too small")
    return [
        np.ndarray((height * k, width * k), np.uint8, memoryview(plane), 0, (plane.line_size, 1))
        for plane, k in zip(frame.planes, (2, 1, 1), strict=True)
    ]


def _raw_frame(setup: Setup, packet: Packet) -> Frame:
    area = setup.width * setup.height
    chroma = 2 * ((setup.width + 1) // 2) * ((setup.height + 1) // 2)
    expected = {"yuv420p": area + chroma, "gray": area}.get(setup.codec, 3 * area)
    if len(packet.data) != expected:
        raise InputError(
            f"a {setup.width}x{setup.height} {setup.codec} frame has {expected} bytes, "
            f"not {len(packet.data)}"
        )
    return Frame(packet.time_us / 1e6, (setup, np.frombuffer(packet.data, np.uint8)))


def _raw_planes(setup: Setup, data: Pixels) -> list[Pixels]:
    height, width = setup.height, setup.width
    rows, columns = height // 2, width // 2
    if setup.codec in ("bgr24", "rgb24"):
        code = cv2.COLOR_BGR2YUV_I420 if setup.codec == "bgr24" else cv2.COLOR_RGB2YUV_I420
        data = cv2.cvtColor(data.reshape(height, width, 3)[: rows * 2, : columns * 2], code).ravel()
        height, width = rows * 2, columns * 2
    luma = data[: height * width].reshape(height, width)[: rows * 2, : columns * 2]
    if setup.codec == "gray":
        return [luma, *np.full((2, rows, columns), GREY, np.uint8)]
    chroma = data[height * width :].reshape(2, (height + 1) // 2, (width + 1) // 2)
    return [luma, *chroma[:, :rows, :columns]]

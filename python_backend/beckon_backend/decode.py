"""Packets to frames, and frames to pictures."""

import av
import cv2
import numpy as np
from av.video.plane import VideoPlane

from beckon_backend.codec import Codec, ThriftyCodec
from beckon_backend.contract import INTRA_CODECS, MAX_PIXELS, RAW_CODECS, Packet, Setup
from beckon_backend.errors import InputError
from beckon_backend.picture import GREY, Picture, Pixels, orient

_READY_FORMATS = ("yuv420p", "yuvj420p")
_LUMA_READY_FORMATS = ("nv12", "yuv422p", "yuvj422p", "yuv444p", "yuvj444p")
_CHROMA_NOISE, _COLOURED_SHARE = 3, 0.0005
_MOST_REORDERED = 18
"""H.264 and H.265 hold back 16 frames at most."""


class Frame:
    """A decoded frame. Nothing is converted until it is asked for.

    Attributes:
        depth: What came with it from a camera that gives both colour and depth.
    """

    __slots__ = ("_pixels", "depth", "time_s")

    def __init__(self, time_s: float, pixels: "av.VideoFrame | tuple[Setup, Pixels]") -> None:
        self.time_s, self._pixels = time_s, pixels
        self.depth: Pixels | None = None

    def picture(self, rotation: int = 0, mirror: bool = False) -> Picture:
        return Picture(*(orient(plane, rotation, mirror) for plane in self._planes()))

    @property
    def size(self) -> tuple[int, int]:
        sized = self._pixels[0] if isinstance(self._pixels, tuple) else self._pixels
        return sized.width, sized.height

    def rgb(self) -> Pixels:
        """At full range, as a player shows it."""
        return self._converted("rgb24")

    def grey(self) -> Pixels:
        """The same in one channel, which has 16 bits if it was sent so."""
        if isinstance(self._pixels, tuple) and self._pixels[0].codec == "gray16":
            return _raw_image(*self._pixels)
        return self._converted("gray")

    @property
    def has_colour(self) -> bool:
        """Whether it has more than coding leaves in a grey picture."""
        chroma = np.stack([plane[::4, ::4] for plane in self._planes()[1:]])
        is_coloured = (chroma < GREY - _CHROMA_NOISE) | (chroma > GREY + _CHROMA_NOISE)
        return bool(np.count_nonzero(is_coloured) > _COLOURED_SHARE * chroma.size)

    def _planes(self) -> list[Pixels]:
        pixels = self._pixels
        return planes_of(pixels) if isinstance(pixels, av.VideoFrame) else _raw_planes(*pixels)

    def _converted(self, to: str) -> Pixels:
        frame = self._pixels
        if isinstance(frame, tuple):
            codec: str = frame[0].codec
            if codec == "yuv420p":
                planes = self._planes()
                image = np.concatenate(planes, axis=None).reshape(-1, planes[0].shape[1])
            else:
                image = _top_bits(_raw_image(*frame))
            if (codec := codec.replace("gray16", "gray")) == to:
                return image
            frame = av.VideoFrame.from_ndarray(image, codec)
        return frame.to_ndarray(format=to, dst_color_range="JPEG", threads=1)


class Decoder:
    """One camera's decoder. After damage or a gap it drops packets until the next keyframe.

    Attributes:
        lost: How many packets have been dropped so.
        trouble: Why it is dropping them, while it is.
    """

    def __init__(self, setup: Setup, gpu: int | None = None, unfiltered_frames: int = 0) -> None:
        self._setup = setup
        self._codec = _codec(setup, gpu, unfiltered_frames)
        self._depths: dict[float, Pixels] = {}
        self.lost, self._has_decoded = 0, False
        self.trouble: str | None = "the stream has not had a keyframe yet"

    def can_start_at(self, packet: Packet) -> bool:
        return packet.is_keyframe or self._setup.codec in INTRA_CODECS

    def decode(self, packet: Packet) -> list[Frame]:
        """The frames that this packet completes, in the order that they are shown."""
        if packet.depth or self._setup.depth:
            self._keep_depth(packet)
        if self._codec is None:
            self.trouble = None
            return self._with_depth([_raw_frame(self._setup, packet)])
        frames = []
        if self.can_start_at(packet):
            self.trouble = None
        if self.trouble is None:
            try:
                frames = self._with_depth(_frames(self._codec.decode(packet)))
                self._has_decoded |= bool(frames)
                return frames
            except av.FFmpegError as error:
                if not self._has_decoded and self._codec.is_too_large(error):  # later, it is damage
                    raise InputError(f"a frame is over the limit of {MAX_PIXELS} pixels") from error
                frames = self.interrupt(f"a packet could not be decoded: {error.strerror}")
        self.lost += 1
        return frames

    def interrupt(self, why: str) -> list[Frame]:
        """Give up the frames held back for reordering, and wait for a keyframe."""
        if self._codec is None or self.trouble:
            return []
        self.trouble = why
        return self._with_depth(_frames(self._codec.drain()))

    def _keep_depth(self, packet: Packet) -> None:
        """It waits for its frame, which the decoder may give later."""
        declared = self._setup.depth
        if declared is None or len(packet.depth) != declared.frame_bytes:
            wanted = declared.frame_bytes if declared else "none"
            raise InputError(f"a frame has {len(packet.depth)} bytes of depth; {wanted} are due")
        depth = np.frombuffer(packet.depth, declared.dtype).reshape(declared.height, -1)
        self._depths[packet.time_us / 1e6] = depth.copy()  # the request's memory is not ours
        if len(self._depths) > _MOST_REORDERED:
            del self._depths[next(iter(self._depths))]

    def _with_depth(self, frames: list[Frame]) -> list[Frame]:
        if self._depths:
            for frame in frames:
                frame.depth = self._depths.pop(frame.time_s, None)
        return frames


def _codec(setup: Setup, gpu: int | None, unfiltered_frames: int) -> Codec | None:
    if setup.codec in RAW_CODECS:
        return None
    if setup.codec == "h264" and gpu is None and unfiltered_frames:
        return ThriftyCodec(setup, unfiltered_frames)
    return Codec(setup, None if setup.codec == "jpeg" else gpu)


def _frames(decoded: list[av.VideoFrame]) -> list[Frame]:
    return [Frame(frame.pts / 1e6, frame) for frame in decoded if frame.pts is not None]


def planes_of(frame: av.VideoFrame) -> list[Pixels]:
    """Y, U and V, cut to an even size. They are views if the frame is 8-bit 4:2:0 already."""
    height, width, layout = frame.height // 2, frame.width // 2, frame.format.name
    if not height or not width:
        raise InputError(f"a frame of {frame.width}x{frame.height} is too small")
    if layout not in (*_READY_FORMATS, *_LUMA_READY_FORMATS):
        frame = frame.reformat(format="yuv420p", threads=1)
    luma, *chroma = frame.planes
    planes = [_view(luma, height * 2, width * 2)]
    if layout == "nv12":  # a GPU's
        return [*planes, *cv2.split(_view(chroma[0], height, width * 2).reshape(height, width, 2))]
    if layout in _LUMA_READY_FORMATS:  # a webcam's JPEG
        whole = (_view(own, height * 2, min(own.width, width * 2)) for own in chroma)
        return planes + [cv2.resize(own, (width, height)) for own in whole]
    return planes + [_view(own, height, width) for own in chroma]


def _view(plane: VideoPlane, height: int, width: int) -> Pixels:
    return np.ndarray((height, width), np.uint8, memoryview(plane), 0, (plane.line_size, 1))


def _raw_frame(setup: Setup, packet: Packet) -> Frame:
    area = setup.width * setup.height
    chroma = 2 * ((setup.width + 1) // 2) * ((setup.height + 1) // 2)
    expected = {"yuv420p": area + chroma, "gray": area, "gray16": 2 * area}.get(
        setup.codec, 3 * area
    )
    if len(packet.data) != expected:
        raise InputError(
            f"a {setup.width}x{setup.height} {setup.codec} frame has {expected} bytes, "
            f"not {len(packet.data)}"
        )
    return Frame(packet.time_us / 1e6, (setup, np.frombuffer(packet.data, np.uint8)))


def _raw_image(setup: Setup, data: Pixels) -> Pixels:
    image = data.view("<u2") if setup.codec == "gray16" else data
    return image.reshape(setup.height, setup.width, *([] if "gray" in setup.codec else [3]))


def _top_bits(image: Pixels) -> Pixels:
    return image if image.dtype == np.uint8 else (image >> 8).astype(np.uint8)


def _raw_planes(setup: Setup, data: Pixels) -> list[Pixels]:
    height, width = setup.height, setup.width
    rows, columns = height // 2, width // 2
    if setup.codec != "yuv420p":
        image = _raw_image(setup, data)[: rows * 2, : columns * 2]
        if image.ndim == 2:
            return [_top_bits(image), *np.full((2, rows, columns), GREY, np.uint8)]
        code = cv2.COLOR_BGR2YUV_I420 if setup.codec == "bgr24" else cv2.COLOR_RGB2YUV_I420
        data, height, width = cv2.cvtColor(image, code).ravel(), rows * 2, columns * 2
    luma = data[: height * width].reshape(height, width)[: rows * 2, : columns * 2]
    chroma = data[height * width :].reshape(2, (height + 1) // 2, (width + 1) // 2)
    return [luma, *chroma[:, :rows, :columns]]

"""FFmpeg's decoders: on the CPU, on a GPU, or on the CPU with less care where that is safe."""

from contextlib import suppress
from typing import TypeAlias, cast

import av
from av.codec.hwaccel import HWAccel
from av.video.frame import PictureType

from beckon_backend.contract import MAX_CODED_BYTES, MAX_PIXELS, Packet, Setup
from beckon_backend.errors import InputError, ServerError

_Coded: TypeAlias = "av.Packet[av.VideoStream]"
_FFMPEG_NAMES = {"h264": "h264", "hevc": "hevc", "jpeg": "mjpeg"}


class Codec:
    """Decodes exactly. `gpu` is the CUDA device that does it, if one does."""

    def __init__(self, setup: Setup, gpu: int | None = None) -> None:
        self._context = _open(setup, gpu)

    def decode(self, packet: Packet) -> list[av.VideoFrame]:
        return self._context.decode(_coded(packet))

    def is_too_large(self, error: av.FFmpegError) -> bool:
        """FFmpeg has no error of its own for it, and its JPEG decoder forgets the size."""
        context = self._context
        is_jpeg_size = context.name == "mjpeg" and isinstance(error, av.ArgumentError)
        return is_jpeg_size or context.width * context.height > MAX_PIXELS

    def drain(self) -> list[av.VideoFrame]:
        """The frames held back for reordering. The next packet must be a keyframe."""
        try:
            return self._context.decode(None)
        except av.FFmpegError:
            return []
        finally:
            self._context.flush_buffers()


class ThriftyCodec(Codec):
    """Leaves out H.264's deblocking filter, a third of decoding, once a stream proves fit for it.

    The error grows with each frame until the next keyframe. So the stream must have had a whole
    interval of `most_frames` or fewer, and no B-frames. Should a later interval run longer, it is
    decoded again from its keyframe, and all that follow are decoded exactly.
    """

    def __init__(self, setup: Setup, most_frames: int) -> None:
        super().__init__(setup)
        self._setup, self._most_frames, self._is_fit = setup, most_frames, True
        self._interval: list[_Coded] = []
        self._taken_over_at: _Coded | None = None

    def decode(self, packet: Packet) -> list[av.VideoFrame]:
        if not self._is_fit:
            return super().decode(packet)
        coded, frames = _coded(packet), []
        if packet.is_keyframe:
            if len(self._interval) > 1 and self._taken_over_at is None:
                frames = self._take_over(coded)
            self._interval = []
        self._interval.append(coded)
        if len(self._interval) > self._most_frames or self._context.has_b_frames:
            self._give_up()
        return frames or self._context.decode(coded)

    def _take_over(self, keyframe: _Coded) -> list[av.VideoFrame]:
        """By a new decoder, since PyAV sets the option only on opening.

        That fails if the parameter sets came only once, or at an intra refresh, which is called a
        keyframe too.
        """
        hasty = _open(self._setup, skip_loop_filter="nokey")
        with suppress(av.FFmpegError):
            frames = hasty.decode(keyframe)
            if [frame.pict_type for frame in frames] == [PictureType.I]:
                self._context, self._taken_over_at = hasty, keyframe
                return frames
        self._is_fit = False
        return []

    def _give_up(self) -> None:
        *decoded, _ = self._interval
        self._interval, self._is_fit = [], False
        if self._taken_over_at is not None:
            self._context = _open(self._setup)
            self._context.decode(self._taken_over_at)  # for its parameter sets
            self._context.flush_buffers()
            for coded in decoded:
                self._context.decode(coded)


def check_gpu(gpu: int) -> None:
    """PyAV would quietly use the CPU if FFmpeg had no CUDA decoder."""
    if not _open(Setup(camera="probe", codec="h264"), gpu).is_hwaccel:
        raise ServerError(f"FFmpeg cannot decode on GPU {gpu}: it was built without CUDA")


def _open(setup: Setup, gpu: int | None = None, **options: str) -> av.VideoCodecContext:
    # Without the primary context, each camera would have one of its own in the GPU's memory.
    device = None if gpu is None else HWAccel("cuda", str(gpu), True, {"primary_ctx": "1"})
    try:
        created = av.CodecContext.create(_FFMPEG_NAMES[setup.codec], "r", device)
    except (av.FFmpegError, ValueError, NotImplementedError) as error:
        raise ServerError(f"FFmpeg cannot decode on GPU {gpu}: {error}") from error
    context = cast(av.VideoCodecContext, created)
    context.thread_count = 1
    # Left to itself FFmpeg paints over damage, and a smeared picture can look like anything.
    context.options = {"err_detect": "explode", "max_pixels": str(MAX_PIXELS), **options}
    context.extradata = setup.parameter_sets or None
    try:
        context.open()
    except av.FFmpegError as error:
        raise InputError(f"the {setup.codec} parameter sets are not valid") from error
    return context


def _coded(packet: Packet) -> _Coded:
    """A copy of FFmpeg's own has the padding that its readers need, and may outlive ours."""
    if len(packet.data) > MAX_CODED_BYTES:
        raise InputError(f"a packet has {len(packet.data)} bytes; the limit is {MAX_CODED_BYTES}")
    coded = cast(_Coded, av.Packet(len(packet.data)))
    coded.update(cast(bytes, packet.data))
    coded.pts = packet.time_us
    return coded

"""Inputs for the survey: one clip at other sizes and in other codecs, and crowds of drawn hands."""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import chain, islice, repeat
from pathlib import Path

import av
import numpy as np
from av.video.frame import PictureType

from beckon.demo.clips import SCRIPT
from beckon.demo.figure import REST, Figure, Step
from beckon_backend.picture import Pixels

FPS, FRAMES = 30, 240
SIZES = {"360p": (640, 360), "720p": (1280, 720), "1080p": (1920, 1080), "4K": (3840, 2160)}
_BITS_PER_S_AT_720P = 2e6
_AS_A_CAMERA = {"preset": "superfast", "tune": "zerolatency", "g": "60", "sc_threshold": "0"}
_PADDED = {"x264-params": "nal-hrd=cbr:bitrate=2000:vbv-maxrate=2000:vbv-bufsize=200:qpmin=30"}
_ENCODERS = {
    "H.264": ("libx264", "yuv420p", _AS_A_CAMERA),
    "H.265": ("libx265", "yuv420p", _AS_A_CAMERA | {"x265-params": "log-level=none"}),
    "padded": ("libx264", "yuv420p", _AS_A_CAMERA | _PADDED),
    "JPEG": ("mjpeg", "yuvj422p", {"qmin": "4", "qmax": "4"}),
}


def copy_of(clip: Path, folder: Path, size: str, codec: str) -> Path:
    frames = islice(chain.from_iterable(map(_frames, repeat(clip))), FRAMES)
    return _write(folder / f"{size} {codec}.mkv", frames, SIZES[size], codec)


def padded_thumbnail(clip: Path, folder: Path) -> Path:
    """As many bytes as a 720p camera sends, but next to nothing to decode."""
    return _write(folder / "padded.mp4", islice(_frames(clip), FRAMES), (64, 36), "padded")


def filmed(figure: Figure, path: Path) -> Path:
    images = (figure.frame(index / FPS) for index in range(round(figure.duration_s * FPS)))
    frames = (av.VideoFrame.from_ndarray(image, "bgr24") for image in images)
    height, width = figure.frame(0).shape[:2]
    return _write(path, frames, (width, height), "H.264")


def _frames(clip: Path) -> Iterator[av.VideoFrame]:
    with av.open(str(clip)) as container:
        yield from container.decode(video=0)


def crowd(folder: Path, hands: int) -> Path:
    """Eight drawn figures, of whom so many gesture without pause."""
    frames = (av.VideoFrame.from_ndarray(own, "bgr24") for own in _crowd_frames(hands))
    return _write(folder / f"{hands} hands.mkv", frames, SIZES["720p"], "H.264")


def _crowd_frames(hands: int) -> Iterator[Pixels]:
    busy, idle = (Figure(own, (320, 360), 40) for own in (SCRIPT, [Step(REST, FRAMES / FPS)]))
    at_rest = idle.frame(0)
    for index in range(FRAMES):
        cells = [busy.frame(index / FPS + 0.7 * own) for own in range(hands)]
        cells += [at_rest] * (8 - hands)
        yield np.vstack([np.hstack(cells[:4]), np.hstack(cells[4:])])


def _write(path: Path, frames: Iterable[av.VideoFrame], size: tuple[int, int], codec: str) -> Path:
    encoder, pixels, options = _ENCODERS[codec]
    with av.open(str(path), "w") as container:
        stream = container.add_stream(encoder, FPS, options, pix_fmt=pixels)
        assert isinstance(stream, av.VideoStream)
        stream.width, stream.height = size
        stream.bit_rate = int(_BITS_PER_S_AT_720P * size[0] * size[1] / (1280 * 720))
        for index, frame in enumerate(frames):
            sized = frame.reformat(*size, pixels)
            sized.pts, sized.time_base, sized.pict_type = index, Fraction(1, FPS), PictureType.NONE
            container.mux(stream.encode(sized))
        container.mux(stream.encode(None))
    return path

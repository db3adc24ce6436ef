"""A photo or a short clip, as one request to `classify`."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import replace

import cv2

from beckon.sources import Source, existing
from beckon.sources.footage import Footage, microseconds, raw_codec, raw_packet
from beckon.sources.pictures import is_picture, read_picture
from beckon_backend.contract import (
    MAX_PIXELS,
    MAX_REQUEST_BYTES,
    MAX_REQUEST_PACKETS,
    Packet,
    Request,
    Settings,
)
from beckon_backend.decode import Frame
from beckon_backend.errors import InputError
from beckon_backend.picture import Pixels, halve

LONGEST_CLIP_S = 60.0
_NEARLY_LOSSLESS = (cv2.IMWRITE_JPEG_QUALITY, 98)


def still_request(source: Source, settings: Settings) -> Request:
    """A clip goes as it is if it fits in a request, and is otherwise thinned until it does."""
    path = existing(source.place)
    is_photo = path.is_file() and is_picture(path)
    if is_photo and source.depth is not None:
        raise InputError("is a photo; depth goes with a clip or a folder of frames")
    footage = _photo(read_picture(path)) if is_photo else source.open()
    _check_length(footage.duration_s or 0)
    packets, size = list[Packet](), 0
    with closing(footage.packets):
        for packet in footage.packets:
            _check_length(packet.time_us / 1e6)
            packets += [packet] if packet.data else []
            size += packet.size
            if not _fits(len(packets), size):
                footage = source.open()
                return frames_request(footage, footage.frames(), settings)
    return Request(packets, footage.setup("classify", settings), end=True)


def frames_request(footage: Footage, frames: Iterable[Frame], settings: Settings) -> Request:
    """Some decoded frames of that footage, each coded alone so that any can be left out."""
    is_deep = footage.codec == "gray16"
    coded = footage if is_deep else replace(footage, codec="jpeg", parameter_sets=b"")
    packets = _thinned(_packet(frame, is_deep) for frame in frames)
    return Request(packets, coded.setup("classify", settings), end=True)


def _photo(image: Pixels | None) -> Footage:
    if image is None:
        raise InputError("is not a picture, or is damaged")
    while image.shape[0] * image.shape[1] > MAX_PIXELS:
        image = halve(image)
    packets = (raw_packet(image, 0) for _ in range(1))
    return Footage(raw_codec(image), packets, image.shape[1], image.shape[0])


def _check_length(length_s: float) -> None:
    if length_s > LONGEST_CLIP_S:
        raise InputError(f"is over {LONGEST_CLIP_S:g} s long; `beckon run` reads long videos")


def _fits(packets: int, size: int) -> bool:
    return packets <= MAX_REQUEST_PACKETS and size <= MAX_REQUEST_BYTES


def _thinned(packets: Iterator[Packet]) -> list[Packet]:
    """Thins what it has kept as it goes, since not every file says how long it is."""
    kept, step = list[Packet](), 1
    for index, packet in enumerate(packets):
        _check_length((packet.time_us - kept[0].time_us) / 1e6 if kept else 0)
        kept += [] if index % step else [packet]
        if not _fits(len(kept), sum(own.size for own in kept)):
            kept, step = kept[::2], step * 2
    return kept


def _packet(frame: Frame, is_deep: bool) -> Packet:
    if is_deep:
        data = frame.grey()
    else:
        _, data = cv2.imencode(
            ".jpg", cv2.cvtColor(frame.rgb(), cv2.COLOR_RGB2BGR), _NEARLY_LOSSLESS
        )
    depth = b"" if frame.depth is None else frame.depth.tobytes()
    return Packet(data.tobytes(), microseconds(frame.time_s), depth=depth)

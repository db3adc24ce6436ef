"""A photo or a short clip, as one request to `classify`."""

from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import replace

import cv2

from beckon.sources import Source, existing
from beckon.sources.footage import Footage, microseconds, raw_codec, raw_packet
from beckon.sources.pictures import is_picture, read_picture
from beckon_backend.clock import slot_at
from beckon_backend.contract import (
    MAX_PIXELS,
    MAX_REQUEST_BYTES,
    MAX_REQUEST_PACKETS,
    Packet,
    PackInfo,
    Request,
    Settings,
)
from beckon_backend.decode import Frame
from beckon_backend.errors import InputError
from beckon_backend.picture import Pixels, halve

LONGEST_CLIP_S = 60.0
_NEARLY_LOSSLESS = (cv2.IMWRITE_JPEG_QUALITY, 98)
_THINNED_FRAMES, _THINNED_HZ = 48, 15.0
_MARGIN_S = 0.1


def whole_request(source: Source, settings: Settings) -> Request | None:
    """As it is stored. `None` if that is more than a request may hold."""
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
            if len(packets) > MAX_REQUEST_PACKETS or size > MAX_REQUEST_BYTES:
                return None
    return Request(packets, footage.setup("classify", settings), end=True)


def cut_request(source: Source, settings: Settings, pack: PackInfo) -> Request:
    """Only the frames that the pack needs. Not every file says its length, so it is read twice."""
    times_s = []
    with closing(source.open().packets) as packets:
        for packet in packets:
            times_s.append(packet.time_us / 1e6)
            _check_length(times_s[-1])
    footage = source.open()
    return frames_request(footage, footage.frames(), times_s, settings, pack)


def frames_request(
    footage: Footage,
    frames: Iterable[Frame],
    times_s: Sequence[float],
    settings: Settings,
    pack: PackInfo,
) -> Request:
    """`frames` are some of that footage's, decoded, and `times_s` their times."""
    is_deep, needed = footage.codec == "gray16", _needed(sorted(times_s), pack)
    packets = [_packet(frame, is_deep) for frame in frames if frame.time_s in needed]
    if len(packets) > MAX_REQUEST_PACKETS or sum(own.size for own in packets) > MAX_REQUEST_BYTES:
        raise InputError("is too much for one request; make its frames smaller, or fewer a second")
    coded = footage if is_deep else replace(footage, codec="jpeg", parameter_sets=b"")
    return Request(packets, coded.setup("classify", settings), end=True)


def _needed(times_s: Sequence[float], pack: PackInfo) -> set[float]:
    """A window pack reads a clip's middle at full rate. A streaming one reads all of it, thinly."""
    first_s, last_s = max(times_s[0], 0), times_s[-1]
    if pack.window_s is not None:
        middle_s, reach_s = (first_s + last_s) / 2, pack.window_s / 2 + _MARGIN_S
        return {time_s for time_s in times_s if round(abs(time_s - middle_s), 3) <= reach_s}
    rate_hz = min(_THINNED_HZ, _THINNED_FRAMES / max(last_s - first_s, 1))
    return set({slot_at(time_s, rate_hz): time_s for time_s in reversed(times_s)}.values())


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


def _packet(frame: Frame, is_deep: bool) -> Packet:
    if is_deep:
        data = frame.grey()
    else:
        _, data = cv2.imencode(
            ".jpg", cv2.cvtColor(frame.rgb(), cv2.COLOR_RGB2BGR), _NEARLY_LOSSLESS
        )
    depth = b"" if frame.depth is None else frame.depth.tobytes()
    return Packet(data.tobytes(), microseconds(frame.time_s), depth=depth)

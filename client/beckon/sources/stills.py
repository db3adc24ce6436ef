"""A photo, or a few frames of a clip, as one request to `classify`."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from beckon.sources import existing
from beckon.sources.footage import Footage, raw_packet
from beckon.sources.pictures import is_picture, read_picture
from beckon.sources.video import open_video
from beckon_backend.contract import MAX_PIXELS, Packet, Request, Settings
from beckon_backend.errors import InputError
from beckon_backend.picture import Pixels, halve

LONGEST_CLIP_S = 60.0
_MOST_FRAMES = 32
_FIRST_STEP_US = 125_000


def still_request(place: str, settings: Settings) -> Request:
    path = existing(place)
    if path.is_dir():
        raise InputError("is a folder; name a photo or a clip")
    footage = _photo(read_picture(path)) if is_picture(path) else _clip(path)
    return Request(list(footage.packets), footage.setup("classify", settings), end=True)


def _photo(image: Pixels | None) -> Footage:
    if image is None:
        raise InputError("is not a picture, or is damaged")
    while image.shape[0] * image.shape[1] > MAX_PIXELS:
        image = halve(image)
    packets = (raw_packet(image, 0) for _ in range(1))
    return Footage("bgr24", packets, image.shape[1], image.shape[0])


def _clip(path: Path) -> Footage:
    video = open_video(path, decode=True)
    _check_length(video.duration_s or 0)
    packets = (_as_jpeg(packet, video) for packet in _evenly_spaced(video.packets))
    return Footage("jpeg", packets)


def _check_length(length_s: float) -> None:
    if length_s > LONGEST_CLIP_S:
        raise InputError(f"is over {LONGEST_CLIP_S:g} s long; `beckon run` reads long videos")


def _evenly_spaced(packets: Iterator[Packet]) -> list[Packet]:
    """Thins what it has kept as it goes, since not every file says how long it is."""
    kept, step_us = list[Packet](), _FIRST_STEP_US
    for packet in packets:
        _check_length(packet.time_us / 1e6)
        if packet.data and (not kept or packet.time_us - kept[-1].time_us >= step_us):
            kept.append(packet)
        if len(kept) > _MOST_FRAMES:
            kept, step_us = kept[::2], step_us * 2
    return kept


def _as_jpeg(packet: Packet, video: Footage) -> Packet:
    planes = np.frombuffer(packet.data, np.uint8).reshape(-1, video.width)
    _, data = cv2.imencode(".jpg", cv2.cvtColor(planes, cv2.COLOR_YUV2BGR_I420))
    return Packet(data.tobytes(), packet.time_us)

"""Photos, and folders of numbered frames."""

from collections.abc import Generator
from pathlib import Path

import cv2
import numpy as np
from natsort import natsorted, ns

from beckon.sources.footage import Footage, lost_packet, microseconds, raw_codec, raw_packet
from beckon_backend.contract import Packet
from beckon_backend.errors import InputError
from beckon_backend.picture import Pixels

_JPEG_SUFFIXES = (".jpg", ".jpeg")
_SUFFIXES = (*_JPEG_SUFFIXES, ".png", ".webp", ".bmp", ".tif", ".tiff", ".ppm", ".pgm")


def is_picture(path: Path) -> bool:
    return path.suffix.lower() in _SUFFIXES


def read_picture(path: Path, flags: int = 0) -> Pixels | None:
    """BGR, or 16-bit grey, which is how depth is kept. It is turned as its EXIF tag says.

    `None` if it is damaged, or no picture at all.
    """
    data = np.frombuffer(path.read_bytes(), np.uint8)
    try:
        image = cv2.imdecode(data, cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH | flags)
        if image is None or image.dtype == (np.uint16 if image.ndim == 2 else np.uint8):
            return image
        if image.dtype == np.uint8:
            return cv2.cvtColor(image, cv2.COLOR_GRAY2BGR)
        return cv2.imdecode(data, cv2.IMREAD_COLOR | flags)
    except cv2.error:
        return None


def pictures_in(folder: Path) -> list[Path]:
    """In the order of their names, with 9 before 10."""
    found = (path for path in folder.iterdir() if is_picture(path) and path.name[0] != ".")
    return natsorted(found, key=lambda path: path.name, alg=ns.IGNORECASE)


def open_folder(folder: Path, fps: float) -> Footage:
    """Damaged pictures count as lost."""
    paths = pictures_in(folder)
    for path in paths:
        if (first := read_picture(path)) is not None:
            break
    else:
        raise InputError("holds no pictures; to run the videos in a folder, name them")
    height, width = first.shape[:2]
    as_stored = read_picture(path, cv2.IMREAD_IGNORE_ORIENTATION)
    is_upright, duration_s = np.array_equal(first, np.asarray(as_stored)), len(paths) / fps
    if is_upright and all(path.suffix.lower() in _JPEG_SUFFIXES for path in paths):
        packets = (Packet(path.read_bytes(), microseconds(i / fps)) for i, path in enumerate(paths))
        return Footage("jpeg", packets, width, height, duration_s=duration_s)
    return Footage(raw_codec(first), _raw(paths, fps, first), width, height, duration_s=duration_s)


def _raw(paths: list[Path], fps: float, first: Pixels) -> Generator[Packet, None, None]:
    height, width = first.shape[:2]
    for index, path in enumerate(paths):
        image = read_picture(path)
        if image is not None and image.shape[:2] != (height, width):
            raise InputError(f"{path.name} is not {width}x{height}, as the frames before it are")
        if image is not None and image.dtype != first.dtype:
            raise InputError(f"{path.name} is not {8 * first.itemsize}-bit, as those before it are")
        yield lost_packet(index / fps) if image is None else raw_packet(image, index / fps)

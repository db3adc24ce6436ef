"""Photos, and folders of numbered frames."""

from collections.abc import Generator
from pathlib import Path

import cv2
import numpy as np
from natsort import natsorted, ns

from beckon.sources.footage import Footage, microseconds, raw_packet
from beckon_backend.contract import Packet
from beckon_backend.errors import InputError
from beckon_backend.picture import Pixels

_JPEG_SUFFIXES = (".jpg", ".jpeg")
_SUFFIXES = (*_JPEG_SUFFIXES, ".png", ".webp", ".bmp", ".tif", ".tiff", ".ppm", ".pgm")


def is_picture(path: Path) -> bool:
    return path.suffix.lower() in _SUFFIXES


def read_picture(path: Path, flags: int = cv2.IMREAD_COLOR) -> Pixels:
    """BGR, turned upright as its EXIF tag says."""
    data = _read(path)
    image = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
    if image is None:
        raise InputError(f"{path.name} is not a picture, or is damaged")
    return image


def open_folder(folder: Path, fps: float) -> Footage:
    """Pictures in the order of their names, with 9 before 10."""
    found = (path for path in folder.iterdir() if is_picture(path) and path.name[0] != ".")
    paths = natsorted(found, key=lambda path: path.name, alg=ns.IGNORECASE)
    if not paths:
        raise InputError("holds no pictures; to run the videos in a folder, name them")
    first = read_picture(paths[0])
    height, width = first.shape[:2]
    as_stored = read_picture(paths[0], cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION)
    duration_s = len(paths) / fps
    if all(map(_is_jpeg, paths)) and np.array_equal(first, as_stored):
        packets = (Packet(_read(path), microseconds(i / fps)) for i, path in enumerate(paths))
        return Footage("jpeg", packets, width, height, duration_s=duration_s)
    return Footage("bgr24", _raw(paths, fps, width, height), width, height, duration_s=duration_s)


def _is_jpeg(path: Path) -> bool:
    return path.suffix.lower() in _JPEG_SUFFIXES


def _read(path: Path) -> bytes:
    if data := path.read_bytes():
        return data
    raise InputError(f"{path.name} is empty")


def _raw(paths: list[Path], fps: float, width: int, height: int) -> Generator[Packet, None, None]:
    for index, path in enumerate(paths):
        image = read_picture(path)
        if image.shape[:2] != (height, width):
            raise InputError(f"{path.name} is not {width}x{height}, as {paths[0].name} is")
        yield raw_packet(image, index / fps)

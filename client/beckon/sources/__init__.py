"""Turns what a user names into footage."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import TypeAlias

from beckon.sources.depth import with_depth
from beckon.sources.footage import Footage
from beckon.sources.network import Address, is_url, open_camera, without_secrets
from beckon.sources.paced import looped, paced
from beckon.sources.pictures import is_picture, open_folder
from beckon.sources.video import open_video
from beckon.sources.webcam import open_webcam, webcam_number
from beckon_backend.errors import BeckonError, InputError

SourceName: TypeAlias = str | int | os.PathLike[str]
"""A video file, a folder of frames, a camera's URL, or a webcam: `0`, `"webcam"`, `"webcam:1"`."""


@dataclass(frozen=True)
class Source:
    """`place` is what the user wrote, `camera` what events call it, and `fps` a folder's rate.

    `depth` is a second recording of the same view, for an RGB-D pack. A recording that
    `is_looped` is played as if live. Of a URL, `place` has only the host, and `address` the rest.
    """

    place: str
    camera: str
    webcam: int | None = None
    fps: float = 30.0
    depth: str | None = None
    address: Address | None = None
    is_looped: bool = False

    @property
    def is_live(self) -> bool:
        return self.webcam is not None or self.address is not None or self.is_looped

    def open(self) -> Footage:
        if self.is_looped:
            first = self._open_alone()
            packets = paced(looped(first, self._open_alone), time.monotonic())
            return replace(first, packets=packets, live=True, duration_s=None)
        if self.depth is None:
            return self._open_alone()
        with blaming(self.depth):
            depth = Source(self.depth, self.camera, fps=self.fps).open()
        return with_depth(self._open_alone(), depth)

    def _open_alone(self) -> Footage:
        if self.webcam is not None:
            return open_webcam(self.webcam)
        if self.address:
            return open_camera(self.address)
        path = existing(self.place)
        if path.is_dir():
            return open_folder(path, self.fps)
        if is_picture(path):
            raise InputError("is a single picture; `beckon classify` names the pose in one")
        return open_video(path)


def check_fps(fps: float) -> None:
    if not 2 <= fps <= 1000:
        raise InputError(f"fps must be from 2 to 1000, not {fps}")


def name_sources(
    names: Sequence[SourceName], fps: float = 30.0, depth: str | None = None
) -> list[Source]:
    """Give each source a camera name of its own. A second `door` becomes `door-2`."""
    check_fps(fps)
    if depth is not None and len(names) != 1:
        raise InputError("a depth recording goes with one source, and no more")
    sources: dict[str, Source] = {}
    for name in names:
        place = str(name) if isinstance(name, int) else os.fspath(name)
        with blaming(place):
            address = Address.parse(place) if is_url(place) else None
        path = Path(os.path.abspath(place))  # not resolved: a link keeps its own name
        is_folder = os.path.isdir(path)
        is_data = not isinstance(name, int) and (is_folder or os.path.isfile(path))
        webcam = None if is_data else webcam_number(place)
        stem = (path.name if is_folder else path.stem).encode(errors="replace").decode()
        stem = stem if webcam is None else f"webcam{webcam}"
        if address:
            place, stem = address.shown, address.host
        options = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
        camera = next(option for option in options if option.casefold() not in sources)
        sources[camera.casefold()] = Source(place, camera, webcam, fps, depth, address)
    return list(sources.values())


def existing(place: str) -> Path:
    if is_url(place):
        raise InputError("is a URL, and this needs a file or a folder")
    path = Path(place)
    if not place or not path.exists():
        raise InputError("no such file or folder")
    if not path.is_dir() and not path.is_file():
        raise InputError("is a pipe or a device, not a file")
    if path.is_file() and not path.stat().st_size:
        raise InputError("is empty")
    return path


@contextmanager
def blaming(place: str) -> Iterator[None]:
    """Put a source's name in front of any error that is about it."""
    shown = without_secrets(place) if is_url(place) else place
    try:
        yield
    except BeckonError as error:
        raise type(error)(f"{shown}: {error}") from error
    except OSError as error:
        raise InputError(f"{shown}: {error.strerror or error}") from error

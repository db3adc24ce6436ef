"""A recording's frames in any order, shrunk as the server shrinks them."""

import hashlib
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from beckon.sources import Source, blaming
from beckon.sources.footage import checked_setup, raw_codec
from beckon.sources.pictures import pictures_in, read_picture
from beckon_backend.contract import Settings
from beckon_backend.decode import Frame
from beckon_backend.errors import InputError
from beckon_backend.picture import Pixels
from beckon_backend.window.manifest import CHANNELS, Modality, View
from beckon_backend.window.viewing import Viewer

_pictures_in = lru_cache(maxsize=512)(pictures_in)


@dataclass(frozen=True)
class Reel:
    """Folders are read as they are needed. A video cannot be, so it is decoded once into `cache`.

    Attributes:
        size: Of the upright frame, before it is shrunk.
    """

    source: Source
    view: View
    modality: Modality
    size: tuple[int, int]
    length: int
    cache: Path | None

    @classmethod
    def open(
        cls, source: Source, view: View, modality: Modality, caches: Path, zoom: float | None = None
    ) -> "Reel":
        """With `zoom`, it shows the whole frame, with so many times the detail that `view` has."""
        with blaming(source.place):
            places = [Path(place) for place in (source.place, source.depth) if place]
            is_folders = all(place.is_dir() for place in places)
            length = min(len(_pictures_in(place)) for place in places) if is_folders else 0
            width, height = frame_size(source)
            view = view if zoom is None else _whole_frame(view, width, height, zoom)
            if length:
                return cls(source, view, modality, (width, height), length, None)
            stamps = [(place.resolve(), place.stat().st_mtime_ns) for place in places]
            key = repr((stamps, view, modality, source.fps)).encode(errors="replace")
            cache = caches / f"{hashlib.sha256(key).hexdigest()[:24]}.frames"
            if not cache.exists():
                _decode(source, view, modality, cache)
        length = cache.stat().st_size // (view.width * view.height * CHANNELS[modality])
        return cls(source, view, modality, (width, height), length, cache)

    def take(self, indices: NDArray[np.int_]) -> Pixels:
        """`(frames, height, width, channels)`."""
        if self.cache:
            shape = self.length, self.view.height, self.view.width, CHANNELS[self.modality]
            return np.asarray(np.memmap(self.cache, np.uint8, "r", shape=shape)[indices])
        viewer = Viewer(self.view, self.modality, Settings())
        with blaming(self.source.place):
            pictures = {index: viewer.see(self._frame(index)) for index in set(indices.tolist())}
        return np.stack([pictures[index] for index in indices])

    def _frame(self, index: int) -> Frame:
        frame = _read_frame(Path(self.source.place), index)
        if self.source.depth:
            frame.depth = _read_frame(Path(self.source.depth), index).grey()
        return frame


def frame_size(source: Source) -> tuple[int, int]:
    """Upright."""
    if (place := Path(source.place)).is_dir() and _pictures_in(place):
        return _read_frame(place, 0).size
    footage = source.open()
    is_turned = footage.rotation % 180
    return (footage.height, footage.width) if is_turned else (footage.width, footage.height)


def _whole_frame(view: View, width: int, height: int, zoom: float) -> View:
    region = view.region(width, height)
    sides = {
        "width": min(round(view.width * zoom * width / region.width), width),
        "height": min(round(view.height * zoom * height / region.height), height),
    }
    return view.model_copy(update={"fit": "stretch", **sides})


def _decode(source: Source, view: View, modality: Modality, cache: Path) -> None:
    footage, partial = source.open(), cache.with_suffix(".partial")
    viewer = Viewer(view, modality, footage.setup("reel", Settings()).settings)
    cache.parent.mkdir(parents=True, exist_ok=True)
    with partial.open("wb") as file:
        for picture in viewer.clip(footage.frames(), source.fps, from_zero=True):
            file.write(picture.tobytes())
    partial.replace(cache)


def _read_frame(folder: Path, index: int) -> Frame:
    path = _pictures_in(folder)[index]
    if (image := read_picture(path)) is None:
        raise InputError(f"{path.name} is not a picture, or is damaged")
    height, width = image.shape[:2]
    setup = checked_setup(camera="reel", codec=raw_codec(image), width=width, height=height)
    return Frame(0, (setup, image.ravel().view(np.uint8)))

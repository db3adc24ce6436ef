"""Reads the training data. docs/training.md gives the format."""

import zipfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import NamedTuple

import av
import cv2
import numpy as np
from pydantic import BaseModel, ValidationError, field_validator

from beckon_backend.errors import InputError, describe
from beckon_backend.geometry import Box
from beckon_backend.picture import Floats, Pixels, halve
from beckon_build.labels import classes_of

_FOOTAGE_STEP_S = 0.25
_PHOTO_SUFFIXES = (".webp", ".jpg", ".jpeg", ".png")
Pyramid = list[Pixels]
"""A BGR picture, then the same halved again and again."""


class Hand(BaseModel, allow_inf_nan=False, str_strip_whitespace=True, str_to_lower=True):
    box: Box
    label: str

    @field_validator("box")
    @classmethod
    def _has_area(cls, box: Box) -> Box:
        if box.width <= 0 or box.height <= 0:
            raise ValueError("must be x0, y0, x1, y1 with x0 < x1 and y0 < y1")
        return box


class _SceneRow(BaseModel):
    file: str
    split: str = "train"
    hands: list[Hand]


@dataclass(eq=False, frozen=True)
class Scene:
    """A whole picture. One with no hands is a frame of footage in which nobody gestures."""

    source: Traversable | bytes
    hands: tuple[Hand, ...] = ()


@dataclass(eq=False, frozen=True)
class Crop:
    source: Traversable
    label: str


Marked = Crop | tuple[Scene, Box]
"""One hand in the photos."""


class TaughtHand(BaseModel):
    """As `teacher.py` marks it. Without a direction, the box is only roughly on a hand."""

    box: Box
    direction: tuple[float, float] | None = None
    openness: float | None = None


class MarkedFrame(NamedTuple):
    pixels: Pyramid
    hands: list[TaughtHand]


@dataclass(frozen=True)
class Dataset:
    """What there is to train on.

    Attributes:
        footage: Frames in which nobody poses.
        videos: Those in which nobody makes a moving gesture.
        marked_clips: Runs of their frames, a look apart, in which a teacher has marked the hands.
        joints: Of the hands that a teacher has marked, in their own pictures' pixels.
    """

    scenes: list[Scene]
    crops: list[Crop]
    footage: list[Scene]
    videos: list[Path]
    marked_clips: Sequence[Sequence[MarkedFrame]] = ()
    joints: Mapping[Marked, Floats] = field(default_factory=dict)

    @classmethod
    def open(cls, folder: Path) -> "Dataset":
        """Index the parts of a data folder that are meant for training. Pictures load on use."""
        crops = [
            Crop(file, group.name.lower())
            for group in children(folder_or_zip(folder / "hands/crops"))
            if group.is_dir() and classes_of(group.name.lower())
            for file in children(group)
            if _is_visible(file) and file.name.lower().endswith(_PHOTO_SUFFIXES)
        ]
        videos = _videos_in(folder / "video/quiet/train")
        footage = [Scene(frame) for video in videos for frame in _sample_frames(video)]
        signing = _videos_in(folder / "video/signing/train")
        for video in signing:  # which are not needed for hours
            next(read_frames(video))
        dataset = cls(list(_read_scenes(folder / "hands")), crops, footage, videos + signing)
        for part, place in (
            (dataset.scenes, "hands/scenes.jsonl"),
            (crops, "hands/crops"),
            (footage, "video/quiet/train"),
        ):
            if not part:
                raise InputError(f"{folder / place}: holds nothing to train on")
        return dataset


def _videos_in(folder: Path) -> list[Path]:
    return sorted(filter(_is_visible, folder.glob("*.*")))


def _is_visible(file: Traversable) -> bool:
    return not file.name.startswith(".")


def children(folder: Traversable) -> list[Traversable]:
    return sorted(folder.iterdir(), key=lambda child: child.name)


def folder_or_zip(path: Path) -> Traversable:
    if path.is_dir():
        return path
    if not (archive := path.with_suffix(".zip")).is_file():
        raise InputError(f"{path}: no such folder, and no {path.name}.zip beside it")
    if not zipfile.is_zipfile(archive):
        raise InputError(f"{archive}: not a zip file, or truncated")
    return zipfile.Path(archive)


def _read_scenes(folder: Path) -> Iterator[Scene]:
    index, pictures = folder / "scenes.jsonl", folder_or_zip(folder / "scenes")
    for number, line in enumerate(index.read_text("utf-8-sig", "replace").split("\n"), 1):
        if not line.strip():
            continue
        try:
            row = _SceneRow.model_validate_json(line)
        except ValidationError as error:
            raise InputError(f"{index}, line {number}: {describe(error)}") from error
        if row.split == "train" and row.hands:
            if not (pictures / row.file).is_file():
                raise InputError(f"{index}, line {number}: no picture named {row.file}")
            yield Scene(pictures / row.file, tuple(row.hands))


def read_frames(video: Path) -> Iterator[av.VideoFrame]:
    try:
        with av.open(str(video)) as container:
            frames = container.decode(video=0) if container.streams.video else iter(())
            if (first := next(frames, None)) is None:
                raise InputError(f"{video}: has no video")
            yield first
            yield from frames
    except av.FFmpegError as error:
        raise InputError(f"{video}: {error.strerror}") from error


def _sample_frames(video: Path) -> Iterator[bytes]:
    due_s = 0.0
    for frame in read_frames(video):
        if frame.time >= due_s:
            due_s = frame.time + _FOOTAGE_STEP_S
            yield cv2.imencode(".png", frame.to_ndarray(format="bgr24"))[1].tobytes()


def _decode(source: Traversable | bytes) -> Pixels:
    data = source if isinstance(source, bytes) else source.read_bytes()
    image = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR) if data else None
    if image is None:
        raise InputError(f"{source!s}: not a picture")
    return image


def pyramid_of(image: Pixels) -> Pyramid:
    levels = [image]
    while min(levels[-1].shape[:2]) >= 16:
        levels.append(halve(levels[-1]))
    return levels


@lru_cache(maxsize=60_000)
def crop_pixels(crop: Crop) -> Pyramid:
    return pyramid_of(_decode(crop.source))


@lru_cache(maxsize=6_000)
def scene_pixels(scene: Scene) -> Pyramid:
    return pyramid_of(_decode(scene.source))


@lru_cache(maxsize=6_000)
def handless_pixels(scene: Scene) -> Pyramid:
    """The scene with its hands painted out, ready to host another hand."""
    if not scene.hands:
        return scene_pixels(scene)
    image = scene_pixels(scene)[0].copy()
    height, width = image.shape[:2]
    hole = np.zeros((height, width), np.uint8)
    for hand in scene.hands:
        x0, y0, x1, y1 = map(round, hand.box)
        cv2.rectangle(hole, (x0 - 2, y0 - 2), (x1 + 2, y1 + 2), (255,), cv2.FILLED)
    small = (max(width // 4, 1), max(height // 4, 1))
    filled = cv2.inpaint(
        cv2.resize(image, small, interpolation=cv2.INTER_AREA),
        cv2.resize(hole, small, interpolation=cv2.INTER_AREA),
        2,
        cv2.INPAINT_TELEA,
    )
    return pyramid_of(cv2.copyTo(cv2.resize(filled, (width, height)), hole, image))

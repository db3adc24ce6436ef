"""Opens one photo or clip, and finds all in it that may be the gesture."""

import hashlib
import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image, ImageOps

from beckon.sources import existing
from beckon.sources.pictures import is_picture, read_picture
from beckon.sources.stills import LONGEST_CLIP_S
from beckon.sources.video import open_video
from beckon_backend.contract import Settings
from beckon_backend.errors import InputError
from beckon_backend.picture import Floats, Picture, Pixels, orient
from beckon_build.teaching.eyes import Eyes, portrait_of
from beckon_build.teaching.folder import Entry
from beckon_build.teaching.moments import Kind, Moment, moments_in
from beckon_build.teaching.reference import Reference
from beckon_build.teaching.takes import Recorder

_PHOTO_PX = (1280, 640, 426)
"""The long sides that a photo is searched at, since the detector is surer of some sizes."""
_OTHER_PHOTOS, _APPLE_PHOTOS = (".avif", ".jfif", ".jpe"), (".heic", ".heif")
_SMALLEST_HAND_PX = 14
_LARGE = 0.35
"""Of a picture. What is larger is more often a whole person than a hand."""


class Still(NamedTuple):
    """A possible hand in one picture. `promise` and `sketch` are as a `Moment`'s."""

    portrait: Pixels
    promise: float
    sketch: Floats


@dataclass
class Viewed:
    """A clip has `moments`. A photo has `stills`, and so has the middle of a clip."""

    name: str
    digest: str
    stills: list[Still] = field(default_factory=list)
    moments: dict[Kind, list[Moment]] = field(default_factory=dict)

    @property
    def is_clip(self) -> bool:
        return bool(self.moments)


def digest_of(path: Path) -> str:
    with existing(str(path)).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def view(eyes: Eyes, reference: Reference, entry: Entry, settings: Settings) -> Viewed:
    viewed = Viewed(entry.name, digest_of(entry.path))
    if (photo := photo_in(entry.path, settings)) is not None:
        viewed.stills = _stills(eyes, reference, at_sizes(photo))
        return viewed
    footage, recorder = open_video(entry.path), Recorder(eyes, reference, portraits=True)
    middle_s: float | None = (footage.duration_s or 0) / 2
    for time_s, picture in recorder.watch(footage, settings):
        if max(time_s, footage.duration_s or 0) > LONGEST_CLIP_S:
            raise InputError(f"is over {LONGEST_CLIP_S:g} s long; cut it into short clips")
        if middle_s is not None and time_s >= middle_s - 0.1:
            viewed.stills, middle_s = _stills(eyes, reference, [picture]), None
    viewed.moments = {"held": [], "path": [], "change": []}
    for take in recorder.takes():
        for kind, moments in moments_in(take).items():
            viewed.moments[kind] += moments
    return viewed


def photo_in(path: Path, settings: Settings) -> Pixels | None:
    """Upright BGR, or `None` if the file is not named as a photo is."""
    if (suffix := path.suffix.lower()) in _APPLE_PHOTOS:
        raise InputError("is HEIC, which cannot be read; export it as JPEG")
    if not (is_picture(path) or suffix in _OTHER_PHOTOS):
        return None
    image = read_picture(path)
    if image is None or image.ndim == 2:
        try:
            with Image.open(path) as opened:
                image = np.array(ImageOps.exif_transpose(opened).convert("RGB"))[..., ::-1].copy()
        except (OSError, ValueError, Image.DecompressionBombError) as error:
            raise InputError("is not a picture, or is damaged") from error
    if min(image.shape[:2]) < 2 * _SMALLEST_HAND_PX:
        raise InputError(f"is only {image.shape[1]}x{image.shape[0]} px")
    return orient(image, settings.rotation, settings.mirror)


def at_sizes(photo: Pixels) -> list[Picture]:
    scales = {min(side / max(photo.shape), 2) for side in _PHOTO_PX}
    return [
        Picture.from_bgr(cv2.resize(photo, size, interpolation=cv2.INTER_AREA if scale < 1 else 1))
        for scale in sorted(scales)
        if (size := [max(round(side * scale), 16) for side in photo.shape[1::-1]])
    ]


def _stills(eyes: Eyes, reference: Reference, pictures: list[Picture]) -> list[Still]:
    """Four networks vote, at each size, since each has blind spots in a pose that is new to it."""
    seen = [
        (picture, sighting, sighting.box.scaled(1 / min(picture.width, picture.height)))
        for picture in pictures
        for sighting in eyes.sightings(picture)
        if sighting.box.size >= _SMALLEST_HAND_PX
    ]
    stills = []
    for picture, sighting, box in seen:
        promise = sighting.backing * eyes.as_raised_hand(picture, sighting.box)
        promise *= math.sqrt(sum(box.iou(other) for _, _, other in seen))
        [clutter], [described] = eyes.run(eyes.looker.describe(picture, [sighting.box]))
        is_hand, shape = sighting.is_hand and clutter < 0.5, reference.to_shapes(described)
        if box.size > _LARGE:
            promise *= 0.5 if is_hand else 0.05
        elif not is_hand:
            promise *= 0.5
        portrait = portrait_of(picture, sighting.box)
        stills.append(Still(portrait, promise, shape / np.linalg.norm(shape)))
    return stills

"""The labelled videos to measure on, checked, and in the pack's own names."""

import logging
import os
from dataclasses import dataclass, replace
from pathlib import Path

from beckon.aio import PathName
from beckon.sources import Source, check_fps
from beckon_backend.contract import PackInfo
from beckon_backend.errors import InputError
from beckon_build.corpora import Corpus, layout_of, read_corpus
from beckon_build.corpora.labels import (
    LabelledVideo,
    check_videos,
    gesture_named,
    is_background,
    read_labels,
)

_logger = logging.getLogger("beckon")


@dataclass(frozen=True)
class Truth:
    """`lengths_s` are what the videos' headers say."""

    place: Path
    videos: list[LabelledVideo]
    lengths_s: list[float | None]
    pack: PackInfo
    fps: float

    def source(self, video: LabelledVideo, camera: str = "") -> Source:
        return video.source(self.pack.modality, self.fps, camera)


def read_truth(
    labels: PathName,
    folder: PathName | None,
    pack: PackInfo,
    fps: float | None,
    split: str | None,
    subset: str | None,
) -> Truth:
    place = Path(labels)
    if fps is not None:
        check_fps(fps)
    if place.is_dir() and layout_of(place):
        if folder is not None:
            raise InputError(
                f"{place}: a data set has its own videos; leave out {os.fspath(folder)}"
            )
        corpus = _renamed(read_corpus(place, fps), pack.gestures)
    else:
        videos = read_labels(place, pack.gestures, None if folder is None else Path(folder))
        corpus = Corpus("csv", pack.gestures, videos, fps or 30.0)
    videos = corpus.videos if split else corpus.for_testing or corpus.videos
    for column, wanted in (("split", None if split == "all" else split), ("subset", subset)):
        present = sorted({getattr(video, column) for video in videos} - {""})
        if wanted is not None and wanted not in present:
            known = ", ".join(present) or "none"
            raise InputError(f"{place}: has no {column} named {wanted!r}; it has {known}")
        videos = [video for video in videos if wanted in (None, getattr(video, column))]
    lengths_s = check_videos(place, videos, pack.modality, corpus.fps)
    return Truth(place, videos, lengths_s, pack, corpus.fps)


def _renamed(corpus: Corpus, gestures: list[str]) -> Corpus:
    """A data set that has only numbers or codes for its classes is matched by their order."""
    own = [name for name in corpus.classes if not is_background(name)]
    try:
        names = {name: gesture_named(name, gestures) for name in own}
    except InputError as error:
        if len(own) != len(gestures) or not all(any(map(str.isdigit, name)) for name in own):
            raise InputError(f"the pack is not one for {corpus.layout}: {error}") from error
        names = dict(zip(own, gestures, strict=True))
        _logger.warning(
            "%s's classes are taken for the pack's, in order: %s is %s, and so on",
            corpus.layout,
            own[0],
            gestures[0],
        )
    for video in corpus.videos:
        video.labels = [replace(x, gesture=names.get(x.gesture, x.gesture)) for x in video.labels]
    return corpus

"""Labelled video in its makers' own layouts, for training and evaluation. It needs no PyTorch."""

from pathlib import Path

from beckon_backend.errors import InputError
from beckon_build.corpora.corpus import Corpus
from beckon_build.corpora.labels import read_labels
from beckon_build.corpora.layouts import LAYOUTS

__all__ = ["Corpus", "layout_of", "read_corpus"]


def layout_of(place: Path) -> str | None:
    if place.is_file():
        return "csv"
    return next((name for name, layout in LAYOUTS.items() if layout.marker_in(place)), None)


def read_corpus(place: Path, fps: float | None = None) -> Corpus:
    """`place` is a file of labels or a data set's folder. `fps` is that of a file's folders."""
    if not place.exists():
        raise InputError(f"{place}: no such file or folder")
    name = layout_of(place)
    if name == "csv":
        videos = read_labels(place, None)
        classes = sorted({label.gesture for video in videos for label in video.labels})
        return Corpus(name, classes, videos, fps or 30.0)
    if name is None:
        markers = ", ".join(f"{layout.markers[0]} ({name})" for name, layout in LAYOUTS.items())
        raise InputError(f"{place}: not a file of labels, nor a folder with one of {markers}")
    corpus = LAYOUTS[name].read(place)
    if fps not in (None, corpus.fps):
        raise InputError(f"{place}: {name} has {corpus.fps:g} frames a second, not {fps:g}")
    if missing := [video.path for video in corpus.videos if not video.path.exists()]:
        more = f" (and {len(missing) - 1} more)" if missing[1:] else ""
        raise InputError(f"{missing[0]}: is in {name}'s lists, but does not exist{more}")
    return corpus

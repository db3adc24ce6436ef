"""Labelled stretches of recordings, as windows that a network can learn from or be tested on."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from beckon_backend.contract import NO_GESTURE
from beckon_backend.geometry import Box
from beckon_backend.picture import Floats, Pixels
from beckon_backend.window.judging import clip_indices, window_indices
from beckon_backend.window.manifest import Padding, View
from beckon_build.corpora.labels import LabelledVideo, is_background
from beckon_build.papers.augment import augmented
from beckon_build.papers.design import Scaling
from beckon_build.papers.recipe import Training
from beckon_build.papers.reels import Reel

_SHORTEST_GAP_FRAMES, _SCALING_FRAMES = 8, 128
UNKNOWN = -1.0
"""Each patch's label, for a gesture whose hand has no box."""


class Stretch(NamedTuple):
    """Frames from `start` up to, and without, `stop`."""

    reel: Reel
    start: int
    stop: int
    name: str
    box: Box | None = None
    subset: str = ""

    @property
    def is_gesture(self) -> bool:
        return not is_background(self.name)


def stretches_of(video: LabelledVideo, reel: Reel) -> Iterator[Stretch]:
    """Its labels, and the gaps between them that are long enough to stand for no gesture."""
    fps, reached = reel.source.fps, 0
    for label in [*video.labels, None]:
        start = min(round(label.start_s * fps), reel.length - 1) if label else reel.length
        if start - reached >= _SHORTEST_GAP_FRAMES:
            yield Stretch(reel, reached, start, NO_GESTURE, None, video.subset)
        if label:
            stop = max(round(min(label.end_s * fps, reel.length)), start + 1)
            reached = max(reached, stop)
            yield Stretch(reel, start, stop, label.gesture, label.box, video.subset)


def scaling_of(stretches: Sequence[Stretch]) -> Scaling:
    """The training set's own, from the middle frame of a sample of it."""
    sample = stretches[:: max(len(stretches) // _SCALING_FRAMES, 1)]
    frames = (own.reel.take(np.array([(own.start + own.stop) // 2])) for own in sample)
    pixels = np.concatenate([frame.reshape(-1, frame.shape[3]) for frame in frames])
    mean, deviation = pixels.mean(axis=0), np.maximum(pixels.std(axis=0), 1)
    figures = {"mean": mean, "deviation": deviation}
    return Scaling.model_validate(
        {name: np.resize(values, 4).round(2).tolist() for name, values in figures.items()}
    )


def patch_labels(box: Box, patches: Sequence[Box]) -> Floats:
    """1 for the patch that holds most of the box and, of several, has it nearest its middle.

    >>> halves = [Box(0, 0, 0.5, 1), Box(0.5, 0, 1, 1)]
    >>> patch_labels(Box(0.45, 0, 0.7, 0.2), halves).tolist()
    [0.0, 1.0]
    """
    ranks = [(round(box.share_inside(patch), 2), -box.distance(patch)) for patch in patches]
    labels = np.zeros(len(patches), np.float32)
    labels[ranks.index(max(ranks))] = max(ranks)[0] > 0
    return labels


@dataclass
class Examples(torch.utils.data.Dataset[tuple[Pixels, int, Floats]]):
    """Each is a window, its class and a label for each patch.

    An example depends only on `seed`, the epoch and its index, so a resumed run sees the same.
    """

    stretches: Sequence[Stretch]
    targets: Sequence[int]
    training: Training
    view: View
    padding: Padding
    patches: Sequence[Box] = ()
    seed: int = 0
    is_for_detector: bool = False

    def __len__(self) -> int:
        return len(self.stretches)

    def digest(self) -> str:
        """It changes if the labels do."""
        marks = [(own.start, own.stop, own.name, own.box) for own in self.stretches]
        return hashlib.sha256(repr((marks, self.targets)).encode()).hexdigest()[:16]

    def __getitem__(self, key: tuple[int, int] | int) -> tuple[Pixels, int, Floats]:
        """An index gives the plain middle of its stretch; an epoch and an index, a random one."""
        if isinstance(key, int):
            reel, start, stop, *_ = self.stretches[key]
            indices = start + clip_indices(stop - start, self.training.span, self.padding)
            return reel.take(indices), self.targets[key], np.zeros(0, np.float32)
        rng, stretch = np.random.default_rng([self.seed, *key]), self.stretches[key[1]]
        frames, augment = stretch.reel.take(self._indices(stretch, rng)), self.training.augment
        frames, box = augmented(frames, stretch.reel.size, stretch.box, self.view, augment, rng)
        labels = np.full(len(self.patches), UNKNOWN if stretch.is_gesture else 0, np.float32)
        if box and self.patches:
            labels = patch_labels(box, self.patches)
        return frames, self.targets[key[1]], labels

    def _indices(self, stretch: Stretch, rng: np.random.Generator) -> NDArray[np.int_]:
        span, length = self.training.span, stretch.stop - stretch.start
        speed = 1 + rng.uniform(-1, 1) * self.training.augment.speed
        reach = (span.length - 1) * speed
        if self.training.sampling == "inside":
            spare = length - 1 - reach
            first = rng.uniform(0, 1) * spare
            return stretch.start + window_indices(first, length, span, self.padding, speed)
        # A gesture's first frames say little of its class, so a classifier gets more of its last.
        share = rng.uniform() ** (0.5 if stretch.is_gesture and not self.is_for_detector else 1)
        first = stretch.start + share * (length - 1) - reach
        return window_indices(first, stretch.reel.length, span, "hold", speed)

"""The measures themselves. One that is undefined is `None`."""

import math
from collections.abc import Iterable, Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Levenshtein

from beckon_backend.picture import Floats
from beckon_build.evaluation.observation import ROUNDING_S

FrameSets = dict[str, NDArray[np.bool_]]
"""For each gesture, which of a video's frames show it."""
_BISECTIONS = 50


class Stretch(Protocol):
    @property
    def gesture(self) -> str: ...
    @property
    def start_s(self) -> float: ...
    @property
    def end_s(self) -> float: ...


def ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def poisson_upper_bound(count: int, confidence: float = 0.95) -> float:
    """The exact one-sided bound: any higher mean would rarely give so low a count.

    >>> round(poisson_upper_bound(0), 3)
    2.996
    """
    counts = np.arange(count + 1)
    log_factorials = np.cumsum(np.log(np.maximum(counts, 1)))
    low, high = 0.0, count + 10 * math.sqrt(count) + 20
    for _ in range(_BISECTIONS):
        mean = (low + high) / 2
        as_few = np.exp(counts * math.log(mean) - mean - log_factorials).sum()
        low, high = (mean, high) if as_few > 1 - confidence else (low, mean)
    return high


def levenshtein_accuracy(videos: Sequence[tuple[Sequence[str], Sequence[str]]]) -> float | None:
    """Köpüklü et al.'s, from each video's true and reported gestures. It can be negative."""
    distance = sum(Levenshtein.distance(true, reported) for true, reported in videos)
    count = sum(len(true) for true, _ in videos)
    return ratio(count - distance, count)


def frame_sets(stretches: Iterable[Stretch], frame_times_s: Floats) -> FrameSets:
    """Both ends are included. A stretch that falls between two frames takes the next."""
    sets: FrameSets = {}
    for stretch in stretches:
        if stretch.gesture not in sets:
            sets[stretch.gesture] = np.zeros(len(frame_times_s), bool)
        bounds_s = stretch.start_s - ROUNDING_S, stretch.end_s + ROUNDING_S
        first, after = np.searchsorted(frame_times_s, bounds_s).tolist()
        first = min(first, len(frame_times_s) - 1)
        sets[stretch.gesture][first : max(after, first + 1)] = True
    return sets


def jaccard(true: FrameSets, reported: FrameSets) -> float | None:
    """One video's mean over its true classes, as in LD-ConGR: a wholly spurious class is free."""
    overlaps = (
        np.count_nonzero(frames & reported[gesture]) / np.count_nonzero(frames | reported[gesture])
        for gesture, frames in true.items()
        if gesture in reported
    )
    return ratio(float(sum(overlaps)), len(true))


def right_frames(true: FrameSets, reported: FrameSets, frames: int) -> NDArray[np.bool_]:
    """Those that are given exactly the gestures that they show, which may be none."""
    is_right = np.ones(frames, bool)
    for gesture in true.keys() | reported.keys():
        is_right &= true.get(gesture, False) == reported.get(gesture, False)
    return is_right

"""Where one hand has been, and that history as the motion head reads it."""

import math
from collections import deque
from itertools import chain
from typing import NamedTuple

import numpy as np

from beckon_backend.picture import Floats

FEATURES = 14
_SIZE_STEPS = 15
_SIZE_FILTER = np.full(_SIZE_STEPS, 1 / _SIZE_STEPS)
_EDGE_REACH = 4.0
"""The head is told of a frame's edge from this many hand sizes away."""


class Mark(NamedTuple):
    """A hand at one instant, in frame pixels. One that was not found keeps its last place.

    Attributes:
        score: The follower's, or 0 if it did not find the hand.
        points_x, points_y: Where the fingers point: a unit vector, shortened by doubt.
        openness: From 0, a fist, to 1, a flat hand.
        carried: The share of its motion that is the camera's or the whole body's.
    """

    time_s: float
    x: float
    y: float
    size: float
    score: float = 0.0
    points_x: float = 0.0
    points_y: float = 0.0
    openness: float = 0.0
    carried: float = 0.0


def describe(marks: Floats, times_s: Floats, frame: tuple[float, float]) -> Floats:
    """`(len(times_s) - 1, FEATURES)`: what the hand did in each interval, in its own size.

    Nothing depends on the frame rate, on the hand's distance, or on where in the frame it is,
    but for the nearness of the edges. Before the first mark, all is zero.

    Args:
        marks: A row for each `Mark`.
        frame: Width and height.
    """
    place = np.interp(times_s, marks[:, 0], np.arange(len(marks)))
    before = place.astype(int)
    rows = marks[before]
    rows += (marks[np.minimum(before + 1, len(marks) - 1)] - rows) * (place - before)[:, None]
    # The mean of the last second, so that training, which sees a trail whole, sees no future.
    padded = np.concatenate([np.full(_SIZE_STEPS - 1, rows[0, 3]), rows[1:, 3]])
    size = np.convolve(padded, _SIZE_FILTER, "valid")[:, None]
    travel, rows = rows[1:, 1:3] - rows[:-1, 1:3], rows[1:]
    features = np.empty((len(rows), FEATURES), np.float32)
    features[:, 0:2] = 2 * travel / size
    features[:, 2] = np.sqrt(np.hypot(features[:, 0], features[:, 1]))
    features[:, 3:4] = np.log(rows[:, 3:4] / size)
    features[:, 4:9] = rows[:, 4:]
    features[:, 9] = 1
    features[:, 10:12] = rows[:, 1:3] / size
    features[:, 12:14] = (frame - rows[:, 1:3]) / size
    features[:, 10:] = np.maximum(1 - features[:, 10:] / _EDGE_REACH, 0)
    features[times_s[1:] < marks[0, 0] - 1e-3] = 0
    return features


class Trail:
    """The marks of the last `length_s` seconds."""

    def __init__(self, first: Mark, length_s: float) -> None:
        self._marks, self._length_s = deque([first]), length_s

    @property
    def last(self) -> Mark:
        return self._marks[-1]

    def add(self, mark: Mark) -> None:
        """A second mark for one instant replaces the first."""
        marks = self._marks
        if marks[-1].time_s == mark.time_s:
            marks.pop()
        marks.append(mark)
        while len(marks) > 1 and mark.time_s - marks[1].time_s > self._length_s:
            marks.popleft()

    def shift_to(self, time_s: float) -> None:
        """Move the whole trail in time, so that it ends then."""
        shift_s = time_s - self.last.time_s
        self._marks = deque(mark._replace(time_s=mark.time_s + shift_s) for mark in self._marks)

    def strayed(self, within_s: float) -> float:
        """The furthest that it has lately been from where it is, in hand sizes."""
        last, furthest = self.last, 0.0
        for mark in reversed(self._marks):
            furthest = max(furthest, math.hypot(mark.x - last.x, mark.y - last.y))
            if last.time_s - mark.time_s >= within_s:
                break
        return furthest / last.size

    def at(self, time_s: float) -> Mark:
        return min(self._marks, key=lambda mark: abs(mark.time_s - time_s))

    def describe(self, ages_s: Floats, frame: tuple[int, int]) -> Floats:
        marks = np.fromiter(chain(*self._marks), float).reshape(len(self._marks), -1)
        return describe(marks, self.last.time_s - ages_s, frame)

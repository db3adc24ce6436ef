"""Patch argmax: from the detector's dense map of patches to the places worth classifying."""

import math
from collections import deque
from typing import NamedTuple

import cv2
import numpy as np

from beckon_backend.geometry import Box
from beckon_backend.picture import Floats

PATCH_PX = 8
"""Side of one patch of the detector's map, in pixels of its input."""

DETECTOR_MULTIPLE_PX = 16
"""The detector's input must be a multiple of this in both directions."""

_NEIGHBOURS = np.ones((3, 3), np.uint8)
_STRONG = 0.33
_BETTER_BY, _SAME_SPOT_IOU = 0.08, 0.3


class Candidate(NamedTuple):
    """`traits` are whatever a network says of a hand beyond its box."""

    score: float
    box: Box
    traits: tuple[float, ...] = ()

    def placed(self, window: Box, window_px: int) -> "Candidate":
        """From the pixels of a window to those of its frame."""
        box = self.box.scaled(window.width / window_px).moved(window.x0, window.y0)
        return Candidate(self.score, box, self.traits)


def best_patches(
    patches: Floats, threshold: float, limit: int, origin: tuple[int, int] = (0, 0), scale: int = 1
) -> list[Candidate]:
    """The `limit` strongest local maxima, strongest first.

    Bhatnagar et al. take one argmax over a few fixed patches. Taking the top few over a dense map
    serves several people, and gives each hand a box of its own size.

    Args:
        patches: `(5, rows, columns)`: score, then the hand's offset from the patch's centre (x, y)
            and the logarithm of its size (width, height), all in patches. Any further channels
            are traits.
        origin: Where the detector's input began, in its own pixels.
        scale: Frame pixels for each pixel of the detector's input.
    """
    scores = patches[0]
    if scores.max() < threshold:
        return []
    is_peak = scores >= np.maximum(cv2.dilate(scores, _NEIGHBOURS), threshold)
    rows, columns = is_peak.nonzero()
    peaks = zip(patches[:, is_peak].T.tolist(), rows.tolist(), columns.tolist(), strict=True)
    found = []
    for values, row, column in sorted(peaks, key=lambda peak: -peak[0][0])[:limit]:
        score, dx, dy, log_width, log_height, *traits = values
        box = Box.around(
            origin[0] + (column + 0.5 + dx) * PATCH_PX,
            origin[1] + (row + 0.5 + dy) * PATCH_PX,
            math.exp(log_width) * PATCH_PX,
            math.exp(log_height) * PATCH_PX,
        )
        found.append(Candidate(score, box.scaled(scale), tuple(traits)))
    return found


def distinct(candidates: list[Candidate]) -> list[Candidate]:
    """Strongest first, leaving out any that is on the same spot as a stronger one."""
    kept: list[Candidate] = []
    for candidate in sorted(candidates, reverse=True):
        if all(candidate.box.iou(other.box) < 0.4 for other in kept):
            kept.append(candidate)
    return kept


def box_in_window(window: Box, placement: Floats) -> Box:
    """The classifier's box in frame pixels.

    `placement` is the hand's offset from the window's centre (x, y) and the logarithm of its size
    (width, height), all in windows.
    """
    dx, dy, log_width, log_height = placement.tolist()
    (x, y), side = window.centre, window.width
    return Box.around(
        x + dx * side, y + dy * side, math.exp(log_width) * side, math.exp(log_height) * side
    )


class Rejections:
    """Spares a dearer network from turning away the same face or elbow at every glance.

    A candidate is passed over if it was rejected at one of the last two glances and scores
    no better now. A hand that takes up a pose scores better, and is not kept waiting.
    """

    def __init__(self) -> None:
        self._recent: deque[list[Candidate]] = deque(maxlen=2)

    def choose(self, found: list[Candidate], room: int) -> tuple[list[Candidate], list[Candidate]]:
        """Those to judge now, and those that must wait, strongest first."""
        rejected = [old for glance in self._recent for old in glance]
        found = [
            new
            for new in sorted(found, reverse=True)
            if not any(
                new.score < old.score + _BETTER_BY and new.box.iou(old.box) > _SAME_SPOT_IOU
                for old in rejected
            )
        ]
        # Something weak is always in view, so the weak take turns rather than fill the room.
        room = min(room, sum(candidate.score >= _STRONG for candidate in found) + 1)
        return found[:room], found[room:]

    def record(self, candidates: list[Candidate], hands: list[Candidate]) -> None:
        self._recent.append(
            [c for c in candidates if not any(c.box.shared_area(hand.box) for hand in hands)]
        )

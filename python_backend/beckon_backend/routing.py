"""Patch argmax: from the detector's dense map of patches to the places worth classifying."""

import math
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


class Candidate(NamedTuple):
    """`traits` are whatever a network says of a hand beyond its box."""

    score: float
    box: Box
    traits: tuple[float, ...] = ()


def best_patches(
    patches: Floats,
    threshold: float,
    limit: int,
    origin: tuple[float, float] = (0, 0),
    scale: float = 1,
) -> list[Candidate]:
    """The `limit` strongest local maxima, strongest first.

    Bhatnagar et al. take one argmax over a few fixed patches. Taking the top few over a dense map
    serves several people, and gives each hand a box of its own size.

    Args:
        patches: `(5, rows, columns)`: score, then the hand's offset from the patch's centre (x, y)
            and the logarithm of its size (width, height), all in patches. Any further channels
            are traits.
        origin: Where the network's input began in the frame.
        scale: Frame pixels for each pixel of that input.
    """
    return [peak.placed(origin, scale) for peak in peaks_of(patches, threshold)[:limit]]


class Peak(NamedTuple):
    """A local maximum: every channel's value there, score first, and which patch it is."""

    values: list[float]
    row: int
    column: int

    def placed(self, origin: tuple[float, float], scale: float) -> Candidate:
        (score, dx, dy, log_width, log_height, *traits), side = self.values, PATCH_PX * scale
        box = Box.around(
            origin[0] + (self.column + 0.5 + dx) * side,
            origin[1] + (self.row + 0.5 + dy) * side,
            math.exp(log_width) * side,
            math.exp(log_height) * side,
        )
        return Candidate(score, box, tuple(traits))


def peaks_of(patches: Floats, threshold: float) -> list[Peak]:
    """Strongest first."""
    scores = patches[0]
    rows, columns = (scores >= np.maximum(cv2.dilate(scores, _NEIGHBOURS), threshold)).nonzero()
    if not len(rows):
        return []
    values = patches[:, rows, columns].T.tolist()
    return sorted(map(Peak, values, rows.tolist(), columns.tolist()), reverse=True)


def hands_in(patches: Floats, window: Box, threshold: float, limit: int) -> list[Candidate]:
    """`best_patches` for the map of a square window."""
    scale = window.width / (patches.shape[-1] * PATCH_PX)
    return best_patches(patches, threshold, limit, window[:2], scale)


def distinct(candidates: list[Candidate]) -> list[Candidate]:
    """Strongest first, leaving out any that is on the same spot as a stronger one."""
    kept: list[Candidate] = []
    for candidate in sorted(candidates, reverse=True):
        if not kept or max([candidate.box.iou(other.box) for other in kept]) < 0.4:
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

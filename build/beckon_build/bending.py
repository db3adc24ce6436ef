"""Bends the fingers of a photographed hand into shapes that no photo has.

Real hands come in a few poses only, so a network would learn to snap anything that looks real to
the nearest of them.
"""

import cmath
import math
from random import Random

import cv2
import numpy as np

from beckon_backend.picture import Floats, Pixels
from beckon_build.skeleton import JOINTS, PARENTS, WRIST

_GRID, _OUTSTRETCHED = 28, 1.15
_SOFTNESS, _REACH = 0.045, 0.3
"""In hand sizes: what is this near to a bone goes with it, and what is this far begins not to."""


def bent(rng: Random, joints: Floats) -> Floats:
    """Each outstretched digit turned, and shortened as it is when it curls towards the camera."""
    points = joints[:, 0] + 1j * joints[:, 1]
    placed, depths, reaches = points.copy(), joints[:, 2].copy(), abs(points - points[WRIST])
    usual_curl, fan = rng.uniform(0, 0.8) * (rng.random() < 0.7), rng.gauss(0, 4)
    for digit, base in enumerate(range(1, JOINTS, 4)):
        if reaches[base + 3] < _OUTSTRETCHED * reaches[base + 1]:
            continue
        curl = usual_curl if rng.random() < 0.75 else rng.uniform(0, 0.8)
        turn, hook = rng.gauss(fan * (digit - 2.5), 5 if digit else 14), rng.gauss(0, 25 * curl)
        for step, joint in enumerate(range(base + 1, base + 4)):
            length = 1 - curl * (0.25, 0.75, 1)[step] * (1 if digit else 0.5)
            bone = points[joint] - points[joint - 1]
            placed[joint] = placed[joint - 1] + bone * cmath.rect(
                length, math.radians(turn + step * hook)
            )
            nearer = abs(bone) * math.sqrt(1 - length**2)
            depths[joint] = depths[joint - 1] + joints[joint, 2] - joints[joint - 1, 2] - nearer / 2
    return np.stack([placed.real, placed.imag, depths], axis=1)


def warped(picture: Pixels, joints: Floats, to: Floats) -> Pixels:
    """A square picture, with what was at `joints` moved `to` other places."""
    side, size = len(picture), float(np.ptp(joints[:, :2], axis=0).max())
    old, new = (
        np.vstack([own, (own[1:] + own[PARENTS]) / 2]).astype(np.float32)
        for own in (joints[:, :2], to[:, :2])
    )
    along = (np.arange(_GRID, dtype=np.float32)[:, None] + 0.5) * side / _GRID
    across, down = (((along - own) / size) ** 2 for own in new.T)
    distances = down[:, None] + across + _SOFTNESS**2
    pulls = 1 / (distances * distances * distances)
    shifts = pulls @ (old - new) / (pulls.sum(axis=2, keepdims=True) + _REACH**-6)
    flags = cv2.INTER_LINEAR | cv2.WARP_RELATIVE_MAP
    shifts = cv2.resize(shifts, (side, side))
    return cv2.remap(picture, shifts, np.empty(0), flags, borderMode=cv2.BORDER_REPLICATE)

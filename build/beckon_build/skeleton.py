"""A hand's 21 joints, in MediaPipe's order, as x, y and depth: rightwards, down and away."""

import math
from collections.abc import Sequence
from random import Random

import cv2
import numpy as np

from beckon_backend.picture import Floats

JOINTS = 21
WRIST, KNUCKLES, TIPS = 0, [5, 9, 13, 17], [4, 8, 12, 16, 20]
PARENTS = [WRIST if joint % 4 == 1 else joint - 1 for joint in range(1, JOINTS)]
"""Of each joint but the wrist."""

# An open hand of length 1, palm to the camera, with its thumb on the right.
_THUMB_ROOT, _THUMB_BONES = np.array([0.12, -0.08, -0.04]), np.array([0.2, 0.17, 0.135])
_KNUCKLES = np.array([[0.125, -0.48, 0], [0.02, -0.5, 0], [-0.08, -0.475, 0], [-0.175, -0.42, 0]])
_BONES = np.array([[20, 12.5, 10.5], [22, 14, 11], [20.5, 13, 10.5], [16, 10, 9.5]]) / 100
_FAN = np.array([1, 0.1, -0.6, -1.5])
_BENDS = {
    "straight": ((-10, 12), (0, 10)),
    "slack": ((5, 40), (10, 50)),
    "curled": ((55, 90), (85, 110)),
    "any": ((-10, 85), (0, 105)),
}
"""The range of a finger's first joint and of its second, in degrees."""
_THUMB_TRIES = 24
_MOST_TURN = math.radians(45)


def any_pose(rng: Random) -> Floats:
    """A hand in any shape, turned any way that a raised arm allows."""
    fingers = _fingers(rng)
    thumbs = _thumbs(np.random.default_rng(rng.getrandbits(32)))
    thumb = thumbs[0]
    if rng.random() < 0.45:  # it meets a finger
        met = fingers[rng.choice((0, 0, 1, 1, 2, 3)), rng.choice((2, 3, 3))] - (0, 0, 0.07)
        thumb = thumbs[np.linalg.norm(thumbs[:, -1] - met, axis=1).argmin()]
    joints: Floats = np.concatenate([np.zeros((1, 3)), thumb, *fingers])
    joints[:, 0] *= rng.choice((-1, 1)) * rng.uniform(0.92, 1.25)
    yaw = rng.choice((rng.gauss(0, 20), rng.gauss(0, 50), rng.uniform(-180, 180)))
    pitch = rng.gauss(5, 14) if rng.random() < 0.75 else rng.uniform(-30, 80)
    roll = rng.gauss(0, 15) if rng.random() < 0.8 else rng.uniform(-100, 100)
    for axis, degrees in ((1, yaw), (0, pitch), (2, roll)):
        joints = joints @ cv2.Rodrigues(math.radians(degrees) * np.eye(3)[axis])[0].T
    return joints


def _fingers(rng: Random) -> Floats:
    """Fingers go together: a hand seldom holds them in more than two ways at once."""
    kinds = rng.choices(list(_BENDS), (3, 1, 2, 3), k=2)
    ways = [[rng.uniform(*limits) for limits in _BENDS[kind]] for kind in kinds]
    split = rng.randint(1, 4)
    choices = [finger >= split for finger in range(4)]
    if rng.random() < 0.35:
        rng.shuffle(choices)
    first, second = np.array([[rng.gauss(bend, 6) for bend in ways[own]] for own in choices]).T
    bends = np.radians(np.cumsum([first, second, second * rng.uniform(0.35, 0.8)], axis=0).T)
    fan = _FAN * rng.uniform(-2, 18) + [rng.gauss(0, 3) for _ in range(4)]
    apart = np.radians(fan * np.cos(np.radians(first)))[:, None]
    ways_along = [np.sin(apart), -np.cos(apart) * np.cos(bends), -np.sin(bends)]
    bones = np.stack(np.broadcast_arrays(*ways_along), axis=2) * _BONES[..., None]
    bones *= rng.uniform(0.82, 1.1)
    return np.cumsum(np.concatenate([_KNUCKLES[:, None], bones], axis=1), axis=1)


def _thumbs(rng: np.random.Generator) -> Floats:
    limits = (20, -10, -15, -30), (68, 105, 55, 70)
    out, opposed, first, second = np.radians(rng.uniform(*limits, (_THUMB_TRIES, 4))).T
    along = np.stack([np.sin(out) * np.cos(opposed), -np.cos(out), -np.sin(out) * np.sin(opposed)])
    across = np.array([[-0.9], [-0.1], [-0.25]])
    inward = across - along * (across * along).sum(axis=0)
    inward /= np.linalg.norm(inward, axis=0)
    slackness = rng.choice((0.25, 1), _THUMB_TRIES)
    bends = (np.cumsum([0 * first, first, second], axis=0) * slackness).T[..., None]
    bones = np.cos(bends) * along.T[:, None] + np.sin(bends) * inward.T[:, None]
    steps = np.insert(bones * _THUMB_BONES[:, None], 0, _THUMB_ROOT, axis=1)
    return np.cumsum(steps, axis=1)


def moved(joints: Floats, matrix: Floats) -> Floats:
    """Where they land under a picture's affine `matrix`."""
    depth = joints[:, 2:] * math.sqrt(abs(np.linalg.det(matrix[:, :2])))
    return np.hstack([joints[:, :2] @ matrix[:, :2].T + matrix[:, 2], depth])


class Likenesses:
    """Finds which of some hands is most like another, mirrored or a little turned if need be."""

    def __init__(self, hands: Sequence[Floats]) -> None:
        outlines = np.array(list(map(_outline, hands)), np.complex64).reshape(-1, JOINTS)
        self._outlines = np.concatenate([outlines.conj(), -outlines])

    def nearest(self, joints: Floats) -> tuple[int, float]:
        """Its index, and the distance between them as a share of a hand's spread."""
        products = self._outlines @ _outline(joints).astype(np.complex64)
        fits = np.abs(products) * np.cos(np.maximum(np.abs(np.angle(products)) - _MOST_TURN, 0))
        return int(fits.argmax()) % (len(fits) // 2), math.sqrt(max(2 - 2 * fits.max(), 0))


def _outline(joints: Floats) -> Floats:
    points = joints[:, 0] + 1j * joints[:, 1]
    outline: Floats = (points - points.mean()) / np.linalg.norm(points - points.mean())
    return outline

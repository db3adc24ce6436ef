"""A hand's last three seconds, as taught moving gestures are read from them."""

from collections import deque
from itertools import pairwise

import numpy as np

from beckon_backend.change import Thumbnail
from beckon_backend.picture import Floats

STEP_HZ = 15
_EDGES = (0, 1, 2, 3, 4, 6, 8, 10, 12, 14, 17, 20, 24, 28, 33, 39, 45)
"""In steps before now. The older a stretch is, the longer."""
STEPS = _EDGES[-1]
AGES_S = np.arange(STEPS, -1, -1) / STEP_HZ
FROM_TRAIL = [0, 1, 3, 5, 6, 7, 8, 9]
"""Which of a trail's features begin a step. Any further channels are the hand's shape."""
TRAVEL, GROWTH, POINTS, OPENNESS, CARRIED, PRESENT = np.s_[:2], 2, np.s_[3:5], 5, 6, 7
SHAPE = np.s_[len(FROM_TRAIL) :]
_SLOW = 0.25
_RESHAPED, _RESHAPED_WITHIN_S = 0.5, 0.8
_LENGTHS = np.diff(_EDGES).astype(np.float32)[:, None]
_POOLING = np.array(
    [
        [(new <= age < old) / (old - new) for age in range(STEPS)[::-1]]
        for new, old in pairwise(_EDGES)
    ],
    np.float32,
)


def summarise(steps: Floats) -> Floats:
    """From `(batch, STEPS, channels)`, oldest first, to a row of features for each.

    Direction counts for more than speed, and turning is given apart from direction, so that a few
    examples stand for a gesture of any size and pace.
    """
    pooled = _POOLING @ steps
    travel = pooled[..., TRAVEL]
    speed = np.linalg.norm(travel, axis=2, keepdims=True)
    way, place = travel / (speed + _SLOW), np.cumsum(travel * _LENGTHS, axis=1)
    place /= np.linalg.norm(place, axis=2, keepdims=True) + 2
    turn = way[:, 1:, 0] * way[:, :-1, 1] - way[:, 1:, 1] * way[:, :-1, 0]
    onward = (way[:, 1:] * way[:, :-1]).sum(axis=2)
    parts = way, place, np.sqrt(speed), 2 * turn, onward, pooled[..., GROWTH:]
    return np.concatenate([part.reshape(len(steps), np.prod(part.shape[1:])) for part in parts], 1)


def path_of(steps: Floats) -> Floats:
    """The same, of a hand whatever its shape."""
    return summarise(steps[..., : SHAPE.start])


class Shapes:
    """The shapes that one hand has lately had.

    Attributes:
        as_last_seen: While the hand's pixels stay as they are here, so does its shape.
    """

    def __init__(self) -> None:
        self._seen: deque[tuple[float, Floats]] = deque()
        self.as_last_seen: Thumbnail | None = None

    def add(self, time_s: float, shape: Floats | None = None) -> None:
        """With no shape, it has kept its last."""
        self._seen.append((time_s, self._seen[-1][1] if shape is None else shape))
        while time_s - self._seen[0][0] > AGES_S[0]:
            self._seen.popleft()

    def has_changed(self, time_s: float) -> bool:
        lately = [shape for at_s, shape in self._seen if 0 <= time_s - at_s < _RESHAPED_WITHIN_S]
        return bool(lately) and np.linalg.norm(lately - lately[-1], axis=1).max() > _RESHAPED

    def at(self, times_s: Floats, size: int) -> Floats:
        """The nearest to each of those times. All zero if it has never been looked at."""
        if not self._seen:
            return np.zeros((len(times_s), size), np.float32)
        seen_s, shapes = map(np.array, zip(*self._seen, strict=True))
        nearest: Floats = shapes[np.abs(times_s[:, None] - seen_s).argmin(axis=1)]
        return nearest

"""Chooses the shape of each generated hand, and says what it may be called."""

from random import Random

from beckon_backend.picture import Floats
from beckon_build.compose import View, random_tilt
from beckon_build.dataset import Dataset
from beckon_build.labels import ANY_HAND, FIRING, IDLE, RESEMBLING, UNNAMED, classes_of
from beckon_build.skeleton import Likenesses, any_pose, moved

_COPIED_SHARE = 0.25
_MOST_LIKENESSES, _RESEMBLES_WITHIN = 4000, 0.2
_UNCHANGED_WITHIN, _BENT_BEYOND = 0.09, 0.16


class Shapes:
    """Some copy a real hand's joints, so that being drawn says nothing about a hand's class."""

    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset
        self._marked = [crop for crop in dataset.crops if crop in dataset.joints]
        firing = [crop for crop in self._marked if crop.label in FIRING]
        self._firing = firing[:: len(firing) // _MOST_LIKENESSES + 1]
        self._likenesses = Likenesses([dataset.joints[crop] for crop in self._firing])

    def draw(self, rng: Random) -> tuple[Floats, str]:
        """Without a teacher's marks, nothing says which shapes are the pack's own poses."""
        if not self._firing:
            return any_pose(rng), ANY_HAND
        if rng.random() < _COPIED_SHARE:
            crop = rng.choice(self._marked)
            view = View((0, 0), (0, 0), 1, random_tilt(rng), rng.random() < 0.5)
            return moved(self._dataset.joints[crop], view.matrix()), crop.label
        index, distance = self._likenesses.nearest(joints := any_pose(rng))
        is_near = distance < _RESEMBLES_WITHIN
        return joints, RESEMBLING[self._firing[index].label] if is_near else UNNAMED


def label_once_bent(label: str, before: Floats, after: Floats) -> str:
    if classes_of(label) != (label,):
        return ANY_HAND
    _, distance = Likenesses([before]).nearest(after)
    if label == IDLE or distance < _UNCHANGED_WITHIN:
        return label
    return RESEMBLING.get(label, UNNAMED) if distance < _BENT_BEYOND else UNNAMED

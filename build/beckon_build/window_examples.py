"""What the classifier, the describer and the locator should each say of a window."""

import math
from random import Random

import numpy as np

from beckon_backend.geometry import Box
from beckon_backend.picture import Floats, Pixels
from beckon_build.bending import bent, warped
from beckon_build.dataset import Dataset
from beckon_build.detector_examples import patch_target
from beckon_build.labels import ANY_HAND, CLASSES, DESCRIBED, IDLE, classes_of
from beckon_build.shapes import Shapes, label_once_bent
from beckon_build.skeleton import JOINTS, any_pose
from beckon_build.windows import CANVAS_PX, DESCRIBE, LOOK, WINDOW_PX, ZOOM, Drawn, Windows

_LOCATED_SHARE, _DESCRIBED_SHARE = 0.15, 0.28
"""Of generated hands. Without them a network knows only the photos' poses, and no taught one."""
_BENT_SHARE = 0.4


class ClassifierExamples:
    def __init__(self, dataset: Dataset) -> None:
        self.windows = Windows(dataset, LOOK)
        self._targets = _Targets(self.windows, CLASSES)

    def __call__(self, rng: Random) -> tuple[Pixels, Floats, Floats, Floats]:
        """A YUV window and its targets."""
        drawn = self.windows.draw(rng)
        return self.windows.film(rng, drawn.canvas), *self._targets(drawn)


class DescriberExamples:
    def __init__(self, dataset: Dataset) -> None:
        self.windows = Windows(dataset, DESCRIBE)
        self._targets, self._shapes = _Targets(self.windows, DESCRIBED), Shapes(dataset)

    def draw(self, rng: Random) -> Drawn:
        if rng.random() < _DESCRIBED_SHARE:
            return self.windows.generated(rng, *self._shapes.draw(rng))
        drawn = self.windows.draw(rng)
        if drawn.box is None or drawn.joints is None or rng.random() > _BENT_SHARE:
            return drawn
        before, joints = drawn.joints, bent(rng, drawn.joints)
        growth = _span_of(joints) - _span_of(before)
        return drawn._replace(
            canvas=warped(drawn.canvas, before, joints),
            label=label_once_bent(drawn.label, before, joints),
            box=Box(*(drawn.box + growth).tolist()),
            joints=joints,
        )

    def __call__(self, rng: Random) -> tuple[Pixels, Floats, Floats, Floats, Floats]:
        """As the classifier's, and then the joints, in window sides from its middle, or zeros."""
        drawn, joints = self.draw(rng), np.zeros((JOINTS, 3), np.float32)
        if drawn.joints is not None:
            joints[:] = drawn.joints / CANVAS_PX - (0.5, 0.5, drawn.joints[:, 2].mean() / CANVAS_PX)
        return self.windows.film(rng, drawn.canvas), *self._targets(drawn), joints


def _span_of(joints: Floats) -> Floats:
    return np.concatenate([joints[:, :2].min(axis=0), joints[:, :2].max(axis=0)])


class _Targets:
    def __init__(self, windows: Windows, classes: tuple[str, ...]) -> None:
        # Scenes show some poses far more often than crops do. Adding that prior to the logits of
        # those examples alone leaves the network no reason to learn it (logit adjustment).
        weights, self._classes = windows.sampler.label_weights, classes
        usual = float(np.median(list(weights.values())))
        self._scene_prior = np.array(
            [math.log(max(weights.get(name, 0) / usual, 1)) for name in classes], np.float32
        )
        self._scene_prior[classes.index(IDLE)] = 0

    def __call__(self, drawn: Drawn) -> tuple[Floats, Floats, Floats]:
        """The classes allowed, a prior on the logits, and the box with its weight."""
        allowed = np.zeros(len(self._classes), np.float32)
        allowed[list(map(self._classes.index, classes_of(drawn.label)))] = 1
        placement = np.zeros(5, np.float32)
        if drawn.box:
            box = drawn.box.scaled(1 / CANVAS_PX)
            x, y = box.centre
            placement[:] = x - 0.5, y - 0.5, math.log(box.width), math.log(box.height), 1
        return allowed, self._scene_prior * drawn.in_own_scene, placement


class LocatorExamples:
    def __init__(self, dataset: Dataset) -> None:
        self.windows = Windows(dataset, ZOOM)

    def __call__(self, rng: Random) -> tuple[Pixels, Floats]:
        """A YUV window and its map, as the detector's is. An idle hand is not to be found."""
        if rng.random() < _LOCATED_SHARE:
            drawn = self.windows.generated(rng, any_pose(rng), ANY_HAND)
        else:
            drawn = self.windows.draw(rng)
        while drawn.label == "other":  # which may be idle, or may not
            drawn = self.windows.draw(rng)
        hands = [(box, False) for box in drawn.others if box != drawn.box and box.size < CANVAS_PX]
        if drawn.box and drawn.label != IDLE:
            hands.append((drawn.box, True))
        marked = [(box.scaled(WINDOW_PX / CANVAS_PX), wanted) for box, wanted in hands]
        return self.windows.film(rng, drawn.canvas), patch_target(marked, WINDOW_PX)

"""What the classifier and the locator should each say of a window."""

import math
from random import Random

import numpy as np

from beckon_backend.picture import Floats, Pixels
from beckon_build.dataset import Dataset
from beckon_build.detector_examples import patch_target
from beckon_build.labels import CLASSES, IDLE, classes_of
from beckon_build.windows import CANVAS_PX, LOOK, WINDOW_PX, ZOOM, Windows

_GENERATED_SHARE = 0.15
"""Without them the locator knows only the photos' poses, and frames a taught one badly."""


class ClassifierExamples:
    def __init__(self, dataset: Dataset) -> None:
        self.windows = Windows(dataset, LOOK)
        # Scenes show some poses far more often than crops do. Adding that prior to the logits of
        # those examples alone leaves the network no reason to learn it (logit adjustment).
        weights = self.windows.sampler.label_weights
        usual = float(np.median(list(weights.values())))
        self._scene_prior = np.array(
            [math.log(max(weights.get(name, 0) / usual, 1)) for name in CLASSES], np.float32
        )
        self._scene_prior[CLASSES.index(IDLE)] = 0

    def __call__(self, rng: Random) -> tuple[Pixels, Floats, Floats, Floats]:
        """A YUV window, the classes allowed, a prior on the logits, and the box with its weight."""
        drawn = self.windows.draw(rng)
        allowed = np.zeros(len(CLASSES), np.float32)
        allowed[[CLASSES.index(name) for name in classes_of(drawn.label)]] = 1
        placement = np.zeros(5, np.float32)
        if drawn.box:
            box = drawn.box.scaled(1 / CANVAS_PX)
            x, y = box.centre
            placement[:] = x - 0.5, y - 0.5, math.log(box.width), math.log(box.height), 1
        prior = self._scene_prior * drawn.in_own_scene
        return self.windows.film(rng, drawn.canvas), allowed, prior, placement


class LocatorExamples:
    def __init__(self, dataset: Dataset) -> None:
        self.windows = Windows(dataset, ZOOM)

    def __call__(self, rng: Random) -> tuple[Pixels, Floats]:
        """A YUV window and its map, as the detector's is. An idle hand is not to be found."""
        is_generated = rng.random() < _GENERATED_SHARE
        drawn = self.windows.generated(rng) if is_generated else self.windows.draw(rng)
        while drawn.label == "other":  # which may be idle, or may not
            drawn = self.windows.draw(rng)
        hands = [(box, False) for box in drawn.others if box != drawn.box and box.size < CANVAS_PX]
        if drawn.box and drawn.label != IDLE:
            hands.append((drawn.box, True))
        marked = [(box.scaled(WINDOW_PX / CANVAS_PX), wanted) for box, wanted in hands]
        return self.windows.film(rng, drawn.canvas), patch_target(marked, WINDOW_PX)

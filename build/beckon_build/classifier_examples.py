"""The classifier's examples: a window that is roughly on a hand, or on something that is not."""

import math
from collections.abc import Sequence
from dataclasses import replace
from random import Random
from typing import NamedTuple

import cv2
import numpy as np

from beckon_backend.geometry import Box
from beckon_backend.picture import Floats, Picture, Pixels
from beckon_build.compose import View, log_uniform, random_tilt, random_view, scribble, transplant
from beckon_build.dataset import Dataset, Scene, crop_pixels, handless_pixels, scene_pixels
from beckon_build.degrade import record, relight, smear
from beckon_build.labels import BACKGROUND, CLASSES, IDLE, NOT_POSING, UPRIGHT_ONLY, classes_of
from beckon_build.sampling import Sampler

WINDOW_PX = 64
WINDOW_IN_HANDS = 1.6
_CANVAS_PX = 72
_MIDDLE = (_CANVAS_PX / 2, _CANVAS_PX / 2)
_HAND_ON_CANVAS_PX = _CANVAS_PX / WINDOW_IN_HANDS


class Mistake(NamedTuple):
    """A place in a scene that the networks took for a posing hand."""

    scene: Scene
    box: Box


class _Drawn(NamedTuple):
    canvas: Pixels
    label: str
    box: Box | None = None
    in_own_scene: bool = False


def for_classifier(dataset: Dataset) -> Dataset:
    """Without the scenes that show a pose which the classifier has no class for."""
    scenes = [s for s in dataset.scenes if all(classes_of(hand.label) for hand in s.hands)]
    return replace(dataset, scenes=scenes)


class ClassifierExamples:
    def __init__(self, dataset: Dataset) -> None:
        self._sampler = Sampler(dataset)
        self._upright = [crop for crop in dataset.crops if crop.label in UPRIGHT_ONLY]
        self.mistakes: Sequence[Mistake] = ()
        # Scenes show some poses far more often than crops do. Adding that prior to the logits of
        # those examples alone leaves the network no reason to learn it (logit adjustment).
        weights = self._sampler.label_weights
        usual = float(np.median(list(weights.values())))
        self._scene_prior = np.array(
            [math.log(max(weights.get(name, 0) / usual, 1)) for name in CLASSES], np.float32
        )
        self._scene_prior[CLASSES.index(IDLE)] = 0

    def __call__(self, rng: Random) -> tuple[Pixels, Floats, Floats, Floats]:
        """A YUV window, the classes allowed, a prior on the logits, and the box with its weight."""
        kinds = (self._transplant, self._real, self._fallen, self._mistake, self._clutter)
        shares = (50, 19, 4, 19, 8) if self.mistakes else (52, 19, 4, 0, 25)
        drawn = rng.choices(kinds, shares)[0](rng)
        allowed = np.zeros(len(CLASSES), np.float32)
        allowed[[CLASSES.index(name) for name in classes_of(drawn.label)]] = 1
        placement = np.zeros(5, np.float32)
        if drawn.box:
            box = drawn.box.scaled(1 / _CANVAS_PX)
            x, y = box.centre
            placement[:] = x - 0.5, y - 0.5, math.log(box.width), math.log(box.height), 1
        prior = self._scene_prior * drawn.in_own_scene
        return _film(rng, drawn.canvas), allowed, prior, placement

    def _transplant(self, rng: Random) -> _Drawn:
        crop = rng.choice(self._sampler.dataset.crops)
        canvas, box = self._on_a_host(rng, crop_pixels(crop), crop.label, 0)
        return _Drawn(canvas, crop.label, box)

    def _fallen(self, rng: Random) -> _Drawn:
        crop = crop_pixels(rng.choice(self._upright))
        canvas, box = self._on_a_host(rng, crop, IDLE, rng.uniform(100, 260))
        return _Drawn(canvas, IDLE, box)

    def _on_a_host(
        self, rng: Random, crop: list[Pixels], label: str, turn: float
    ) -> tuple[Pixels, Box]:
        (centre, size), tilt = _aim(rng), random_tilt(rng)
        scene, hand = self._sampler.host(rng, label)
        # A host that is a little small keeps its painted-out hand behind the new one.
        scale = size / hand.box.size * rng.uniform(0.7, 1.0)
        view = View(hand.box.centre, centre, scale, tilt, rng.random() < 0.5)
        host = view.render(handless_pixels(scene), _CANVAS_PX)
        if rng.random() < 0.25:
            background = self._sampler.background(rng)
            host = random_view(rng, background, _CANVAS_PX, log_uniform(rng, 0.3, 1.5))
        return transplant(rng, host, crop, centre, size, tilt + turn)

    def _real(self, rng: Random) -> _Drawn:
        scene, hand = self._sampler.hand(rng)
        centre, size = _aim(rng)
        view = View(hand.box.centre, centre, size / hand.box.size, random_tilt(rng),
                    rng.random() < 0.5, rng.uniform(0.88, 1.12))  # fmt: skip
        canvas = view.render(scene_pixels(scene), _CANVAS_PX)
        return _Drawn(canvas, hand.label, view.box(hand.box), in_own_scene=True)

    def _mistake(self, rng: Random) -> _Drawn:
        scene, box = rng.choice(self.mistakes)
        return _Drawn(_look_near(rng, scene, box), NOT_POSING)

    def _clutter(self, rng: Random) -> _Drawn:
        chance = rng.random()
        if chance < 0.55:
            scene, hand = self._sampler.hand(rng)
            # Faces, elbows and single fingers lie round a hand.
            reach, size = 1.3 * hand.box.size, hand.box.size * log_uniform(rng, 0.2, 1.6)
            x, y = (rng.gauss(middle, reach * rng.choice((0.3, 1))) for middle in hand.box.centre)
            box = Box.around(x, y, size, size)
            if is_clear_of_hands(scene, box):
                return _Drawn(_look_near(rng, scene, box), BACKGROUND)
        background = self._sampler.background(rng)
        canvas = random_view(rng, background, _CANVAS_PX, log_uniform(rng, 0.25, 2.5))
        if chance > 0.88:
            scribble(rng, canvas)
        elif chance > 0.65:  # a seam alone must not mean a hand
            decoy = random_view(rng, self._sampler.background(rng), 48, log_uniform(rng, 0.3, 2))
            canvas, _ = transplant(rng, canvas, [decoy[:, : rng.randint(24, 48)]], *_aim(rng), 0)
        return _Drawn(canvas, BACKGROUND)


def is_clear_of_hands(scene: Scene, box: Box) -> bool:
    """Whether a window on `box` shows no posing hand whole. A mere part of one does not count."""
    window = box.square(WINDOW_IN_HANDS)
    return all(
        hand.box.share_inside(window) < 0.35 or hand.box.size < 0.25 * box.size
        for hand in scene.hands
        if hand.label != IDLE
    )


def _aim(rng: Random) -> tuple[tuple[float, float], float]:
    """Where on the canvas the hand falls, and its size: as near as a track, or as a detection."""
    offset, spread = (0.05, 0.1) if rng.random() < 0.65 else (0.15, 0.25)
    size = _HAND_ON_CANVAS_PX * math.exp(min(max(rng.gauss(0, spread), -0.6), 0.45))
    x, y = (middle + rng.gauss(0, offset) * _HAND_ON_CANVAS_PX for middle in _MIDDLE)
    return (x, y), size


def _look_near(rng: Random, scene: Scene, box: Box) -> Pixels:
    x, y = (middle + rng.gauss(0, 0.06) * _HAND_ON_CANVAS_PX for middle in _MIDDLE)
    scale = _HAND_ON_CANVAS_PX / box.size * log_uniform(rng, 0.85, 1.2)
    view = View(box.centre, (x, y), scale, random_tilt(rng), rng.random() < 0.5)
    return view.render(scene_pixels(scene), _CANVAS_PX)


def _film(rng: Random, canvas: Pixels) -> Pixels:
    """Shrink to the pixels that a camera would have of it, then cut the window as when serving."""
    hand_px = min(log_uniform(rng, 14, 72), _HAND_ON_CANVAS_PX)
    side = round(hand_px * WINDOW_IN_HANDS / 2) * 2
    small = cv2.resize(smear(rng, canvas, _HAND_ON_CANVAS_PX), (side, side),
                       interpolation=cv2.INTER_AREA)  # fmt: skip
    picture = Picture.from_bgr(record(rng, relight(rng, small)))
    return picture.window(Box(1, 1, side - 1, side - 1), WINDOW_PX)

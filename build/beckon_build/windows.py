"""Draws windows that are roughly on a hand, or on something that is not one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from random import Random
from typing import NamedTuple

import cv2
import numpy as np

from beckon_backend.geometry import Box
from beckon_backend.picture import Floats, Picture, Pixels
from beckon_build.compose import (
    View,
    blend_in,
    caption,
    log_uniform,
    middle_of,
    placing,
    random_tilt,
    random_view,
    scribble,
    transplant,
)
from beckon_build.dataset import (
    Crop,
    Dataset,
    Marked,
    Scene,
    crop_pixels,
    handless_pixels,
    scene_pixels,
)
from beckon_build.degrade import record, relight, sharpen, smear
from beckon_build.labels import BACKGROUND, IDLE, NOT_POSING, UPRIGHT_ONLY, classes_of
from beckon_build.mannequin import draw_hand
from beckon_build.sampling import Sampler
from beckon_build.skeleton import moved

WINDOW_PX = 80
CANVAS_PX = 84
_CANVAS = (CANVAS_PX, CANVAS_PX)
_MIDDLE = (CANVAS_PX / 2, CANVAS_PX / 2)


@dataclass(frozen=True)
class Framing:
    """A window's side in hand sizes, and how badly it is aimed: usually, and now and then.

    An aim is two standard deviations: of the offset in hand sizes, and of the size's logarithm.
    """

    in_hands: float
    usual_aim: tuple[float, float]
    poor_aim: tuple[float, float]
    smallest_hand_px: float = 14


LOOK = Framing(1.6, usual_aim=(0.05, 0.1), poor_aim=(0.11, 0.2))
"""The classifier's window, which a track or the locator aims."""
DESCRIBE = Framing(1.55, usual_aim=(0.06, 0.13), poor_aim=(0.13, 0.22), smallest_hand_px=20)
"""The same window on a pose that is new, and so is framed less well."""
ZOOM = Framing(2.6, usual_aim=(0.25, 0.25), poor_aim=(0.5, 0.45))
"""The locator's window, which the detector aims."""


class Mistake(NamedTuple):
    """A place in a scene that the networks took for a hand, or for a pose."""

    scene: Scene
    box: Box


class Drawn(NamedTuple):
    """`box` is the hand that `label` is about. `others` are posing hands that are merely near."""

    canvas: Pixels
    label: str
    box: Box | None = None
    in_own_scene: bool = False
    others: Sequence[Box] = ()
    joints: Floats | None = None


def for_classifier(dataset: Dataset) -> Dataset:
    """Without the scenes that show a pose which the classifier has no class for."""
    scenes = [s for s in dataset.scenes if all(classes_of(hand.label) for hand in s.hands)]
    return replace(dataset, scenes=scenes)


def is_clear_of_hands(scene: Scene, box: Box) -> bool:
    """Whether a look at `box` shows no posing hand whole. A mere part of one does not count."""
    window = box.square(LOOK.in_hands)
    return all(
        hand.box.share_inside(window) < 0.35 or hand.box.size < 0.25 * box.size
        for hand in scene.hands
        if hand.label != IDLE
    )


class Windows:
    def __init__(self, dataset: Dataset, framing: Framing) -> None:
        self.sampler = Sampler(dataset)
        self.mistakes: list[Mistake] = []
        self._framing, self._hand_px = framing, CANVAS_PX / framing.in_hands
        self._upright = [crop for crop in dataset.crops if crop.label in UPRIGHT_ONLY]

    def draw(self, rng: Random) -> Drawn:
        kinds = (self._transplant, self._real, self._fallen, self.mistaken, self._clutter)
        shares = (52, 20, 2, 18, 8) if self.mistakes else (56, 22, 3, 0, 19)
        return rng.choices(kinds, shares)[0](rng)

    def film(self, rng: Random, canvas: Pixels) -> Pixels:
        """Shrink to the pixels that a camera would have, then cut the window as when serving."""
        hand_px = min(log_uniform(rng, self._framing.smallest_hand_px, 90), self._hand_px)
        side = round(hand_px * self._framing.in_hands / 2) * 2
        canvas = smear(rng, canvas, self._hand_px)
        small = sharpen(rng, cv2.resize(canvas, (side, side), interpolation=cv2.INTER_AREA))
        picture = Picture.from_bgr(record(rng, relight(rng, small)))
        return picture.window(picture.bounds, WINDOW_PX)

    def hosted(self, rng: Random, crop: Crop) -> Drawn:
        return self._on_a_host(rng, crop, crop.label, 0)

    def generated(self, rng: Random, joints: Floats, label: str) -> Drawn:
        """A hand of that shape, in the colour of a real one."""
        real = crop_pixels(rng.choice(self.sampler.dataset.crops))[0]
        skin = np.array(cv2.mean(middle_of(real))[:3]) * rng.uniform(0.9, 1.15)
        centre, size = self._aim(rng)
        host = self._host(rng, label, centre, size, random_tilt(rng))
        canvas, box, joints = draw_hand(rng, host, joints, centre, size, skin)
        return Drawn(canvas, label, box, joints=joints)

    def mistaken(self, rng: Random, mistake: Mistake | None = None) -> Drawn:
        scene, box = mistake or rng.choice(self.mistakes)
        # Footage has idle hands that nobody has marked. Photos have very few.
        may_be_a_hand = not scene.hands or any(box.overlaps(own.box, 0.2) for own in scene.hands)
        return self._look_near(rng, scene, box, NOT_POSING if may_be_a_hand else BACKGROUND)

    def _transplant(self, rng: Random) -> Drawn:
        return self.hosted(rng, rng.choice(self.sampler.dataset.crops))

    def _fallen(self, rng: Random) -> Drawn:
        crop = rng.choice(self._upright or self.sampler.dataset.crops)
        return self._on_a_host(rng, crop, IDLE, rng.uniform(100, 260))

    def _on_a_host(self, rng: Random, crop: Crop, label: str, turn: float) -> Drawn:
        (centre, size), tilt, pixels = self._aim(rng), random_tilt(rng), crop_pixels(crop)
        view = placing(rng, pixels, centre, size, tilt + turn)
        canvas, box = blend_in(rng, self._host(rng, label, centre, size, tilt), pixels, view)
        return Drawn(canvas, label, box, joints=self._joints(crop, view))

    def _host(
        self, rng: Random, label: str, centre: tuple[float, float], size: float, tilt: float
    ) -> Pixels:
        if rng.random() < 0.15:
            background = self.sampler.background(rng)
            return random_view(rng, background, CANVAS_PX, log_uniform(rng, 0.3, 1.5))
        scene, place = self.sampler.host(rng, label)
        # A host that is a little small keeps its painted-out hand behind the new one.
        scale = size / place.size * rng.uniform(0.7, 1.0)
        view = View(place.centre, centre, scale, tilt, rng.random() < 0.5)
        return view.render(handless_pixels(scene), _CANVAS)

    def _real(self, rng: Random) -> Drawn:
        scene, hand = self.sampler.hand(rng)
        centre, size = self._aim(rng)
        scale, mirror, stretch = size / hand.box.size, rng.random() < 0.5, rng.uniform(0.88, 1.12)
        view = View(hand.box.centre, centre, scale, random_tilt(rng), mirror, stretch)
        drawn = _seen(view, scene, hand.label)
        joints = self._joints((scene, hand.box), view)
        return drawn._replace(box=view.box(hand.box), in_own_scene=True, joints=joints)

    def _joints(self, hand: Marked, view: View) -> Floats | None:
        joints = self.sampler.dataset.joints.get(hand)
        return None if joints is None else moved(joints, view.matrix())

    def _clutter(self, rng: Random) -> Drawn:
        chance = rng.random()
        if chance < 0.4:
            scene, hand = self.sampler.hand(rng)
            # Faces, elbows and single fingers lie round a hand.
            reach, size = 1.3 * hand.box.size, hand.box.size * log_uniform(rng, 0.2, 1.6)
            x, y = (rng.gauss(middle, reach * rng.choice((0.3, 1))) for middle in hand.box.centre)
            box = Box.around(x, y, size, size)
            if is_clear_of_hands(scene, box):
                return self._look_near(rng, scene, box, BACKGROUND)
        background = self.sampler.background(rng)
        canvas = random_view(rng, background, CANVAS_PX, log_uniform(rng, 0.25, 2.5))
        if chance > 0.72:
            rng.choice((scribble, caption))(rng, canvas)
        elif chance > 0.52:  # a seam alone must not mean a hand
            decoy = random_view(rng, self.sampler.background(rng), 48, log_uniform(rng, 0.3, 2))
            narrowed = [decoy[:, : rng.randint(24, 48)]]
            canvas, _ = transplant(rng, canvas, narrowed, *self._aim(rng), 0)
        return Drawn(canvas, BACKGROUND)

    def _aim(self, rng: Random) -> tuple[tuple[float, float], float]:
        """Where on the canvas the hand falls, and its size."""
        framing = self._framing
        offset, spread = framing.usual_aim if rng.random() < 0.65 else framing.poor_aim
        size = min(self._hand_px * math.exp(max(rng.gauss(0, spread), -0.7)), CANVAS_PX)
        reach = 0.38 * CANVAS_PX
        x, y = (m + min(max(rng.gauss(0, offset) * self._hand_px, -reach), reach) for m in _MIDDLE)
        return (x, y), size

    def _look_near(self, rng: Random, scene: Scene, box: Box, label: str) -> Drawn:
        x, y = (middle + rng.gauss(0, 0.06) * self._hand_px for middle in _MIDDLE)
        scale = self._hand_px / box.size * log_uniform(rng, 0.85, 1.2)
        view = View(box.centre, (x, y), scale, random_tilt(rng), rng.random() < 0.5)
        return _seen(view, scene, label)


def _seen(view: View, scene: Scene, label: str) -> Drawn:
    others = [view.box(hand.box) for hand in scene.hands if hand.label != IDLE]
    return Drawn(view.render(scene_pixels(scene), _CANVAS), label, others=others)

"""The detector's examples: collages of people at many sizes, and the map that each should give."""

import math
from random import Random

import cv2
import numpy as np

from beckon_backend.geometry import Box
from beckon_backend.picture import Floats, Picture, Pixels
from beckon_backend.routing import PATCH_PX
from beckon_build.compose import View, log_uniform, random_tilt, random_view, scribble, transplant
from beckon_build.dataset import Dataset, crop_pixels, handless_pixels, scene_pixels
from beckon_build.degrade import record, relight, smear
from beckon_build.labels import IDLE
from beckon_build.sampling import Sampler

SIDE_PX = 128
HAND_PX = (6.5, 60.0)
"""Hand sizes in the detector's input. The frame's pyramid brings every hand into this range."""

_CENTRES = (np.arange(SIDE_PX // PATCH_PX, dtype=np.float32) + 0.5) * PATCH_PX
_Marked = list[tuple[Box, bool]]
"""Hands, each with whether the detector must find it. It may or may not find the others."""


class DetectorExamples:
    def __init__(self, dataset: Dataset) -> None:
        self._sampler = Sampler(dataset)
        self._crops = [crop for crop in dataset.crops if crop.label not in (IDLE, "other")]

    def __call__(self, rng: Random) -> tuple[Pixels, Floats]:
        """A YUV collage `(side, side, 3)` and its target `(7, rows, columns)`."""
        background = self._sampler.background(rng)
        collage = random_view(rng, background, SIDE_PX, log_uniform(rng, 0.2, 1.6))
        if rng.random() < 0.2:
            scribble(rng, collage)
        collage = relight(rng, collage)
        hands: _Marked = []
        low, high = HAND_PX
        count = rng.choice((0, 2, 3, 4, 4, 5))
        sizes = (low * (high / low) ** rng.random() ** 2 for _ in range(count))  # mostly small
        for hand_px in sorted(sizes, reverse=True):
            self._add_person(rng, collage, hands, hand_px)
        # The detector sees the frame halved, which leaves one chroma sample for every pixel.
        doubled = cv2.resize(record(rng, collage) if rng.random() < 0.5 else collage,
                             None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)  # fmt: skip
        return Picture.from_bgr(doubled).reduced(1), _target(hands)

    def _add_person(self, rng: Random, collage: Pixels, hands: _Marked, hand_px: float) -> None:
        side = min(int(hand_px * rng.uniform(2.5, 7)), SIDE_PX)
        for _ in range(8):
            left, top = rng.randint(0, SIDE_PX - side), rng.randint(0, SIDE_PX - side)
            place = Box(left, top, left + side, top + side)
            if not any(box.shared_area(place) for box, _ in hands):
                break
        else:
            return
        if rng.random() < 0.12:  # a pasted edge alone must not mean a hand
            piece = random_view(rng, self._sampler.background(rng), side, log_uniform(rng, 0.1, 1))
        else:
            piece, marked = self._person(rng, side, hand_px)
            hands += [
                (Box(box.x0 + left, box.y0 + top, box.x1 + left, box.y1 + top), wanted)
                for box, wanted in marked
                if box.shared_area(Box(0, 0, side, side))
            ]
        collage[top : top + side, left : left + side] = smear(rng, relight(rng, piece), hand_px)

    def _person(self, rng: Random, side: int, hand_px: float) -> tuple[Pixels, _Marked]:
        crop = rng.choice(self._crops) if rng.random() < 0.45 else None
        scene, hand = self._sampler.host(rng, crop.label) if crop else self._sampler.hand(rng)
        margin = 0.45 * hand_px
        centre = (rng.uniform(margin, side - margin), rng.uniform(margin, max(side * 0.7, margin)))
        tilt, scale = random_tilt(rng), hand_px / hand.box.size
        view = View(hand.box.centre, centre, scale, tilt, rng.random() < 0.5, rng.uniform(0.9, 1.1))
        if crop:
            host = view.render(handless_pixels(scene), side, cv2.BORDER_REFLECT)
            piece, box = transplant(rng, host, crop_pixels(crop), centre, hand_px, tilt)
            return piece, [(box, True)]
        piece = view.render(scene_pixels(scene), side, cv2.BORDER_REPLICATE)
        return piece, [(view.box(h.box), h is hand and h.label != IDLE) for h in scene.hands]


def _target(hands: _Marked) -> Floats:
    """Channels: 1 at a hand's patch, weight as a negative, weight of the box, and the box."""
    target = np.zeros((7, len(_CENTRES), len(_CENTRES)), np.float32)
    target[1] = 1
    for box, wanted in hands:
        x, y = box.centre
        dx, dy = np.meshgrid(x - _CENTRES, y - _CENTRES)
        spread = max(box.size * (0.2 if wanted else 0.4), 0.55 * PATCH_PX)
        nearness = np.exp(-(dx**2 + dy**2) / (2 * spread**2))
        target[1] *= (1 - nearness) ** 4
        if wanted:
            peak = nearness == nearness.max()
            near = nearness > 0.5 * nearness.max()
            target[0][peak], target[1][peak] = 1, 0
            target[2][near] = nearness[near] / nearness[near].sum()
            target[3][near], target[4][near] = dx[near] / PATCH_PX, dy[near] / PATCH_PX
            target[5][near] = math.log(box.width / PATCH_PX)
            target[6][near] = math.log(box.height / PATCH_PX)
    return target

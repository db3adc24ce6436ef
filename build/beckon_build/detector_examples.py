"""The detector's examples: collages of people at many sizes, and the map that each should give."""

import math
from random import Random

import cv2
import numpy as np

from beckon_backend.geometry import Box
from beckon_backend.picture import Floats, Picture, Pixels
from beckon_backend.routing import PATCH_PX
from beckon_build.compose import View, log_uniform, random_tilt, scribble, transplant
from beckon_build.dataset import Dataset, crop_pixels, handless_pixels, scene_pixels
from beckon_build.degrade import record, relight, smear
from beckon_build.labels import IDLE
from beckon_build.sampling import Sampler

SIDE_PX = 128
HAND_PX = (6.5, 60.0)
"""Hand sizes in the detector's input. The frame's pyramid brings every hand into this range."""

_Marked = list[tuple[Box, bool]]
"""Hands, each with whether the detector must find it. It may or may not find the others."""


class DetectorExamples:
    """Every cell of a collage is drawn alike, with a hand or without. Were people pasted sharp on
    a soft background, the detector would learn that any fine detail is a small hand.
    """

    def __init__(self, dataset: Dataset) -> None:
        self._sampler = Sampler(dataset)
        self._crops = [crop for crop in dataset.crops if crop.label not in (IDLE, "other")]

    def __call__(self, rng: Random) -> tuple[Pixels, Floats]:
        """A still collage `(side, side, 4)` and its target `(7, rows, columns)`."""
        low, high = HAND_PX
        usual_px = log_uniform(rng, low, high)
        collage = np.empty((SIDE_PX, SIDE_PX, 3), np.uint8)
        hands: _Marked = []
        for cell in cells(rng, Box(0, 0, SIDE_PX, SIDE_PX), usual_px * rng.uniform(4, 11)):
            left, top, right, bottom = map(int, cell)
            hand_px = min(max(usual_px * log_uniform(rng, 0.8, 1.25), low), high)
            if rng.random() < 0.3:
                piece, marked = self._room(rng, cell)
            else:
                piece, marked = self._person(rng, cell, hand_px)
            collage[top:bottom, left:right] = piece
            moved = ((box.moved(left, top), wanted) for box, wanted in marked)
            hands += [(box, wanted) for box, wanted in moved if box.shared_area(cell)]
        collage = smear(rng, relight(rng, collage), usual_px)
        if rng.random() < 0.3:  # seldom, since halving a frame hides most noise and compression
            collage = record(rng, collage)
        return detector_view(collage, collage), patch_target(hands, SIDE_PX)

    def _room(self, rng: Random, cell: Box) -> tuple[Pixels, _Marked]:
        """The more cluttered of two views, as far from the camera as will fill the cell."""
        views = []
        for _ in range(2):
            scene = self._sampler.any_scene(rng)
            height, width = scene_pixels(scene)[0].shape[:2]
            scale = cell.size / min(height, width) * log_uniform(rng, 1, 4)
            reach = cell.size / scale / 2
            point = (rng.uniform(reach, width - reach), rng.uniform(reach, height - reach))
            degrees = rng.choice((90, 180, 270)) if rng.random() < 0.4 else rng.gauss(0, 4)
            view = View(
                point, (cell.width / 2, cell.height / 2), scale, degrees, rng.random() < 0.5
            )
            piece = view.render(scene_pixels(scene), _shape(cell), cv2.BORDER_REPLICATE)
            views.append((piece, [(view.box(hand.box), False) for hand in scene.hands]))
        piece, marked = max(
            views, key=lambda view: cv2.norm(view[0][1:], view[0][:-1], cv2.NORM_L1)
        )
        if rng.random() < 0.15:
            scribble(rng, piece)
        return piece, marked

    def _person(self, rng: Random, cell: Box, hand_px: float) -> tuple[Pixels, _Marked]:
        if crop := rng.choice(self._crops) if rng.random() < 0.3 else None:
            scene, place = self._sampler.host(rng, crop.label)
        else:
            scene, hand = self._sampler.hand(rng)
            place = hand.box
        height, width = scene_pixels(scene)[0].shape[:2]
        scale, (x, y) = hand_px / place.size, place.centre
        centre = (
            _position(rng, x * scale, width * scale, cell.width, hand_px),
            _position(rng, y * scale, height * scale, cell.height, hand_px),
        )
        tilt = random_tilt(rng)
        view = View((x, y), centre, scale, tilt, stretch=rng.uniform(0.9, 1.1))
        pixels = handless_pixels(scene) if crop else scene_pixels(scene)
        piece = view.render(pixels, _shape(cell), cv2.BORDER_REPLICATE)
        if crop:
            piece, box = transplant(rng, piece, crop_pixels(crop), centre, hand_px, tilt)
            marked = [(box, True)]
        else:
            marked = [(view.box(h.box), h is hand and h.label != IDLE) for h in scene.hands]
        if rng.random() < 0.5:
            return piece[:, ::-1], [(box.mirrored(cell.width), wanted) for box, wanted in marked]
        return piece, marked


def detector_view(now: Pixels, before: Pixels) -> Pixels:
    """The detector sees the frame halved, which leaves one chroma sample for every pixel."""
    picture, past = (
        Picture.from_bgr(cv2.resize(collage, None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST))
        for collage in (now, before)
    )
    return picture.reduced(1, past)


def cells(rng: Random, cell: Box, largest: float) -> list[Box]:
    """Cut a rectangle in two, again and again, until no side is longer than `largest`."""
    if cell.size <= largest:
        return [cell]
    cut = round(cell.size * rng.uniform(0.38, 0.62))
    if cell.width > cell.height:
        halves = cell._replace(x1=cell.x0 + cut), cell._replace(x0=cell.x0 + cut)
    else:
        halves = cell._replace(y1=cell.y0 + cut), cell._replace(y0=cell.y0 + cut)
    return [part for half in halves for part in cells(rng, half, largest)]


def _shape(cell: Box) -> tuple[int, int]:
    return int(cell.height), int(cell.width)


def _position(rng: Random, hand: float, scene: float, cell: float, hand_px: float) -> float:
    """Where along one side of a cell to put the hand: inside it, with the scene filling it."""
    margin = 0.45 * hand_px
    ends = (min(max(end, margin), cell - margin) for end in (hand, cell - scene + hand))
    return rng.uniform(*ends)


def patch_target(hands: _Marked, side_px: int) -> Floats:
    """Channels: 1 at a hand's patch, weight as a negative, weight of the box, and the box."""
    centres = (np.arange(side_px // PATCH_PX, dtype=np.float32) + 0.5) * PATCH_PX
    target = np.zeros((7, len(centres), len(centres)), np.float32)
    target[1] = 1
    for box, wanted in hands:
        x, y = box.centre
        dx, dy = np.meshgrid(x - centres, y - centres)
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

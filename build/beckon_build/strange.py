"""Makes scenes that look like none of the photos, so that the networks err in new ways.

The photos are all of one person near the camera. A venue has far people, crowds, signs and lamps.
"""

from itertools import product
from random import Random

import cv2
import numpy as np

from beckon_backend.geometry import Box
from beckon_backend.picture import Pixels
from beckon_build.compose import View, caption, log_uniform, random_tilt, scribble
from beckon_build.dataset import Dataset, Hand, Scene, scene_pixels

_SIDE_PX = 288
_CELLS = (1, 1, 2, 3, 4, 6)


def strange_scene(rng: Random, dataset: Dataset) -> Scene:
    """A grid of the photos or the footage: shrunk, turned, stretched and in the wrong colours."""
    scenes = dataset.footage if rng.random() < 0.35 else dataset.scenes
    side, hands = _SIDE_PX // rng.choice(_CELLS), list[Hand]()
    picture = np.empty((_SIDE_PX, _SIDE_PX, 3), np.uint8)
    for x, y in product(range(0, _SIDE_PX, side), repeat=2):
        scene = rng.choice(scenes)
        view = _any_view(rng, scene, side)
        cell = view.render(scene_pixels(scene), (side, side), cv2.BORDER_REPLICATE)
        if rng.random() < 0.1:
            rng.choice((scribble, caption))(rng, cell)
        picture[y : y + side, x : x + side] = _miscoloured(rng, cell)
        boxes = ((view.box(hand.box), hand.label) for hand in scene.hands)
        hands += [
            Hand(box=box.moved(x, y), label=label)
            for box, label in boxes
            if box.shared_area(Box(0, 0, side, side))
        ]
    data = cv2.imencode(".jpg", picture, (cv2.IMWRITE_JPEG_QUALITY, rng.randint(35, 95)))[1]
    return Scene(data.tobytes(), tuple(hands))


def _any_view(rng: Random, scene: Scene, side: int) -> View:
    height, width = scene_pixels(scene)[0].shape[:2]
    point = rng.gauss(0.5, 0.12) * width, rng.gauss(0.55, 0.12) * height
    scale = side / min(width, height) * log_uniform(rng, 0.8, 2.5)
    degrees = rng.uniform(-180, 180) if rng.random() < 0.4 else random_tilt(rng)
    stretch = log_uniform(rng, 0.6, 1.6)
    return View(point, (side / 2, side / 2), scale, degrees, rng.random() < 0.5, stretch)


def _miscoloured(rng: Random, picture: Pixels) -> Pixels:
    chance = rng.random()
    if chance < 0.35:
        return picture
    luma, red, blue = cv2.split(cv2.cvtColor(picture, cv2.COLOR_BGR2YCrCb))
    if rng.random() < 0.4:
        luma = cv2.bitwise_not(luma)
    if chance < 0.55:
        red, blue = blue, red
    elif chance < 0.8:  # whatever is bright takes the colour of skin, or all is grey
        warmth = rng.choice((0, rng.uniform(0.05, 0.25)))
        red, blue = (cv2.convertScaleAbs(luma, None, way * warmth, 128) for way in (1, -0.8))
    return cv2.cvtColor(cv2.merge([luma, red, blue]), cv2.COLOR_YCrCb2BGR)

"""What a real camera does to a picture: colour casts, dim light, blur, noise and compression."""

import math
from functools import cache
from random import Random

import cv2
import numpy as np

from beckon_backend.picture import Floats, Pixels
from beckon_build.compose import log_uniform

_TO_GREY = np.tile([0.114, 0.587, 0.299], (3, 1))
_LEVELS = np.linspace(0, 1, 256)
_NOISE_SIDE = 512


def relight(rng: Random, picture: Pixels) -> Pixels:
    """Change the colour and exposure. One picture in ten turns grey, and one in eight dim."""
    saturation = 0.0 if rng.random() < 0.1 else rng.uniform(0.55, 1.35)
    cast = [[math.exp(rng.gauss(0, 0.07)) if saturation else 1.0] for _ in range(3)]
    mixed = cv2.transform(picture, (saturation * np.eye(3) + (1 - saturation) * _TO_GREY) * cast)
    gain = rng.uniform(0.2, 0.6) if rng.random() < 0.125 else rng.uniform(0.7, 1.3)
    curve = 255 * gain * _LEVELS ** log_uniform(rng, 0.65, 1.45) + rng.uniform(-8, 20) * gain
    return cv2.LUT(mixed, curve.clip(0, 255).astype(np.uint8))


def smear(rng: Random, picture: Pixels, hand_px: float) -> Pixels:
    """Now and then, blur as a moving hand or a soft lens does."""
    chance = rng.random()
    if chance < 0.12:
        return cv2.filter2D(picture, -1, _streak(hand_px * rng.uniform(0.04, 0.2), rng))
    if chance < 0.2:
        return cv2.GaussianBlur(picture, (0, 0), 0.3 + hand_px * rng.uniform(0, 0.022))
    return picture


def sharpen(rng: Random, picture: Pixels) -> Pixels:
    """Often, sharpen as cameras do. It also undoes the softening that composing causes."""
    if rng.random() > 0.4:
        return picture
    amount = rng.uniform(0.3, 1.3)
    return cv2.addWeighted(picture, 1 + amount, cv2.GaussianBlur(picture, (3, 3), 0), -amount, 0)


def record(rng: Random, picture: Pixels) -> Pixels:
    """Add sensor noise and compression."""
    if rng.random() < 0.35:
        height, width = picture.shape[:2]
        top, left = rng.randrange(_NOISE_SIDE - height), rng.randrange(_NOISE_SIDE - width)
        noise = _noise(rng.random() < 0.5)[top : top + height, left : left + width]
        picture = cv2.addWeighted(picture, 1, noise, rng.uniform(1, 7), 0, dtype=cv2.CV_8U)
    if rng.random() < 0.6:
        data = cv2.imencode(".jpg", picture, (cv2.IMWRITE_JPEG_QUALITY, rng.randint(45, 95)))[1]
        picture = np.asarray(cv2.imdecode(data, cv2.IMREAD_COLOR))
    return picture


def _streak(length: float, rng: Random) -> Floats:
    radius, angle = math.ceil(length / 2), rng.uniform(0, math.pi)
    kernel = np.zeros((2 * radius + 1,) * 2, np.float32)
    along = np.linspace(-length / 2, length / 2, 16)
    rows, columns = (np.rint(radius + along * f(angle)).astype(int) for f in (math.sin, math.cos))
    np.add.at(kernel, (rows, columns), 1 / len(along))
    return kernel


@cache
def _noise(coloured: bool) -> Floats:
    shape = (_NOISE_SIDE, _NOISE_SIDE, 3 if coloured else 1)
    noise = np.random.default_rng(0).standard_normal(shape, np.float32)
    return noise if coloured else noise.repeat(3, axis=2)

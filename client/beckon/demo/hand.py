"""A hand, modelled as rounded bones and shaded as a solid.

Lengths are in open hands, from the wrist: x to the right, y down, z towards the viewer.
"""

import math
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import cv2
import numpy as np

from beckon_backend.picture import Floats, Pixels

SKIN = (128, 158, 214)
SPRITE_PX_PER_HAND = 130
SPRITE_WRIST_PX = (110, 150)
_SPRITE_SHAPE = (190, 220)
_LIGHT = np.array([-0.35, -0.45, 0.82])
_Point = tuple[float, float, float]
_Bone = tuple[Floats, Floats, float, float]
"""Two ends, and the radius at each."""

# Index to little finger: knuckle x and y, length, and radius.
_FINGERS = (
    (0.150, -0.50, 0.44, 0.052),
    (0.045, -0.53, 0.48, 0.053),
    (-0.058, -0.51, 0.44, 0.050),
    (-0.155, -0.46, 0.35, 0.045),
)
_PHALANGES = ((0.44, 80), (0.30, 100), (0.26, 55))
"""Each bone's share of its finger, and how many degrees its joint bends in a fist."""


class Shape(NamedTuple):
    """How far each finger curls (0 to 1) and fans out (degrees), and the thumb's three joints."""

    curls: tuple[float, float, float, float]
    fans: tuple[float, float, float, float]
    thumb: tuple[_Point, _Point, _Point]


_TUCKED = ((0.20, -0.26, 0.10), (0.12, -0.37, 0.22), (-0.02, -0.40, 0.25))
SHAPES = {
    "palm": Shape(
        (0, 0, 0, 0),
        (13, 1, -11, -26),
        ((0.25, -0.22, 0.04), (0.37, -0.33, 0.04), (0.47, -0.42, 0.03)),
    ),
    "peace": Shape((0, 0, 1, 1), (16, -11, 4, 8), _TUCKED),
    "point_up": Shape((0, 1, 1, 1), (2, 0, 3, 8), _TUCKED),
    "rock": Shape((0, 1, 1, 0), (9, 0, 2, -16), _TUCKED),
    "fist": Shape(
        (1, 1, 1, 1),
        (-4, 0, 3, 8),
        ((0.23, -0.24, 0.08), (0.21, -0.35, 0.20), (0.06, -0.38, 0.26)),
    ),
    "relaxed": Shape(
        (0.2, 0.3, 0.36, 0.42),
        (0, 0, 1, 2),
        ((0.19, -0.24, 0.08), (0.21, -0.39, 0.14), (0.19, -0.51, 0.17)),
    ),
}
_FIST_THUMB_OUT = ((0.27, -0.24, 0.06), (0.42, -0.30, 0.06), (0.56, -0.31, 0.04))
GUIDE_ONLY = {
    "thumb_up": Shape((1, 1, 1, 1), (-4, 0, 3, 8), _FIST_THUMB_OUT),
    "thumb_down": Shape((1, 1, 1, 1), (-4, 0, 3, 8), _FIST_THUMB_OUT),
    "call": Shape((1, 1, 1, 0), (-4, 0, 3, -32), _FIST_THUMB_OUT),
    "ok": Shape(
        (0.3, 0, 0, 0),
        (52, 3, -11, -26),
        ((0.27, -0.22, 0.06), (0.40, -0.36, 0.16), (0.42, -0.55, 0.26)),
    ),
    "shush": SHAPES["point_up"],
}
"""Good enough to show a person, but the figure does not make them."""


def blend(first: Shape, second: Shape, share: float) -> Shape:
    def mixed(a: Any, b: Any) -> Any:
        return tuple(map(mixed, a, b)) if isinstance(a, tuple) else round(a + (b - a) * share, 2)

    return Shape(*mixed(first, second))


@lru_cache(maxsize=128)
def sprite(shape: Shape) -> Pixels:
    """The hand, upright and facing the viewer, as BGRA."""
    depth = np.full(_SPRITE_SHAPE, -1, np.float32)
    for bone in _bones(shape):
        _raise_surface(depth, bone)
    inside = depth > -1
    surface = cv2.GaussianBlur(np.where(inside, depth, -0.03), (0, 0), 1.0) * SPRITE_PX_PER_HAND
    slope_y, slope_x = np.gradient(surface)
    facing = (_LIGHT[2] - _LIGHT[0] * slope_x - _LIGHT[1] * slope_y) / np.sqrt(
        1 + slope_x**2 + slope_y**2
    )
    # Whatever lies below its surroundings is in their shadow, which parts finger from finger.
    hollow = np.clip((cv2.GaussianBlur(surface, (0, 0), 5) - surface) / 7, 0, 1)
    light = (0.62 + 0.46 * facing.clip(0, 1)) * (1 - 0.5 * hollow)
    colour = np.array(SKIN) * light[..., None] ** np.array([1.25, 1.2, 0.85])  # shadows are redder
    alpha = 255 * cv2.GaussianBlur(inside.astype(np.float32), (0, 0), 0.6)
    return np.dstack([colour, alpha]).clip(0, 255).astype(np.uint8)


def _bones(shape: Shape) -> Iterator[_Bone]:
    for x in (-0.04, 0.04):
        yield np.array([x, 0.16, -0.01]), np.array([x, -0.05, 0]), 0.085, 0.08
    for (x, y, length, radius), curl, fan in zip(_FINGERS, shape.curls, shape.fans, strict=True):
        joint, bend = np.array([x, y, 0.0]), 0.0
        for spread in (0.35, 0.8):
            yield np.array([x * spread, -0.12, 0]), joint + np.array([0, 0.03, 0]), 0.078, 0.066
        for index, (share, degrees) in enumerate(_PHALANGES):
            bend += math.radians(degrees * curl)
            across, up = math.sin(math.radians(fan)), math.cos(math.radians(fan))
            direction = np.array([across * math.cos(bend), -up * math.cos(bend), math.sin(bend)])
            tip = joint + direction * length * share * 0.93
            yield joint, tip, radius * (1.04 - 0.08 * index), radius * (0.96 - 0.07 * index)
            joint = tip
    joints = [np.array(joint) for joint in ((0.08, -0.11, 0.02), *shape.thumb)]
    radii = pairwise((0.1, 0.068, 0.056, 0.046))
    for (start, end), (wide, narrow) in zip(pairwise(joints), radii, strict=True):
        yield start, end, wide, narrow


def _raise_surface(depth: Floats, bone: _Bone) -> None:
    """Sweep a ball along the bone."""
    start, end, wide, narrow = bone
    steps = 2 + int(np.linalg.norm(end - start) / 0.025)
    for share in np.linspace(0, 1, steps):
        (x, y, z), radius = start + (end - start) * share, wide + (narrow - wide) * share
        column, row = np.array([x, y]) * SPRITE_PX_PER_HAND + SPRITE_WRIST_PX
        reach = radius * SPRITE_PX_PER_HAND
        rows, columns = (
            slice(max(int(middle - reach), 0), min(int(middle + reach) + 2, limit))
            for middle, limit in zip((row, column), _SPRITE_SHAPE, strict=True)
        )
        down, across = np.ogrid[rows, columns]
        room = reach**2 - (down - row) ** 2 - (across - column) ** 2
        ball = np.where(room > 0, z + np.sqrt(room.clip(0)) / SPRITE_PX_PER_HAND, -1)
        np.maximum(depth[rows, columns], ball, out=depth[rows, columns], casting="unsafe")

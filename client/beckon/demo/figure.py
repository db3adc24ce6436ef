"""A figure in a room, who follows a script of poses."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike

from beckon.demo.hand import SHAPES, SKIN, SPRITE_PX_PER_HAND, SPRITE_WRIST_PX, Shape, blend, sprite
from beckon.demo.moves import MOVES, eased
from beckon_backend.picture import Floats, Pixels

REST = "rest"
_MOVE_S = 0.3
_SHIRT, _SLEEVE, _TROUSERS, _HAIR = (128, 88, 44), (116, 78, 38), (62, 56, 54), (34, 40, 56)
_SHADED_SKIN = tuple(round(0.86 * channel) for channel in SKIN)
_SUBPIXEL_BITS = 4
# Places are in open hands from the base of the neck: x to the right, y down.
_SHOULDER, _UPPER_ARM, _FOREARM = np.array([-0.95, 0.35]), 1.45, 1.3
_Colour = tuple[int, ...]


class Step(NamedTuple):
    """A name in `SHAPES`, held up; one in `MOVES`; or `REST`. The first 0.3 s lead into it."""

    pose: str
    duration_s: float


class Figure:
    """`hand_px` is the length of its open hand, which sets how far away it seems."""

    def __init__(
        self, script: Sequence[Step], size: tuple[int, int] = (1280, 720), hand_px: float = 110
    ) -> None:
        self._script, self._hand_px = script, hand_px
        self.duration_s = sum(step.duration_s for step in script)
        self._neck = np.array([size[0] * 0.54, size[1] * 0.4])
        self._backdrop = np.empty((size[1], size[0], 3), np.uint8)
        self._draw_room(self._backdrop)
        self._draw_body(self._backdrop)

    def frame(self, time_s: float) -> Pixels:
        """The BGR picture at a moment."""
        before, now, since_s = self._moment(time_s)
        share = eased(since_s / _MOVE_S)
        lift = (before.pose != REST) * (1 - share) + (now.pose != REST) * share
        offset = _offset(before.pose, before.duration_s) * (1 - share)
        offset += _offset(now.pose, since_s) * share
        sway = 2.0 * math.sin(2.1 * time_s) * lift
        upper_degrees, fore_degrees = 8 + 24 * lift, 3 + 171 * lift + sway
        elbow = _SHOULDER + _UPPER_ARM * _direction(upper_degrees)
        # The forearm swings up through the viewer's direction, so midway it looks short.
        wrist = elbow + _FOREARM * (1 - 2 * lift * (1 - lift)) * _direction(fore_degrees)
        elbow, wrist = elbow + offset * (0.45, 0.7), wrist + offset
        fore_degrees += 18 * offset[0]
        image = self._backdrop.copy()
        self._limb(image, _SHOULDER, elbow, 0.27, 0.22, _SLEEVE)
        hand = sprite(blend(_shape_of(before.pose), _shape_of(now.pose), share))
        self._draw_hand(image, hand, wrist, fore_degrees)
        self._limb(image, elbow, wrist - 0.3 * _direction(fore_degrees), 0.22, 0.16, _SHIRT)
        return image

    def _moment(self, time_s: float) -> tuple[Step, Step, float]:
        """The step before, the step now, and how long ago it began."""
        before = self._script[0]._replace(duration_s=0)
        for step in self._script:
            if time_s < step.duration_s:
                return before, step, time_s
            before, time_s = step, time_s - step.duration_s
        return before, before, before.duration_s

    def _draw_room(self, image: Pixels) -> None:
        image[:] = np.linspace((214, 212, 204), (186, 186, 180), len(image))[:, None]
        self._panel(image, (-99, 5.3), (99, 99), (132, 136, 140))
        self._panel(image, (-99, 5.0), (99, 5.3), (228, 228, 226))
        self._panel(image, (3.0, -3.4), (7.0, 1.4), (238, 238, 236))
        for left in (3.2, 5.08):
            self._panel(image, (left, -3.2), (left + 1.72, 1.2), (236, 212, 176))
        self._panel(image, (-11.2, -4.0), (-7.0, 5.3), (228, 228, 226))
        self._panel(image, (-10.9, -3.7), (-7.3, 5.3), (128, 132, 104))

    def _draw_body(self, image: Pixels) -> None:
        for side in (-1, 1):
            self._limb(image, (0.42 * side, 2.9), (0.5 * side, 6.5), 0.44, 0.28, _TROUSERS)
            self._oval(image, (0.58 * side, 6.8), (0.42, 0.2), _HAIR)
        self._limb(image, (0, -0.4), (0, 0.1), 0.27, 0.29, _SHADED_SKIN)
        outline = [(0.3, 0), (1.0, 0.12), (0.92, 1.2), (0.88, 2.9)]
        self._shape(image, [(0, 0.26), *outline, *((-x, y) for x, y in outline[::-1])], _SHIRT)
        self._limb(image, (0.95, 0.35), (1.32, 1.7), 0.27, 0.22, _SLEEVE)
        self._limb(image, (1.32, 1.7), (0.72, 2.7), 0.22, 0.16, _SLEEVE)
        self._oval(image, (0, -0.92), (0.52, 0.56), _HAIR)
        self._oval(image, (0, -0.72), (0.45, 0.58), SKIN)
        self._oval(image, (-0.04, -1.2), (0.44, 0.22), _HAIR)
        for side in (-1, 1):
            self._oval(image, (0.18 * side, -0.76), (0.045, 0.055), _HAIR)
            self._limb(image, (0.1 * side, -0.9), (0.28 * side, -0.89), 0.016, 0.012, _HAIR)
        self._oval(image, (0, -0.6), (0.055, 0.04), _SHADED_SKIN)
        self._oval(image, (0, -0.44), (0.16, 0.09), (86, 90, 160), arc=(0, 180))

    def _draw_hand(self, image: Pixels, hand: Pixels, wrist: Floats, degrees: float) -> None:
        reach = math.ceil(1.25 * self._hand_px)
        x, y = self._neck + wrist * self._hand_px
        left, top = max(int(x) - reach, 0), max(int(y) - reach, 0)
        part = image[top : int(y) + reach, left : int(x) + reach]
        scale = self._hand_px / SPRITE_PX_PER_HAND
        if scale < 0.7:
            hand = cv2.GaussianBlur(hand, (0, 0), 0.35 / scale)
        turn: Floats = cv2.getRotationMatrix2D(SPRITE_WRIST_PX, 180 - degrees, scale)
        turn[:, 2] += np.subtract((x - left, y - top), SPRITE_WRIST_PX)
        layer = cv2.warpAffine(hand, turn, (part.shape[1], part.shape[0]))
        alpha = layer[..., 3].astype(np.float32) / 255
        part[:] = cv2.blendLinear(layer[..., :3].copy(), part, alpha, 1 - alpha)

    def _limb(
        self,
        image: Pixels,
        start: ArrayLike,
        end: ArrayLike,
        wide: float,
        narrow: float,
        colour: _Colour,
    ) -> None:
        """The outline round two circles."""
        circle = _arc(0, 360)
        points = np.vstack([np.add(start, wide * circle), np.add(end, narrow * circle)])
        self._shape(image, cv2.convexHull(points.astype(np.float32))[:, 0], colour)

    def _oval(
        self,
        image: Pixels,
        centre: tuple[float, float],
        radii: tuple[float, float],
        colour: _Colour,
        arc: tuple[int, int] = (0, 360),
    ) -> None:
        self._shape(image, _arc(*arc) * radii + centre, colour)

    def _panel(
        self, image: Pixels, first: tuple[float, float], last: tuple[float, float], colour: _Colour
    ) -> None:
        self._shape(image, [first, (last[0], first[1]), last, (first[0], last[1])], colour)

    def _shape(self, image: Pixels, points: ArrayLike, colour: _Colour) -> None:
        pixels = (np.asarray(points) * self._hand_px + self._neck) * 2**_SUBPIXEL_BITS
        cv2.fillPoly(image, [pixels.astype(np.int32)], colour, cv2.LINE_AA, _SUBPIXEL_BITS)


def _shape_of(pose: str) -> Shape:
    return SHAPES["relaxed" if pose == REST else "palm" if pose in MOVES else pose]


def _offset(pose: str, since_s: float) -> Floats:
    return np.array(MOVES[pose](since_s) if pose in MOVES else (0, 0), float)


def _direction(degrees: float) -> Floats:
    """From straight down, round by the image's left, to straight up."""
    return np.array([-math.sin(math.radians(degrees)), math.cos(math.radians(degrees))])


def _arc(first_degrees: int, last_degrees: int) -> Floats:
    angles = np.radians(np.linspace(first_degrees, last_degrees, 40))
    return np.column_stack([np.cos(angles), np.sin(angles)])

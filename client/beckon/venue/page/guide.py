"""A drawing of each built-in gesture, as its maker would see it in a mirror."""

from functools import cache

import cv2
import numpy as np

from beckon.demo.hand import GUIDE_ONLY, SHAPES, sprite
from beckon.demo.moves import MOVES
from beckon_backend.picture import Pixels

_SIDE_PX, _ARROW = 192, (200, 110, 30, 255)
_CENTRE = np.array([_SIDE_PX / 2] * 2)
_LINES = {
    "swipe_left": ((0.4, 0.38), (-0.4, 0.38)),
    "swipe_right": ((-0.4, 0.38), (0.4, 0.38)),
    "swipe_up": ((0.38, 0.35), (0.38, -0.35)),
    "swipe_down": ((0.38, -0.35), (0.38, 0.35)),
}
_TURNS_DEGREES = {"thumb_up": 80, "thumb_down": -100, "call": 60}
_SHAPES = SHAPES | GUIDE_ONLY
DRAWN = (*(name for name in _SHAPES if name != "relaxed"), *MOVES)


@cache
def drawing(gesture: str) -> bytes:
    """A PNG with no background."""
    hand = sprite(_SHAPES.get(gesture, SHAPES["palm"]))
    x, y, width, height = cv2.boundingRect(hand[..., 3].copy())
    scale = (0.6 if gesture in MOVES else 0.86) * _SIDE_PX / max(width, height)
    middle = x + width / 2, y + height / 2
    placing: Pixels = cv2.getRotationMatrix2D(middle, _TURNS_DEGREES.get(gesture, 0), scale)
    placing[:, 2] += _CENTRE - middle
    image = cv2.flip(cv2.warpAffine(hand, placing, (_SIDE_PX, _SIDE_PX)), 1)
    if gesture == "shush":
        image = _over_face(image)
    for path in _paths(gesture):
        points = np.round(_CENTRE + np.array(path) * _SIDE_PX).astype(np.int32)
        cv2.polylines(image, [points], False, _ARROW, 5, cv2.LINE_AA)
        tip = 18 / float(np.linalg.norm(points[-1] - points[-2]))
        cv2.arrowedLine(image, points[-2], points[-1], _ARROW, 5, cv2.LINE_AA, tipLength=tip)
    return cv2.imencode(".png", image)[1].tobytes()


def _paths(gesture: str) -> list[Pixels]:
    if gesture == "circle":
        angles = np.linspace(0.3, 6.0, 48)
        return [0.43 * np.stack([np.sin(angles), -np.cos(angles)], axis=1)]
    if gesture == "wave":
        return [np.array([(0, 0.38), (reach, 0.38)]) for reach in (-0.3, 0.3)]
    return [np.array(_LINES[gesture])] if gesture in _LINES else []


def _over_face(hand: Pixels) -> Pixels:
    face, ink = np.zeros_like(hand), (130, 130, 130, 255)
    cv2.ellipse(face, (96, 58), (44, 54), 0, 0, 360, ink, 3, cv2.LINE_AA)
    for x in (78, 114):
        cv2.circle(face, (x, 46), 4, ink, cv2.FILLED, cv2.LINE_AA)
    cv2.line(face, (78, 84), (114, 84), ink, 3, cv2.LINE_AA)
    lowered = cv2.warpAffine(hand, np.array([[0.7, 0, 38], [0, 0.7, 56]]), (_SIDE_PX, _SIDE_PX))
    return np.where(lowered[..., 3:] > 128, lowered, face)

"""A puppet: a real hand, cut out of its photo, on a drawn arm that can be put anywhere."""

import math
from dataclasses import dataclass
from functools import lru_cache
from random import Random

import cv2
import numpy as np

from beckon_backend.geometry import Box
from beckon_backend.picture import Floats, Pixels
from beckon_build.compose import View, log_uniform, skin_matte
from beckon_build.dataset import Crop, Pyramid, crop_pixels, pyramid_of
from beckon_build.labels import IDLE

Layer = Pixels
"""BGRA, with the colours already multiplied by their opacity."""
_SUBPIXEL_BITS = 4


def heading(degrees: float) -> Floats:
    """The unit vector in an image that is turned clockwise from straight up."""
    return np.array([math.sin(math.radians(degrees)), -math.cos(math.radians(degrees))])


def as_layer(picture: Pixels, matte: Floats) -> Layer:
    opaque = cv2.cvtColor(picture, cv2.COLOR_BGR2BGRA)
    return cv2.blendLinear(opaque, np.zeros_like(opaque), matte, 1 - matte)


def over(backdrop: Pixels, layer: Layer) -> Pixels:
    clear = cv2.cvtColor(cv2.bitwise_not(cv2.extractChannel(layer, 3)), cv2.COLOR_GRAY2BGR)
    behind = cv2.multiply(backdrop, clear, scale=1 / 255)
    return cv2.add(behind, cv2.cvtColor(layer, cv2.COLOR_BGRA2BGR))


def shifted(picture: Pixels, by: Floats, border: int = cv2.BORDER_REPLICATE) -> Pixels:
    matrix = np.array([[1, 0, by[0]], [0, 1, by[1]]])
    return cv2.warpAffine(picture, matrix, picture.shape[1::-1], borderMode=border)


def streaked(picture: Pixels, travel: Floats) -> Pixels:
    """Blurred as if it moved this far while the shutter was open."""
    length = math.hypot(*travel)
    if length < 1:
        return picture
    # Each pass doubles the number of copies along the path.
    shares = [0.5**n for n in range(1, min(int(math.log2(length)) + 1, 4) + 1)]
    picture = shifted(picture, -travel * sum(shares) / 2)
    for share in shares:
        picture = cv2.addWeighted(picture, 0.5, shifted(picture, travel * share), 0.5, 0)
    return picture


@lru_cache(maxsize=60_000)
def cut_out(crop: Crop) -> Pyramid | None:
    """The hand alone, wrist downwards, if its outline is plain."""
    picture = crop_pixels(crop)[0]
    if (matte := skin_matte(picture)) is None:
        return None
    layer = as_layer(picture, matte)
    return pyramid_of(cv2.rotate(layer, cv2.ROTATE_180) if crop.label == IDLE else layer)


@dataclass(frozen=True)
class Arm:
    """How an arm looks. Widths are in hand lengths.

    Attributes:
        sleeve_from: How far along the forearm, from the wrist, the sleeve begins.
        gain: The light on the hand, which is seldom the room's.
    """

    skin: Floats
    cloth: Floats
    wrist_width: float
    sleeve_from: float
    shading: float
    gain: float
    mirror: bool

    @classmethod
    def for_hand(cls, rng: Random, hand: Pyramid, backdrop: Pixels) -> "Arm":
        *colour, opacity = cv2.mean(hand[0])
        worn = backdrop[rng.randrange(len(backdrop)), rng.randrange(backdrop.shape[1])]
        return cls(
            skin=np.array(colour) * 255 / opacity * rng.uniform(0.82, 1.08),
            cloth=worn.astype(float) if rng.random() < 0.7 else np.full(3, rng.uniform(10, 240)),
            wrist_width=rng.uniform(0.2, 0.38),
            sleeve_from=rng.choice((0.02, rng.random(), 1, 2)),
            shading=rng.choice((0, rng.uniform(-0.3, 0.3), rng.uniform(-0.3, 0.3))),
            gain=log_uniform(rng, 0.7, 1.6),
            mirror=rng.random() < 0.5,
        )


@dataclass(frozen=True)
class Posture:
    """Where an arm is, in pixels.

    Attributes:
        size: The hand's length, were it seen flat on.
        degrees: Where the fingers point, clockwise from up.
        narrowed, shortened: How much of its width and length a hand keeps as it turns side-on or
            points at the camera.
    """

    centre: Floats
    elbow: Floats
    shoulder: Floats | None
    size: float
    degrees: float
    narrowed: float = 1.0
    shortened: float = 1.0


def draw(
    shape: tuple[int, ...], hand: Pyramid, arm: Arm, posture: Posture, travel: Floats
) -> tuple[Layer, Box]:
    """The arm and its hand's box. `travel` is how far it moves while the shutter is open."""
    height, width = hand[0].shape[:2]
    scale = posture.size / max(height, width) * posture.shortened
    view = View(
        (width / 2, height / 2),
        tuple(posture.centre),
        scale,
        posture.degrees,
        arm.mirror,
        posture.narrowed / posture.shortened,
    )
    layer: Layer = np.zeros((*shape[:2], 4), np.uint8)
    wrist = posture.centre - heading(posture.degrees) * 0.38 * height * scale
    thin = arm.wrist_width * posture.size
    if posture.shoulder is not None:
        colour = arm.cloth if arm.sleeve_from < 2 else arm.skin
        _limb(layer, posture.elbow, posture.shoulder, 1.5 * thin, 1.8 * thin, colour, arm.shading)
    _limb(layer, wrist, posture.elbow, thin, 1.4 * thin, arm.skin, arm.shading)
    if arm.sleeve_from < 1:
        cuff = wrist + (posture.elbow - wrist) * (arm.sleeve_from + 0.15)
        _limb(layer, cuff, posture.elbow, 1.3 * thin, 1.7 * thin, arm.cloth, arm.shading)
    front = view.render(hand, shape, fill=0)
    clear = cv2.merge([cv2.bitwise_not(cv2.extractChannel(front, 3))] * 4)
    layer = cv2.add(cv2.multiply(layer, clear, scale=1 / 255), front)
    lit = cv2.transform(layer, np.diag([arm.gain] * 3 + [1]))
    lit = cv2.min(lit, cv2.merge([cv2.extractChannel(layer, 3)] * 4))
    return streaked(lit, travel), view.box(Box(0, 0, width, height))


def _limb(
    layer: Layer, a: Floats, b: Floats, at_a: float, at_b: float, colour: Floats, shading: float
) -> None:
    """A tapered bar with round ends, whose one side catches the light."""
    along = (b - a) / (math.dist(a, b) + 1e-6)
    across = np.array([-along[1], along[0]]) / 2
    for near, far, light in ((-1, 1, 1 - abs(shading) / 2), (-0.3, 0.8, 1 + abs(shading) / 2)):
        side = across * math.copysign(1, shading)
        corners = [
            a + near * at_a * side,
            a - along * at_a * 0.3,
            a + far * at_a * side,
            b + far * at_b * side,
            b + along * at_b * 0.4,
            b + near * at_b * side,
        ]
        points = (np.array(corners) * 2**_SUBPIXEL_BITS).astype(np.int32)
        cv2.fillConvexPoly(layer, points, [*(colour * light), 255], cv2.LINE_AA, _SUBPIXEL_BITS)

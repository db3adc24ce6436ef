"""Builds training pictures: views of scenes, with hands transplanted into them.

Most poses come only as crops with no surroundings. A transplant sets such a crop on a real arm in
a real room. So that no seam gives away the box, it cuts the hand out where colour allows, and
otherwise bends the room's colours to meet the crop.
"""

import math
import string
from dataclasses import dataclass
from random import Random

import cv2
import numpy as np

from beckon_backend.geometry import Box
from beckon_backend.picture import GREY, Floats, Pixels
from beckon_build.dataset import Pyramid


def log_uniform(rng: Random, low: float, high: float) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def random_tilt(rng: Random) -> float:
    return rng.uniform(-32, 32) if rng.random() < 0.35 else rng.gauss(0, 7)


@dataclass(frozen=True)
class View:
    """Puts the point `source` of a picture at `target`, scaled, turned and perhaps mirrored."""

    source: tuple[float, float]
    target: tuple[float, float]
    scale: float
    degrees: float = 0.0
    mirror: bool = False
    stretch: float = 1.0

    def matrix(self) -> Floats:
        cos, sin = math.cos(math.radians(self.degrees)), math.sin(math.radians(self.degrees))
        across, down = self.scale * self.stretch * (-1 if self.mirror else 1), self.scale
        a, b, c, d = cos * across, -sin * down, sin * across, cos * down
        (x, y), (to_x, to_y) = self.source, self.target
        return np.array([[a, b, to_x - a * x - b * y], [c, d, to_y - c * x - d * y]])

    def box(self, box: Box) -> Box:
        """Where a hand's box lands. A hand turns like the ellipse in its box, not its corners."""
        (a, b, x_shift), (c, d, y_shift) = self.matrix().tolist()
        x, y = box.centre
        return Box.around(
            a * x + b * y + x_shift,
            c * x + d * y + y_shift,
            math.hypot(a * box.width, b * box.height),
            math.hypot(c * box.width, d * box.height),
        )

    def render(
        self,
        pyramid: Pyramid,
        shape: tuple[int, ...],
        border: int = cv2.BORDER_CONSTANT,
        fill: int = GREY,
    ) -> Pixels:
        level = min(max(int(math.log2(1.2 / self.scale)), 0), len(pyramid) - 1)
        matrix = self.matrix()
        matrix[:, :2] *= 2**level
        matrix[:, 2] += (matrix[:, 0] + matrix[:, 1] - 1) / 2  # OpenCV counts from pixel centres
        return cv2.warpAffine(
            pyramid[level], matrix, (shape[1], shape[0]), borderMode=border, borderValue=(fill,) * 4
        )


def transplant(
    rng: Random, host: Pixels, crop: Pyramid, centre: tuple[float, float], size: float, tilt: float
) -> tuple[Pixels, Box]:
    """Set a crop into a picture with its long side `size`. Returns the picture and box."""
    return blend_in(rng, host, crop, placing(rng, crop, centre, size, tilt))


def placing(
    rng: Random, crop: Pyramid, centre: tuple[float, float], size: float, tilt: float
) -> View:
    height, width = crop[0].shape[:2]
    scale, mirror = size / max(height, width), rng.random() < 0.5
    return View((width / 2, height / 2), centre, scale, tilt, mirror, rng.uniform(0.88, 1.12))


def blend_in(rng: Random, host: Pixels, crop: Pyramid, view: View) -> tuple[Pixels, Box]:
    height, width = crop[0].shape[:2]
    size = view.scale * max(height, width)
    extended = view.render(crop, host.shape, cv2.BORDER_REPLICATE)
    inside = view.render([np.ones((height, width), np.float32)], host.shape, fill=0)

    box = view.box(Box(0, 0, width, height))
    if rng.random() < 0.6 and (skin := skin_matte(crop[0])) is not None:
        matte = view.render([skin], host.shape, fill=0)
        return cv2.blendLinear(extended, host, matte, 1 - matte), box

    blur = (int(size * rng.uniform(0.04, 0.12)) * 2 + 3,) * 2
    shift = cv2.blur(cv2.subtract(extended, host, dtype=cv2.CV_16S), blur)
    matched = cv2.add(host, shift, dtype=cv2.CV_8U)
    if rng.random() < 0.3:
        matched = cv2.blur(extended, blur)
    reach = (int(size * rng.uniform(0.0, 0.45)) * 2 + 1,) * 2
    halo = np.minimum(cv2.blur(inside, reach) * 2.5, 1)
    surround = cv2.blendLinear(matched, host, halo, 1 - halo)
    return cv2.blendLinear(extended, surround, inside, 1 - inside), box


def middle_of(crop: Pixels) -> Pixels:
    """The part that is skin in nearly every pose."""
    height, width = crop.shape[:2]
    return crop[height * 3 // 8 : height * 5 // 8 + 1, width * 3 // 8 : width * 5 // 8 + 1]


def skin_matte(crop: Pixels) -> Floats | None:
    """The hand's outline, if redness alone plainly gives all of it, fingertips included."""
    redness = cv2.extractChannel(cv2.cvtColor(crop, cv2.COLOR_BGR2YCrCb), 1)
    _, mask = cv2.threshold(redness, 0, 1, cv2.THRESH_BINARY | cv2.THRESH_OTSU)
    height, width = mask.shape
    _, _, across, down = cv2.boundingRect(mask)
    is_plain = (
        0.3 < cv2.mean(mask)[0] < 0.7
        and cv2.mean(middle_of(mask))[0] > 0.8
        and across > 0.85 * width
        and down > 0.9 * height
        and cv2.mean(redness, mask)[0] - cv2.mean(redness, 1 - mask)[0] > 13
    )
    if not is_plain:
        return None
    return np.minimum(cv2.blur(mask.astype(np.float32), (3, 3)) * 1.8, 1)


def random_view(rng: Random, pyramid: Pyramid, size: int, scale: float) -> Pixels:
    """Any part of a picture, now and then on its side or head."""
    height, width = pyramid[0].shape[:2]
    degrees = rng.choice((90, 180, 270)) if rng.random() < 0.25 else random_tilt(rng)
    point = (rng.uniform(0.05, 0.95) * width, rng.uniform(0.05, 0.95) * height)
    view = View(point, (size / 2, size / 2), scale, degrees, rng.random() < 0.5)
    return view.render(pyramid, (size, size), cv2.BORDER_REFLECT)


def scribble(rng: Random, picture: Pixels) -> None:
    """Draw lettering or bars, which venues are full of and the photos are not."""
    side = len(picture)
    for _ in range(rng.randint(1, 3)):
        colour = [rng.randrange(256) for _ in range(3)]
        if rng.random() < 0.5:
            colour.sort()  # warm, like skin and wood
        x, y = rng.randrange(-side // 4, side * 3 // 4), rng.randrange(side // 4, side)
        thickness = rng.randint(1, 4)
        if rng.random() < 0.6:
            text = "".join(rng.choices(string.ascii_letters + string.digits, k=rng.randint(1, 8)))
            font, scale = rng.randrange(8), log_uniform(rng, 0.3, 2)
            cv2.putText(picture, text, (x, y), font, scale, colour, thickness, cv2.LINE_AA)
            continue
        for bar in range(rng.randint(1, 6)):
            left = x + bar * (thickness + 3)
            top = (left + rng.randint(-6, 6), y - rng.randint(side // 8, side // 2))
            cv2.line(picture, (left, y), top, colour, thickness, cv2.LINE_AA)


def caption(rng: Random, picture: Pixels) -> None:
    """Write across the middle, as a camera stamps its name and the time, or as a sign reads."""
    letters = rng.choice((string.ascii_uppercase + " ", string.digits + ":-/ "))
    text, font = "".join(rng.choices(letters, k=rng.randint(1, 6))), rng.randrange(5)
    thickness = rng.randint(2, 7)
    scale = cv2.getFontScaleFromHeight(font, int(len(picture) * rng.uniform(0.25, 0.7)), thickness)
    (width, height), _ = cv2.getTextSize(text, font, scale, thickness)
    origin = ((len(picture) - width) // 2 + rng.randint(-9, 9), (len(picture) + height) // 2)
    ink = rng.choice((0, 220, 255, 255))
    for shade, extra in ((255 - ink, rng.choice((0, 0, 4))), (ink, 0)):
        cv2.putText(
            picture, text, origin, font, scale, (shade,) * 3, thickness + extra, cv2.LINE_AA
        )

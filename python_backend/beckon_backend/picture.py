"""A frame as the networks see it: Y, U and V planes that are never converted whole."""

from typing import Any, TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

from beckon_backend.geometry import Box

# OpenCV's annotations do not keep an array's element type, so these name it for the reader only.
Pixels: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[Any]

GREY = 128
_TURNS = {90: cv2.ROTATE_90_CLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_COUNTERCLOCKWISE}


def halve(image: Pixels) -> Pixels:
    """Average each 2x2 block. An odd last row or column is dropped, to stay on the fast path."""
    height, width = image.shape[0] // 2, image.shape[1] // 2
    if not height or not width:
        return image
    even = image[: height * 2, : width * 2]
    return cv2.resize(even, (width, height))  # bilinear is the same here, and twice as fast


def orient(image: Pixels, rotation: int, mirror: bool = False) -> Pixels:
    """Turn clockwise by `rotation` degrees, then flip left to right if `mirror`."""
    if rotation:
        image = cv2.rotate(image, _TURNS[rotation])
    return cv2.flip(image, 1) if mirror else image


def snapped(box: Box, scale: float, size: int) -> Box:
    """`box.square(scale)`, on whole samples of every plane that a window of `size` px reads.

    Resizing a slice takes a third of the time that sampling between pixels does.
    """
    (x, y), side = box.centre, box.size * scale
    step = 1 << max(_level_for(side, size), 1)
    side = max(round(side / step), 1) * step
    step = 1 << max(_level_for(side, size), 1)  # rounding may have reached the next level
    left, top = round((x - side / 2) / step) * step, round((y - side / 2) / step) * step
    return Box(left, top, left + side, top + side)


def _level_for(side: float, size: int) -> int:
    """Bilinear sampling aliases beyond a step of 2, so it reads a level that is near enough."""
    return max(int(side / size).bit_length() - 1, 0)


def _cut(plane: Pixels, x: int, y: int, side: int) -> Pixels:
    left, top = max(x, 0), max(y, 0)
    inside = plane[top : max(y + side, 0), left : max(x + side, 0)]
    if inside.shape == (side, side):
        return inside
    whole = np.full((side, side), GREY, np.uint8)
    whole[top - y :, left - x :][: inside.shape[0], : inside.shape[1]] = inside
    return whole


class Picture:
    """8-bit YUV 4:2:0 planes, each with a pyramid that is built only as far as it is used.

    Level `n` is the frame reduced by `2**n`. Chroma starts at level 1, so the detector's
    half-size input costs one halving of luma and no colour conversion.
    """

    def __init__(self, luma: Pixels, u: Pixels, v: Pixels) -> None:
        self.height: int = luma.shape[0]
        self.width: int = luma.shape[1]
        self._pyramids = ({0: luma}, {1: u}, {1: v})

    @classmethod
    def from_bgr(cls, image: Pixels) -> "Picture":
        height, width = image.shape[0] // 2 * 2, image.shape[1] // 2 * 2
        planes = cv2.cvtColor(image[:height, :width], cv2.COLOR_BGR2YUV_I420)
        u, v = planes[height:].reshape(2, height // 2, width // 2)
        return cls(planes[:height], u, v)

    def to_bgr(self) -> Pixels:
        planes = np.concatenate([self.luma(0), self._plane(1, 1), self._plane(2, 1)], axis=None)
        return cv2.cvtColor(planes.reshape(-1, self.width), cv2.COLOR_YUV2BGR_I420)

    @property
    def bounds(self) -> Box:
        return Box(0, 0, self.width, self.height)

    def luma(self, level: int) -> Pixels:
        return self._plane(0, level)

    def reduced(
        self, level: int, past: "Picture", part: tuple[slice, slice] = np.s_[:, :]
    ) -> Pixels:
        """Part of a level (1 or more) as `(height, width, 4)`: Y, U, V and the Y of `past`."""
        height, width = self.luma(level).shape
        planes = [*(self._plane(index, level) for index in range(3)), past.luma(level)]
        return cv2.merge([plane[:height, :width][part] for plane in planes])

    def window(self, square: Box, size: int, past: "Picture | None" = None) -> Pixels:
        """A `snapped` square resampled to `(size, size, 3)`, grey where it leaves the frame.

        With `past`, that picture's Y is a fourth channel.
        """
        level = _level_for(square.width, size)
        colour = max(level, 1)
        planes = [
            (self._plane(0, level), level),
            *((self._plane(i, colour), colour) for i in (1, 2)),
        ]
        if past:
            planes.append((past._plane(0, level), level))
        x, y, side = int(square.x0), int(square.y0), int(square.width)
        cuts = (_cut(plane, x >> own, y >> own, side >> own) for plane, own in planes)
        return cv2.merge([cv2.resize(cut, (size, size)) for cut in cuts])

    def _plane(self, index: int, level: int) -> Pixels:
        pyramid = self._pyramids[index]
        if level not in pyramid:
            pyramid[level] = halve(self._plane(index, level - 1))
        return pyramid[level]

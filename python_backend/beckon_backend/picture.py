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
    return cv2.resize(even, (width, height), interpolation=cv2.INTER_AREA)


def orient(image: Pixels, rotation: int, mirror: bool = False) -> Pixels:
    """Turn clockwise by `rotation` degrees, then flip left to right if `mirror`."""
    if rotation:
        image = cv2.rotate(image, _TURNS[rotation])
    return cv2.flip(image, 1) if mirror else image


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
        """A square of the frame resampled to `(size, size, 3)`, grey where it leaves the frame.

        With `past`, that picture's Y is a fourth channel.
        """
        planes = [self._resampled(index, square, size) for index in range(3)]
        return cv2.merge([*planes, past._resampled(0, square, size)] if past else planes)

    def _resampled(self, index: int, square: Box, size: int) -> Pixels:
        # Bilinear sampling aliases beyond a step of 2, so read from a level that is near enough.
        level = max(int(square.width / size).bit_length() - 1, min(index, 1))
        x0, y0, x1, _ = square.scaled(0.5**level)
        step = (x1 - x0) / size
        return cv2.warpAffine(
            self._plane(index, level),
            np.array([[step, 0, x0 + (step - 1) / 2], [0, step, y0 + (step - 1) / 2]]),
            (size, size),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderValue=(GREY,),
        )

    def _plane(self, index: int, level: int) -> Pixels:
        pyramid = self._pyramids[index]
        if level not in pyramid:
            pyramid[level] = halve(self._plane(index, level - 1))
        return pyramid[level]

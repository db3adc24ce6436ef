"""Which parts of a camera's view count."""

import math

import cv2
import numpy as np

from beckon_backend.contract import Settings
from beckon_backend.geometry import Box
from beckon_backend.picture import Floats

Point = tuple[float, float]
"""Fractions of the upright frame's width and height."""


class Zones:
    """A box counts by its middle. `size` is its frame's, which is no longer mirrored."""

    def __init__(self, settings: Settings) -> None:
        self._zones = [
            (name, np.array(zone.polygon, np.float32), zone.hand_px or (0, math.inf))
            for name, zone in settings.zones.items()
        ]
        self._zones.sort(key=lambda own: (cv2.contourArea(own[1]), own[2][1] - own[2][0], own[0]))
        self._masks = [np.array(mask, np.float32) for mask in settings.masks]
        self._is_mirrored = settings.mirror

    def name_at(self, box: Box, size: tuple[int, int], slack: float = 1) -> str | None:
        """The smallest zone that holds it. `slack` is the factor by which its size may be wrong."""
        point, hand_px = self._point(box, size), box.size
        for name, polygon, (least_px, most_px) in self._zones:
            if least_px / slack <= hand_px <= most_px * slack and _holds(polygon, point):
                return name
        return None

    def allow(self, box: Box, size: tuple[int, int], slack: float = 1) -> bool:
        if self._masks and any(_holds(mask, self._point(box, size)) for mask in self._masks):
            return False
        return not self._zones or self.name_at(box, size, slack) is not None

    def _point(self, box: Box, size: tuple[int, int]) -> Point:
        (x, y), (width, height) = box.centre, size
        return 1 - x / width if self._is_mirrored else x / width, y / height


def _holds(polygon: Floats, point: Point) -> bool:
    return cv2.pointPolygonTest(polygon, point, measureDist=False) >= 0

"""Which parts of a camera's view count."""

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
        self._zones = {name: np.array(zone, np.float32) for name, zone in settings.zones.items()}
        self._masks = [np.array(mask, np.float32) for mask in settings.masks]
        self._is_mirrored = settings.mirror

    def name_at(self, box: Box, size: tuple[int, int]) -> str | None:
        """The first zone that holds it."""
        point = self._point(box, size)
        return next((name for name, zone in self._zones.items() if _holds(zone, point)), None)

    def allow(self, box: Box, size: tuple[int, int]) -> bool:
        if any(_holds(mask, self._point(box, size)) for mask in self._masks):
            return False
        return not self._zones or self.name_at(box, size) is not None

    def _point(self, box: Box, size: tuple[int, int]) -> Point:
        (x, y), (width, height) = box.centre, size
        return 1 - x / width if self._is_mirrored else x / width, y / height


def _holds(polygon: Floats, point: Point) -> bool:
    return cv2.pointPolygonTest(polygon, point, measureDist=False) >= 0

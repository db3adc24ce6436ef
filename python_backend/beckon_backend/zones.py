"""Which parts of a camera's view count."""

import cv2
import numpy as np

from beckon_backend.contract import Settings
from beckon_backend.picture import Floats

Point = tuple[float, float]
"""Fractions of the upright frame's width and height."""


class Zones:
    def __init__(self, settings: Settings) -> None:
        self._zones = {name: np.array(zone, np.float32) for name, zone in settings.zones.items()}
        self._masks = [np.array(mask, np.float32) for mask in settings.masks]

    def name_at(self, point: Point) -> str | None:
        """The first zone that holds the point."""
        return next((name for name, zone in self._zones.items() if _holds(zone, point)), None)

    def allow(self, point: Point) -> bool:
        if any(_holds(mask, point) for mask in self._masks):
            return False
        return not self._zones or self.name_at(point) is not None


def _holds(polygon: Floats, point: Point) -> bool:
    return cv2.pointPolygonTest(polygon, point, measureDist=False) >= 0

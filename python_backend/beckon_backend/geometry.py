"""Boxes, in pixels."""

import math
from typing import NamedTuple


class Box(NamedTuple):
    """An upright rectangle.

    >>> Box.around(10, 10, 4, 8)
    Box(x0=8.0, y0=6.0, x1=12.0, y1=14.0)
    """

    x0: float
    y0: float
    x1: float
    y1: float

    @classmethod
    def around(cls, x: float, y: float, width: float, height: float) -> "Box":
        return cls(x - width / 2, y - height / 2, x + width / 2, y + height / 2)

    @property
    def width(self) -> float:
        return self.x1 - self.x0

    @property
    def height(self) -> float:
        return self.y1 - self.y0

    @property
    def size(self) -> float:
        """The long side, which is what "hand size" means throughout."""
        return max(self.x1 - self.x0, self.y1 - self.y0)

    @property
    def area(self) -> float:
        return (self.x1 - self.x0) * (self.y1 - self.y0)

    @property
    def centre(self) -> tuple[float, float]:
        return (self.x0 + self.x1) / 2, (self.y0 + self.y1) / 2

    def square(self, scale: float) -> "Box":
        """The square with the same centre, `scale` times the long side across."""
        side = self.size * scale
        return Box.around(*self.centre, side, side)

    def scaled(self, scale: float) -> "Box":
        return Box(self.x0 * scale, self.y0 * scale, self.x1 * scale, self.y1 * scale)

    def moved(self, dx: float, dy: float) -> "Box":
        return Box(self.x0 + dx, self.y0 + dy, self.x1 + dx, self.y1 + dy)

    def towards(self, other: "Box", share: float) -> "Box":
        return Box(*[own + share * (its - own) for own, its in zip(self, other, strict=True)])

    def within(self, region: "Box") -> "Box":
        """From fractions of a region to the units that the region is in."""
        x, y, width, height = region.x0, region.y0, region.width, region.height
        return Box(
            x + self.x0 * width, y + self.y0 * height, x + self.x1 * width, y + self.y1 * height
        )

    def mirrored(self, width: float) -> "Box":
        """Where it lands when a picture of this width is flipped left to right."""
        return Box(width - self.x1, self.y0, width - self.x0, self.y1)

    def clipped(self, width: float, height: float) -> "Box":
        return Box(*map(min, [max(edge, 0) for edge in self], (width, height, width, height)))

    def union(self, other: "Box") -> "Box":
        (x0, y0, x1, y1), (u0, v0, u1, v1) = self, other
        return Box(min(x0, u0), min(y0, v0), max(x1, u1), max(y1, v1))

    def shared_area(self, other: "Box") -> float:
        (x0, y0, x1, y1), (u0, v0, u1, v1) = self, other
        if x1 <= u0 or u1 <= x0 or y1 <= v0 or v1 <= y0:
            return 0.0
        return (min(x1, u1) - max(x0, u0)) * (min(y1, v1) - max(y0, v0))

    def iou(self, other: "Box") -> float:
        shared = self.shared_area(other)
        return shared and shared / (self.area + other.area - shared)

    def overlaps(self, other: "Box", share: float = 0.5) -> bool:
        """By more than this share of the smaller."""
        shared = self.shared_area(other)
        return bool(shared) and shared > share * min(self.area, other.area)

    def is_about_as_large(self, other: "Box", within: float = 2) -> bool:
        return 1 / within < self.size / other.size < within

    def share_inside(self, other: "Box") -> float:
        """The fraction of this box that lies in `other`."""
        return self.shared_area(other) / self.area

    def distance(self, other: "Box") -> float:
        """From centre to centre."""
        return math.dist(self.centre, other.centre)

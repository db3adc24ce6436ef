"""Where the picture has changed since it was last searched."""

import math

import cv2
import numpy as np

from beckon_backend.geometry import Box
from beckon_backend.picture import Picture, Pixels

_LEVEL = 2
"""Quarter size: most sensor noise averages out, and a 16 px hand still has 16 samples."""
_CELL = 8
CELL_PX = _CELL * 2**_LEVEL
_BLACK = 16


def change_threshold(luma: Pixels) -> float:
    """The least difference that counts. It falls in dim light, as all contrast does."""
    return min(max(0.15 * (cv2.mean(luma)[0] - _BLACK), 4.0), 14.0)


class Changes:
    """A grid of cells, each true where the picture changed."""

    def __init__(self, cells: Pixels) -> None:
        self._cells = cells

    def boxes(self) -> list[Box]:
        """A box in frame pixels round each group of changed cells."""
        outlines, _ = cv2.findContours(self._cells, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        rectangles = map(cv2.boundingRect, outlines)
        return [Box(x, y, x + w, y + h).scaled(CELL_PX) for x, y, w, h in rectangles]

    def touch(self, box: Box) -> bool:
        x0, y0, x1, y1 = (max(edge / CELL_PX, 0) for edge in box)
        return bool(self._cells[int(y0) : math.ceil(y1), int(x0) : math.ceil(x1)].any())


class ChangeMap:
    """Compares each cell with how it looked when it last changed, so slow drift adds up too."""

    def __init__(self) -> None:
        self._reference: Pixels | None = None

    def reset(self) -> None:
        self._reference = None

    def update(self, picture: Picture) -> Changes | None:
        """The first picture has changed everywhere. `None` means nowhere."""
        luma = picture.luma(_LEVEL)
        height, width = luma.shape
        rows, columns = -(-height // _CELL), -(-width // _CELL)
        if self._reference is None:
            self._reference = luma.copy()
            return Changes(np.ones((rows, columns), np.uint8))
        difference = cv2.absdiff(luma, self._reference)
        _, moved = cv2.threshold(difference, change_threshold(luma), 1, cv2.THRESH_BINARY)
        if not cv2.countNonZero(moved):
            return None
        # Dilating from the corner leaves each cell's maximum in its first sample.
        pooled = cv2.dilate(moved, np.ones((_CELL, _CELL), np.uint8), anchor=(0, 0))
        cells = np.ascontiguousarray(pooled[::_CELL, ::_CELL])
        mask = cells.repeat(_CELL, axis=1).repeat(_CELL, axis=0)[:height, :width]
        cv2.copyTo(luma, mask, self._reference)
        return Changes(cells)

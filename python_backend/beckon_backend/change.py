"""Where the picture has changed since it was last searched."""

import math
from collections import deque

import cv2
import numpy as np

from beckon_backend.geometry import Box
from beckon_backend.picture import GREY, Picture, Pixels

_LEVEL = 2
"""Quarter size: most sensor noise averages out, and a 16 px hand still has 16 samples."""
_CELL = 8
CELL_PX = _CELL << _LEVEL
_NEW_SCENE_SHARE = 0.4
_THUMBNAIL_SAMPLES = 14
_THUMBNAIL_MARGIN = 1.2
_BLACK = 16
RECALL_S = 1.0
_UNCHANGED, _SHIFTED = 0.25, 0.4
_LEAST_SAMPLES = 2
_SWAY, _ALIKE = 4, 0.85


def change_threshold(luma: Pixels) -> float:
    """The least difference that counts. It falls in dim light, as all contrast does."""
    return min(max(0.17 * (cv2.mean(luma)[0] - _BLACK), 4.0), 18.0)


class Thumbnail:
    """A few samples in and round one box, to tell later whether it has changed."""

    def __init__(self, picture: Picture, box: Box) -> None:
        box = box.square(_THUMBNAIL_MARGIN)
        self._level = max(int(box.size / _THUMBNAIL_SAMPLES).bit_length() - 1, 1)
        self._place = slices(box, 0.5**self._level)
        self._samples = picture.luma(self._level)[self._place].copy()

    def differs(self, picture: Picture) -> bool:
        """Anywhere at all."""
        now, before = picture.luma(self._level)[self._place], self._samples
        return bool(before.size) and cv2.norm(now, before, cv2.NORM_INF) > change_threshold(before)

    def has_shifted(self, picture: Picture) -> bool:
        """By more than a hand sways as it is held up."""
        now, before = picture.luma(self._level)[self._place], self._samples
        return _mean_change(now, before) > _SHIFTED

    def resembles(self, picture: Picture) -> bool:
        """Whether the same thing is still there, though it may have swayed."""
        around = tuple(slice(max(own.start - _SWAY, 0), own.stop + _SWAY) for own in self._place)
        return likeness(picture.luma(self._level)[around], self._samples) > _ALIKE


def likeness(area: Pixels, patch: Pixels) -> float:
    """The best correlation of a patch with any part of an area, in whatever light."""
    if not patch.size or patch.min() == patch.max():  # OpenCV matches a blank with anything
        return 0.0
    return float(cv2.matchTemplate(area, patch, cv2.TM_CCOEFF_NORMED).max())


def _mean_change(now: Pixels, before: Pixels) -> float:
    """As a share of the least change that counts in any one sample."""
    return before.size and cv2.norm(now, before, cv2.NORM_L1) / before.size / change_threshold(
        before
    )


class Recall:
    """The picture of about `RECALL_S` ago, which tells a hand from what it has just uncovered."""

    def __init__(self) -> None:
        self._lumas: deque[Pixels] = deque(maxlen=2)
        self._taken_s = -math.inf

    def update(self, picture: Picture, time_s: float) -> None:
        if time_s - self._taken_s > RECALL_S / 2:
            self._lumas.append(picture.luma(1))
            self._taken_s = time_s

    def is_unchanged(self, picture: Picture, box: Box) -> bool:
        place = slices(box.square(0.7), 0.5)
        return _mean_change(picture.luma(1)[place], self._lumas[0][place]) < _UNCHANGED


def slices(box: Box, scale: float = 1) -> tuple[slice, slice]:
    x0, y0, x1, y1 = box
    return (
        slice(int(y0 * scale) if y0 > 0 else 0, math.ceil(y1 * scale) if y1 > 0 else 0),
        slice(int(x0 * scale) if x0 > 0 else 0, math.ceil(x1 * scale) if x1 > 0 else 0),
    )


class Changes:
    """Which samples have changed, and which cells of the frame hold any.

    Attributes:
        is_new_scene: So much has changed that it is the view or the light, not something in it.
    """

    def __init__(self, samples: Pixels, cells: Pixels) -> None:
        self._samples, self.cells = samples, cells
        self.is_new_scene = cv2.countNonZero(self.cells) > _NEW_SCENE_SHARE * self.cells.size

    def boxes(self) -> list[Box]:
        """A box in frame pixels round each group of changed cells."""
        outlines, _ = cv2.findContours(self.cells, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        rectangles = map(cv2.boundingRect, outlines)
        return [Box(x, y, x + w, y + h).scaled(CELL_PX) for x, y, w, h in rectangles]

    def mask(self) -> Pixels:
        """Every sample of every changed cell."""
        height, width = self._samples.shape
        return self.cells.repeat(_CELL, axis=1).repeat(_CELL, axis=0)[:height, :width]

    def touch(self, box: Box) -> bool:
        return b"\1" in self._samples[slices(box, 0.5**_LEVEL)].tobytes()  # quicker than `any`


class ChangeMap:
    """Compares each cell with how it looked when it last changed, so slow motion adds up too.

    Only fine detail is compared, which leaves out soft shadows and changes of exposure.
    """

    def __init__(self) -> None:
        self._reference: Pixels | None = None

    def reset(self) -> None:
        self._reference = None

    def update(self, picture: Picture) -> Changes | None:
        """The first picture has changed everywhere. `None` means nowhere."""
        luma = picture.luma(_LEVEL)
        detail = cv2.addWeighted(luma, 1, cv2.blur(luma, (_CELL + 1, _CELL + 1)), -1, GREY)
        if self._reference is None:
            self._reference, everywhere = detail, np.ones_like(luma)
            return Changes(everywhere, np.ones_like(everywhere[::_CELL, ::_CELL]))
        difference = cv2.absdiff(detail, self._reference)
        _, moved = cv2.threshold(difference, change_threshold(luma), 1, cv2.THRESH_BINARY)
        cells = (_count_by_cell(moved) >= _LEAST_SAMPLES).view(np.uint8)
        if not cv2.countNonZero(cells):
            return None
        changes = Changes(moved, cells)
        cv2.copyTo(detail, changes.mask(), self._reference)
        return changes


def _count_by_cell(samples: Pixels) -> Pixels:
    height, width = samples.shape
    padded = cv2.copyMakeBorder(samples, 0, -height % _CELL, 0, -width % _CELL, cv2.BORDER_CONSTANT)
    sums = cv2.integral(padded)[::_CELL, ::_CELL]
    counts: Pixels = sums[1:, 1:] - sums[1:, :-1] - sums[:-1, 1:] + sums[:-1, :-1]
    return counts

"""What a camera has long seen standing still: a poster, a glove, a pattern in the curtains."""

import numpy as np

from beckon_backend.change import CELL_PX, Changes, likeness, slices
from beckon_backend.geometry import Box
from beckon_backend.picture import Floats, Picture, Pixels

_STILL_FOR_S = 8.0
"""Nobody keeps a raised hand within a pixel for this long."""
_LEARNS_EVERY_S = 1.0
_LEAST_LIKENESS = 0.9
_LEVEL = 1


class Scenery:
    """Without it, a thing that looks like a hand would arrive anew behind each passer-by."""

    def __init__(self) -> None:
        self._memory: Pixels | None = None
        self._still_s: Floats = np.empty((0, 0))
        self._learned_s = 0.0

    def update(self, picture: Picture, time_s: float, changes: Changes | None) -> None:
        luma = picture.luma(_LEVEL)
        if changes:
            if self._memory is None or self._memory.shape != luma.shape:
                self._memory, self._still_s = np.zeros_like(luma), np.zeros(changes.cells.shape)
            self._still_s[changes.cells > 0] = 0
        if self._memory is None or abs(time_s - self._learned_s) < _LEARNS_EVERY_S:
            return
        self._learned_s = time_s
        self._still_s += _LEARNS_EVERY_S
        settled = self._still_s > _STILL_FOR_S
        if settled.any():
            self._still_s[settled] = -np.inf  # until it next changes
            side = CELL_PX >> _LEVEL
            mask = settled.repeat(side, axis=1).repeat(side, axis=0)[: len(luma), : luma.shape[1]]
            place = np.s_[: len(mask), : mask.shape[1]]
            np.copyto(self._memory[place], luma[place], where=mask)

    def holds(self, picture: Picture, box: Box) -> bool:
        """Whether the box looks as it did when it last stood still, in whatever light."""
        if self._memory is None:
            return False
        place = slices(box, 0.5**_LEVEL)
        return likeness(self._memory[place], picture.luma(_LEVEL)[place]) > _LEAST_LIKENESS

"""One hand over time: where it is, its gate and its activation."""

import cv2

from beckon_backend.activation import Activation, Firing
from beckon_backend.change import change_threshold
from beckon_backend.gate import Gate
from beckon_backend.looking import Sighting
from beckon_backend.pack import Manifest
from beckon_backend.picture import Picture, Pixels

_SETTLES_AFTER_S = 0.6
"""For this long after it last moved, a hand that has not fired gets a fresh look every time."""
_IDLE_LIFE_S = 0.3
_THUMBNAIL_SAMPLES = 12


class Track:
    def __init__(self, number: int, manifest: Manifest, sighting: Sighting, time_s: float) -> None:
        self.number = number
        self.sighting = sighting
        self.box = self._anchor = sighting.box
        self.backing = sighting.backing
        self.gate = Gate(manifest.gate)
        self.activation = Activation(manifest.activation)
        self._steady_hands = manifest.search.steady_hands
        self._faint = manifest.gate.closes_below
        self._active_s = self._changed_s = time_s
        self._thumbnail: tuple[int, slice, slice, Pixels] | None = None

    @property
    def is_lost(self) -> bool:
        return self.sighting.activity < self._faint

    def has_changed(self, picture: Picture) -> bool:
        """Whether its pixels differ from those of its last look. If not, that look still holds."""
        if self._thumbnail is None:
            return True
        level, rows, columns, before = self._thumbnail
        now = picture.luma(level)[rows, columns]
        return bool(before.size) and cv2.norm(now, before, cv2.NORM_INF) > change_threshold(before)

    def wants_look(self, picture: Picture, time_s: float, is_glance: bool) -> bool:
        if self.activation.has_fired and not self.is_lost and not is_glance:
            return False
        if self.has_changed(picture):
            self._changed_s = time_s
            return True
        return not self.activation.has_fired and time_s - self._changed_s < _SETTLES_AFTER_S

    def see(self, picture: Picture, sighting: Sighting) -> None:
        self.sighting = sighting
        self.backing = max(self.backing, sighting.backing)
        if sighting.is_hand:
            self.box = sighting.box
        level = max(int(self.box.size / _THUMBNAIL_SAMPLES).bit_length() - 1, 1)
        x0, y0, x1, y1 = (max(round(edge), 0) for edge in self.box.square(1.2).scaled(0.5**level))
        rows, columns = slice(y0, y1), slice(x0, x1)
        self._thumbnail = (level, rows, columns, picture.luma(level)[rows, columns].copy())

    def update(self, time_s: float, step_s: float) -> Firing | None:
        """Feed the latest sighting to the gate, and through it to activation."""
        if not self.is_lost:
            self._active_s = time_s
        if not self.gate.update(time_s, self.sighting.activity):
            return self.activation.end()
        if self.gate.is_missing:
            return None
        strayed = self.box.distance(self._anchor) > self._steady_hands * self.box.size
        if self.activation.leader is None or (strayed and not self.activation.has_fired):
            self.activation.reset()
            self._anchor = self.box
        return self.activation.update(time_s, step_s, self.sighting.scores)

    def is_over(self, time_s: float) -> bool:
        """Whether to let it go. The detector finds it again as soon as its pixels change."""
        if self.activation.has_fired:
            return False
        is_stale = time_s - self._changed_s > 2 * _SETTLES_AFTER_S
        return is_stale or (not self.gate.is_open and time_s - self._active_s > _IDLE_LIFE_S)

    def resume(self, time_s: float) -> None:
        """Carry a gesture that has fired across a gap, so that it does not fire again."""
        self._active_s = self._changed_s = time_s
        self._thumbnail = None
        self.gate.reset()
        self.gate.update(time_s, 1.0)

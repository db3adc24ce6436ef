"""Lets a taught moving gesture win over the built-in gestures that it overlaps."""

import math

from beckon_backend.activation import Firing
from beckon_backend.manifest import StreamingManifest, Taught
from beckon_backend.picture import Floats

_OVERRULES_ABOVE = 0.6
_AFTERMATH_S = 1.2
"""For this long after a taught gesture, what it overlaps is taken to be its own tail."""


class Precedence:
    """One hand's. With nothing taught, every firing passes straight through."""

    def __init__(self, manifest: StreamingManifest) -> None:
        taught, index = manifest.taught or Taught(), manifest.labels.index
        self._waits_s = {index(label): wait_s for label, wait_s in taught.waits_s.items()}
        self._ends_in = {
            index(move.label): set(map(index, move.ends_in))
            for move in taught.moves
            if move.label not in manifest.motion.classes
        }
        self.waiting: Firing | None = None
        self._due_s = self._taught_s = -math.inf
        self._left_in: set[int] = set()

    def overrules(self, scores: Floats, leader: int | None) -> bool:
        """Whether a taught gesture is so plain that it ends the one under way."""
        best = int(scores.argmax())
        return best != leader and best in self._ends_in and scores[best] > _OVERRULES_ABOVE

    def hush(self, time_s: float) -> None:
        """An overruled gesture has had its event, even if it takes the lead again."""
        self._taught_s = time_s

    def outranks(self, label: int, other: int) -> bool:
        return label in self._ends_in and other in self._waits_s

    def settle(self, time_s: float, firing: Firing | None) -> Firing | None:
        """What to report now. An overlapped gesture waits, in case it becomes the taught one."""
        if firing and firing.label in self._ends_in:
            self.waiting, self._taught_s = None, time_s
            self._left_in = self._ends_in[firing.label]
        elif firing and firing.label in self._waits_s:
            if time_s - self._taught_s > _AFTERMATH_S and not self.waiting:
                self.waiting, self._due_s = firing, time_s + self._waits_s[firing.label]
            firing = None
        return firing or (self.release() if time_s >= self._due_s else None)

    def release(self) -> Firing | None:
        waiting, self.waiting = self.waiting, None
        return waiting

    def explains(self, pose: int, time_s: float) -> bool:
        """Whether the hand has that pose only because a taught gesture has left it so."""
        if pose not in self._left_in and time_s - self._taught_s > _AFTERMATH_S:
            self._left_in = set()
        return pose in self._left_in

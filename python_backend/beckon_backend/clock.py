"""A camera's schedule, which depends on nothing but its timestamps."""

import math
from typing import NamedTuple

LONGEST_STEP_S = 1.1
"""Frames further apart than this have a gap between them."""
LONGEST_BRIDGED_GAP_S = 10.0
"""A pose that is held on both sides of a gap no longer than this is taken to be one gesture."""
_ROUNDING_SLOTS = 0.1
"""Containers round timestamps. A frame this near to the start of a slot belongs in it."""


class Tick(NamedTuple):
    """A frame that is to be examined.

    Attributes:
        step_s: The time that it stands for.
        is_glance: Whether the detector runs on it.
        gap_s: How far time jumped to reach it, if it did.
    """

    step_s: float
    is_glance: bool
    gap_s: float | None


def slot_at(time_s: float, rate_hz: float) -> int:
    return math.floor(time_s * rate_hz + _ROUNDING_SLOTS)


class Clock:
    """Picks the first frame of each slot of `1 / look_hz` seconds.

    Attributes:
        is_sparing: While it is set, glances are one look further apart.
    """

    def __init__(self, look_hz: float, looks_per_glance: int = 1) -> None:
        self.look_hz, self._looks_per_glance = look_hz, looks_per_glance
        self._last_s: float | None = None
        self._doubted = self._broken = self.is_sparing = False

    def mark_gap(self) -> None:
        self._broken = True

    def passes_over(self, time_s: float) -> bool:
        """Whether a frame is sure not to be picked, and so need be neither sent nor decoded."""
        last_s, rate_hz = self._last_s, self.look_hz
        if last_s is None or self._broken or self._doubted:
            return False
        return last_s <= time_s and slot_at(time_s, rate_hz) == slot_at(last_s, rate_hz)

    def tick(self, time_s: float, slowdown: int = 1) -> Tick | None:
        """`slowdown` stretches the slots, under overload."""
        last_s, look_s = self._last_s, 1 / self.look_hz
        if time_s < 0:  # lead-in, which a trimmed file needs decoded but does not show
            return None
        if last_s is None or self._broken or not -look_s < time_s - last_s <= LONGEST_STEP_S:
            # Some recorders stamp one frame hours off, so a jump is believed only the second time.
            if last_s is not None and not self._broken and not self._doubted:
                self._doubted = True
                return None
            self._last_s, self._doubted, self._broken = time_s, False, False
            return Tick(look_s, True, None if last_s is None else abs(time_s - last_s))
        self._doubted = False
        slot, last_slot = (slot_at(own_s, self.look_hz) // slowdown for own_s in (time_s, last_s))
        if slot <= last_slot:
            return None
        self._last_s = time_s
        per_glance = self._looks_per_glance + self.is_sparing
        # One frame is never enough for an event, however few frames there are.
        step_s = min(time_s - last_s, 2 * look_s)
        return Tick(step_s, slot // per_glance > last_slot // per_glance, None)

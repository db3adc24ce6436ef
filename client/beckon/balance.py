"""Shares a gateway's cameras evenly among the servers behind a proxy."""

import time
from collections import Counter

from beckon.sequence import Sequence

_RESTS_FOR_S = 600.0


class Balance:
    """A move costs a camera its memory of the scenery, so none is made that would not help."""

    def __init__(self) -> None:
        self._moving: tuple[Sequence, str, str] | None = None
        self._in_vain_s: dict[str, float] = {}

    def move_one(self, cameras: list[Sequence], emptiest: str) -> bool:
        """Have an idle camera leave a fuller server. Returns whether there is any such server."""
        now_s = time.monotonic()
        if self._moving:
            (camera, origin, target), self._moving = self._moving, None
            # If the proxy sent it straight back, other gateways' cameras make up the difference.
            if camera.server == origin and not camera.wants_move:
                self._in_vain_s[target] = now_s
        self._in_vain_s = {
            own: at_s for own, at_s in self._in_vain_s.items() if now_s - at_s < _RESTS_FOR_S
        }
        if emptiest in self._in_vain_s:
            return False
        loads = Counter(camera.server for camera in cameras)
        crowded = [camera for camera in cameras if loads[camera.server] > loads[emptiest] + 1]
        if any(camera.wants_move for camera in cameras):
            return bool(crowded)
        if idle := [camera for camera in crowded if camera.is_idle]:
            chosen = max(idle, key=lambda camera: loads[camera.server])
            chosen.wants_move, self._moving = True, (chosen, chosen.server, emptiest)
        return bool(crowded)

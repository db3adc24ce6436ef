"""Shares a gateway's cameras evenly among the servers behind a proxy."""

from collections import Counter

from beckon.sequence import Sequence


def move_one(cameras: list[Sequence], emptiest: str) -> bool:
    """Have an idle camera leave the fullest server, if that would even things out.

    A move costs a camera its memory of the scenery, so none is made that would not help.
    """
    loads = Counter(camera.server for camera in cameras)
    idle = [camera for camera in cameras if camera.server and camera.is_idle]
    chosen = max(idle, key=lambda camera: loads[camera.server], default=None)
    if chosen is None or loads[chosen.server] <= loads[emptiest] + 1:
        return False
    chosen.wants_move = True
    return True

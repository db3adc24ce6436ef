"""Shares a gateway's cameras evenly among the servers behind a proxy."""

from collections import Counter

from beckon.sequence import Sequence


def move_one(cameras: list[Sequence], emptiest: str) -> bool:
    """Have an idle camera leave a fuller server. Returns whether there is any such server.

    A move costs a camera its memory of the scenery, so none is made that would not help.
    """
    loads = Counter(camera.server for camera in cameras if camera.server)
    crowded = [camera for camera in cameras if loads[camera.server] > loads[emptiest] + 1]
    if idle := [camera for camera in crowded if camera.is_idle]:
        max(idle, key=lambda camera: loads[camera.server]).wants_move = True
    return bool(crowded)

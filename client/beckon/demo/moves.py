"""The paths of the figure's moving gestures, in hand lengths from where it holds a pose."""

import math
from collections.abc import Callable

_READY_S, _STROKE_S = 0.5, 0.4
Route = Callable[[float], tuple[float, float]]
"""From seconds into a step to an offset: x to the right of the image, y down."""


def eased(share: float) -> float:
    return (1 - math.cos(math.pi * min(max(share, 0), 1))) / 2


def _stroke(start: tuple[float, float], end: tuple[float, float], ready_s: float) -> Route:
    def path(time_s: float) -> tuple[float, float]:
        share = eased((time_s - ready_s) / _STROKE_S)
        return start[0] + share * (end[0] - start[0]), start[1] + share * (end[1] - start[1])

    return path


def _wave(time_s: float) -> tuple[float, float]:
    return 0.55 * math.sin(2 * math.pi * 1.7 * max(time_s - _READY_S, 0)), 0.0


def _circle(time_s: float) -> tuple[float, float]:
    angle = 2 * math.pi * 0.8 * max(time_s - _READY_S, 0)
    return -0.3 - 0.9 * math.sin(angle), -0.3 + 0.9 * math.cos(angle)


MOVES: dict[str, Route] = {
    "swipe_left": _stroke((-0.9, 0.4), (2.2, 0.4), _READY_S),
    "swipe_right": _stroke((1.6, 0.5), (-1.0, 0.5), _READY_S),
    "swipe_up": _stroke((0, 0.6), (0, -1.4), 1.7 * _READY_S),
    "swipe_down": _stroke((0, -1.4), (0, 0.6), 1.7 * _READY_S),
    "wave": _wave,
    "circle": _circle,
}

"""Finds, in a take, the moments that may be the gesture: a path, a change of pose, or a hold."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np

from beckon_backend.picture import Floats
from beckon_backend.pursuit import RAISED
from beckon_backend.recent import STEPS
from beckon_backend.taught import squared_distances
from beckon_build.teaching.takes import Take

Kind = Literal["held", "path", "change"]
LONGEST_STEPS = STEPS - 3
_MOVING = 0.07
"""Hand sizes a step."""
_PAUSE_STEPS, _SETTLING_STEPS, _LEAST_HELD_STEPS = 4, 2, 4
_LEAST_EXTENT, _LEAST_PATH = 0.7, 1.2
_STRAIGHT = 0.7
_TELLING_AXES, _GROWTH_WEIGHT = 32, 12.0
_RESHAPED = 7.0
"""A distance between shapes that no held hand's flicker reaches."""
_SKETCH_POINTS = 12


@dataclass(frozen=True, eq=False)
class Moment:
    """Steps `start` to `end` of a take, both included.

    Attributes:
        promise: How likely it is, on its own, to be what the clip was made for.
        sketch: A unit vector. Those of one gesture point alike.
        is_at_edge: It runs into the hand's coming or going.
    """

    take: Take
    start: int
    end: int
    promise: float
    sketch: Floats
    is_at_edge: bool = False

    def overlaps(self, other: "Moment") -> bool:
        """In time: so that an elbow which moves with its hand is no second showing."""
        own, its = (m.take.marks[[m.start, m.end], 0] for m in (self, other))
        return bool(own[0] <= its[1] and its[0] <= own[1])


def moments_in(take: Take) -> dict[Kind, list[Moment]]:
    """A hand's coming up and going down again are no part of any."""
    marks = take.marks
    places = _smoothed(marks[:, 1:3]) / np.percentile(marks[:, 3], 75)
    speeds = np.linalg.norm(np.diff(places, axis=0, prepend=places[:1]), axis=1)
    strokes = [
        (max(start - 1, 0), end)
        for start, end in _runs(speeds > _MOVING, _PAUSE_STEPS - 1)
        if np.ptp(places[max(start - 1, 0) : end + 1], axis=0).max() > _LEAST_EXTENT
    ]
    first, last = 0, len(marks) - 1
    if strokes and _is_entrance(take, places, *strokes[0], 1, len(strokes) > 1):
        first = strokes.pop(0)[1] + _SETTLING_STEPS
    if strokes and _is_entrance(take, places, *strokes[-1][::-1], -1, first > 0):
        last = strokes.pop()[0] - _SETTLING_STEPS
    is_shown = take.is_raised & (np.arange(len(marks)).clip(first, last) == np.arange(len(marks)))
    is_shown &= first <= last
    return {
        "path": [path for stroke in strokes for path in _path(take, places, *stroke)],
        "change": [own for run in _runs(is_shown, 2) for own in _changes(take, *run)],
        "held": [own for run in _runs(is_shown, 2) for own in _hold(take, *run)],
    }


def _smoothed(rows: Floats) -> Floats:
    return cv2.blur(rows.astype(np.float32), (1, 3), borderType=cv2.BORDER_REPLICATE)


def _runs(is_on: Floats, bridged: int) -> list[tuple[int, int]]:
    """The first and last index of each run, across gaps of up to `bridged`.

    >>> _runs(np.array([1, 0, 1, 0, 0, 1]), 1)
    [(0, 2), (5, 5)]
    """
    on = np.flatnonzero(is_on)
    runs = np.split(on, np.flatnonzero(np.diff(on) > bridged + 1) + 1)
    return [(int(run[0]), int(run[-1])) for run in runs if len(run)]


def lengths_along(places: Floats) -> Floats:
    lengths: Floats = np.linalg.norm(np.diff(places, axis=0, prepend=places[:1]), axis=1).cumsum()
    return lengths


def _is_entrance(
    take: Take, places: Floats, start: int, end: int, way: int, has_more: bool
) -> bool:
    """Whether a stroke only brings the hand up, or into view. With `way` -1, time runs back."""
    net, before = places[end] - places[start], take.marks[start::-way]
    length = lengths_along(places[min(start, end) : max(start, end) + 1])[-1]
    distance, (x, y, size) = float(np.linalg.norm(net)), take.marks[start, 1:4]
    was_waiting = len(before) > _PAUSE_STEPS and (before[: _PAUSE_STEPS + 1, 6] < RAISED).all()
    is_rising = -net[1] > 0.5 * distance and (has_more or not was_waiting)
    is_from_edge = min(x, take.frame[0] - x, take.frame[1] - y) < size and not was_waiting
    return distance > _STRAIGHT * length and bool(is_rising or is_from_edge)


def _path(take: Take, places: Floats, start: int, end: int) -> Iterator[Moment]:
    raised = start + np.flatnonzero(take.is_raised[start : end + 1])
    if len(raised) < 3:
        return
    start, end = max(int(raised[0]) - 1, start), int(raised[-1])
    end = min(end, start + LONGEST_STEPS)
    along = lengths_along(route := places[start : end + 1])
    if along[-1] > _LEAST_PATH:
        ways = np.diff(_resampled(route, along), axis=0)
        promise = along[-1] * (along[-1] / len(route)) ** 0.5 * _trust(take, start, end)
        yield Moment(take, start, end, promise, _unit(ways))


def _changes(take: Take, first: int, last: int) -> Iterator[Moment]:
    if last - first < _LEAST_HELD_STEPS:
        return
    within = np.s_[first : last + 1]
    shapes = take.shapes[within, :, :_TELLING_AXES].astype(np.float32).mean(axis=1)
    # A push towards the camera changes nothing but the hand's size.
    sizes = _GROWTH_WEIGHT * np.log(take.marks[within, 3:4])
    shapes = _smoothed(np.hstack([shapes, sizes]))
    padded = np.pad(shapes, ((2, 2), (0, 0)), "edge")
    pace = np.linalg.norm(padded[4:] - padded[:-4], axis=1)
    runs = _runs(pace > max(0.45 * pace.max(), _RESHAPED / 2), 0)
    for index, (start, _) in enumerate(runs):
        # A click is two changes in quick succession, and a double click four.
        for count, (begins, stop) in enumerate(runs[index:]):
            if count and begins - runs[index + count - 1][1] > _PAUSE_STEPS + 1:
                break
            end = min(stop, start + LONGEST_STEPS)
            course = shapes[max(start - 1, 0) : end + 2]
            reach = float(np.sqrt(squared_distances(course, course).max()))
            if reach > _RESHAPED and end > start:
                sketch = _resampled(course, np.arange(len(course))) - course.mean(axis=0)
                promise = reach * (1 + 0.2 * count) * _trust(take, first + start, first + end)
                is_at_edge = start == 0 or end == last - first
                yield Moment(take, first + start, first + end, promise, _unit(sketch), is_at_edge)


def _hold(take: Take, first: int, last: int) -> Iterator[Moment]:
    """The longest stretch in which the hand keeps its usual shape."""
    shapes = take.shapes[first : last + 1].astype(np.float32).mean(axis=1)
    telling = shapes[:, :_TELLING_AXES]
    is_alike = squared_distances(telling, telling) < _RESHAPED**2
    start, end = max(_runs(is_alike[is_alike.sum(axis=1).argmax()], 2), key=np.ptp)
    if end - start >= _LEAST_HELD_STEPS:
        promise = min(end - start, 20) ** 0.5 * _trust(take, first + start, first + end)
        sketch = _unit(shapes[start : end + 1].mean(axis=0))
        yield Moment(take, first + start, first + end, promise, sketch)


def _trust(take: Take, start: int, end: int) -> float:
    return float(take.beliefs[start : end + 1].mean() ** 4)


def _resampled(rows: Floats, along: Floats) -> Floats:
    even = np.linspace(0, along[-1], _SKETCH_POINTS)
    return np.column_stack([np.interp(even, along, column) for column in rows.T])


def _unit(rows: Floats) -> Floats:
    unit: Floats = rows.ravel() / (np.linalg.norm(rows) + 1e-9)
    return unit

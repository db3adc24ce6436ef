"""One arm's motion over a while, and what the motion head should say at each instant of it.

Lengths are in hand lengths from the shoulder, with y downwards.
"""

import math
from dataclasses import dataclass, replace
from random import Random
from typing import NamedTuple

import numpy as np

from beckon_backend.geometry import Box
from beckon_backend.picture import Floats
from beckon_build.labels import (
    CIRCLE,
    MOVEMENTS,
    SWIPE_DOWN,
    SWIPE_LEFT,
    SWIPE_RIGHT,
    SWIPE_UP,
    WAVE,
)

RATE_HZ = 60
_WRIST_TO_CENTRE = 0.42
_MIRRORED = {SWIPE_LEFT: SWIPE_RIGHT, SWIPE_RIGHT: SWIPE_LEFT}
_GRACE_S = 0.25


class _Due(NamedTuple):
    """How far into a gesture the head may name it, and must, and how much of it it must have seen.

    In strokes for a swipe or a wave, and in turns for a circle.
    """

    may: float
    must: float
    seen: float
    lingers_s: float


_SIDEWAYS, _UPRIGHT = _Due(0.3, 0.55, 0.5, 0.3), _Due(0.6, 0.95, 0.9, 0.35)
_DUE = {
    SWIPE_LEFT: _SIDEWAYS,
    SWIPE_RIGHT: _SIDEWAYS,
    SWIPE_UP: _UPRIGHT,
    SWIPE_DOWN: _UPRIGHT,
    WAVE: _Due(2.0, 2.4, 2.3, 0.1),
    CIRCLE: _Due(0.5, 0.7, 0.6, 0.2),
}
SLOW_WAVE, SLOWISH_WAVE = _Due(1.3, 1.55, 1.45, 0.1), _Due(1.35, 2.4, 2.3, 0.1)
"""Long, even strokes are plain by the second, and whoever makes them would wait 5 s for a third."""


class Span(NamedTuple):
    """A gesture. One that `is_marginal` is too near its definition's edge to be right or wrong."""

    label: str
    times_s: Floats
    progress: Floats
    is_marginal: bool = False
    due: _Due | None = None


@dataclass(frozen=True)
class Performance:
    """Each array has a row for every `1 / RATE_HZ` seconds.

    Attributes:
        degrees: Where the fingers point, clockwise from up.
        curled: How much of its length the hand has lost by bending its fingers.
        shoulder: How far the body, or a shaking camera, has carried the whole arm.
    """

    wrist: Floats
    elbow: Floats
    degrees: Floats
    openness: Floats
    curled: Floats
    shoulder: Floats
    spans: list[Span]

    @property
    def duration_s(self) -> float:
        return (len(self.wrist) - 1) / RATE_HZ

    @property
    def centre(self) -> Floats:
        angle = np.radians(self.degrees)
        along = np.stack([np.sin(angle), -np.cos(angle)], axis=1)
        reach = _WRIST_TO_CENTRE - 0.7 * self.curled[:, None]
        centre: Floats = self.shoulder + self.wrist + reach * along
        return centre

    def seen_anew(self, rng: Random) -> "Performance":
        """By another camera: perhaps mirrored, a little tilted, and from another side."""
        tilt = rng.uniform(-25, 25) if rng.random() < 0.2 else rng.gauss(0, 5)
        side, (cos, sin) = rng.choice((-1, 1)), (f(math.radians(tilt)) for f in (np.cos, np.sin))
        stretch = np.diag([side * rng.uniform(0.78, 1.35), rng.uniform(0.8, 1.3)])
        matrix = stretch @ np.array([[cos, sin], [-sin, cos]])
        renamed = _MIRRORED if side < 0 else {}
        return replace(
            self,
            wrist=self.wrist @ matrix,
            elbow=self.elbow @ matrix,
            shoulder=self.shoulder @ matrix,
            degrees=side * self.degrees + tilt,
            spans=[span._replace(label=renamed.get(span.label, span.label)) for span in self.spans],
        )

    def targets(self, times_s: Floats, view: Box) -> tuple[Floats, Floats]:
        """For a track that lives through `times_s`: the classes allowed, and the gesture's age."""
        allowed = np.zeros((len(times_s), len(MOVEMENTS)), bool)
        allowed[:, 0], ages_s, centre = True, np.zeros(len(times_s)), self.centre
        for span in self.spans:
            start_s, end_s = span.times_s[[0, -1]]
            if end_s < times_s[0] or start_s > times_s[-1]:
                continue
            path = centre[round(start_s * RATE_HZ) : round((end_s + 0.05) * RATE_HZ)]
            is_outside = ((path < view[:2]) | (path > view[2:])).any(axis=0)
            due = span.due or _DUE[span.label]
            if (due is _SIDEWAYS and is_outside[0]) or (due is _UPRIGHT and is_outside[1]):
                continue  # a hand that enters or leaves the frame makes no swipe
            progress = np.interp(times_s, span.times_s, span.progress)
            seen, after_s = progress - progress[0], times_s - end_s
            may = (progress >= due.may) & (seen >= 0.7 * due.may)
            may &= after_s < due.lingers_s + _GRACE_S
            allowed[may, MOVEMENTS.index(span.label)] = True
            if not (span.is_marginal or is_outside.any()):
                must = (progress >= due.must) & (seen >= due.seen) & (after_s < due.lingers_s)
                allowed[must, 0], ages_s[must] = False, times_s[must] - start_s
        return allowed, ages_s


def finger_degrees(rng: Random, elbow: Floats, wrist: Floats) -> Floats:
    """A hand follows its forearm, but people hold it more or less upright as they gesture."""
    across, down = (wrist - elbow).T
    lean = np.degrees(np.arctan2(across, rng.choice((0, rng.uniform(0, 0.7))) - down))
    loose = rng.uniform(0.35, 1)
    degrees: Floats = lean * (loose + (1 - loose) * np.abs(lean) / 180)
    return degrees


def gesturing_openness(rng: Random) -> float:
    """Most gestures are made with an open hand, which may be side-on and not look it."""
    return rng.uniform(*rng.choices(((0.65, 1), (0.3, 0.65), (0, 0.3)), (55, 37, 8))[0])


def idle_openness(rng: Random) -> float:
    return rng.uniform(*rng.choices(((0.65, 1), (0.3, 0.65), (0, 0.3)), (25, 35, 40))[0])


def any_view(rng: Random, acted: Performance) -> Box:
    """The frame round a shoulder: far off on every side, or close, as at a webcam.

    A close one often has its edge just where a stroke ends, since that is what is hard to judge.
    """
    if rng.random() < 0.45:
        return Box(-40, -20, 40, 20)
    left, right = (rng.choice((rng.uniform(1.7, 4), rng.uniform(3, 9))) for _ in range(2))
    centre = acted.centre
    for span in acted.spans:
        if span.label in _MIRRORED and rng.random() < 0.6:
            x = centre[min(round((span.times_s[-1] + 0.1) * RATE_HZ), len(centre) - 1), 0]
            if span.label == SWIPE_LEFT:
                right = max(x + rng.uniform(-0.8, 0.9), 0.8)
            else:
                left = max(rng.uniform(-0.8, 0.9) - x, 0.8)
    return Box(-left, -rng.uniform(1.8, 5), right, rng.uniform(1.4, 4))

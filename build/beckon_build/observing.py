"""What a tracker would make of a performance: late starts, jitter, drop-outs and slips."""

import math
from collections.abc import Iterator
from random import Random
from typing import NamedTuple

import numpy as np

from beckon_backend.geometry import Box
from beckon_backend.picture import Floats
from beckon_backend.pursuit import RAISED
from beckon_backend.track import LOST_LIFE_S, LOWERED_LIFE_S, RISING_LIFE_S
from beckon_build.compose import log_uniform
from beckon_build.performance import RATE_HZ, Performance
from beckon_build.puppet import heading

STEP_HZ = 15
_FACE = (-0.9, -1.1)


class Observed(NamedTuple):
    """One track's marks, in a frame of this size. With no performance, it makes no gesture."""

    marks: Floats
    frame: tuple[float, float]
    performance: Performance | None = None
    view: Box = Box(0, 0, 1, 1)
    asked_from_s: float = -math.inf


def look_times(rng: Random, duration_s: float) -> Floats:
    """The first frame of each look's slot, at one of the frame rates that cameras have."""
    frames_s = np.arange(0, duration_s, 1 / rng.choice((10, 12, 15, 20, 25, 25, 30, 30, 30, 30)))
    times_s: Floats = frames_s[np.unique(np.floor(frames_s * STEP_HZ + 0.1), return_index=True)[1]]
    return times_s


def observe(rng: Random, performance: Performance, view: Box) -> Iterator[Observed]:
    noise = np.random.default_rng(rng.getrandbits(32))
    times_s = look_times(rng, performance.duration_s)
    at = np.round(times_s * RATE_HZ).astype(int)
    centre, angle = performance.centre[at], np.radians(performance.degrees[at])
    openness, shoulder = performance.openness[at], performance.shoulder[at]
    speed, ride = (
        np.linalg.norm(np.diff(path, axis=0, prepend=path[:1]), axis=1)
        for path in (centre - shoulder, shoulder)
    )

    def wander(spread: Floats | float, columns: int = 1) -> Floats:
        """Errors that partly last from one look to the next."""
        white = noise.standard_normal((len(at) + 3, columns))
        lasting = (white[3:] + 0.5 * white[2:-1] + 0.3 * white[1:-2] + 0.2 * white[:-3]) / 1.17
        errors: Floats = lasting * np.reshape(spread, (-1, 1))
        return errors if columns > 1 else errors[:, 0]

    poor = rng.random() ** 2
    place = centre + wander(0.015 + 0.07 * poor + (0.04 + 0.1 * poor) * speed, 2)
    size = log_uniform(rng, 0.8, 1.4) * (1 - performance.curled[at])
    size *= np.exp(wander(0.04 + 0.1 * poor) + 0.12 * speed)
    score = rng.uniform(0.62, 0.8) - 0.15 * poor - rng.uniform(0, 0.2) * speed + wander(0.08)
    if is_junk := rng.random() < 0.15:  # a foot, a face or a print can move in any way at all
        score = rng.uniform(0.3, 0.52) + wander(rng.uniform(0.06, 0.13))
    angle = angle + rng.gauss(0, 0.15) + wander(0.1 + 0.35 * poor)
    sureness = (rng.uniform(0.8, 1) - 0.4 * poor + wander(0.1)).clip(0.1, 1.1)
    doubt = rng.uniform(0, 0.25) + 0.4 * poor + 0.25 * speed.clip(0, 1)
    inset = rng.uniform(0.2, 0.5)  # the box of a hand that is partly outside is of the rest
    carried = ride / (ride + speed + 0.04) * rng.uniform(0.35, 1) + rng.uniform(0, 0.15)
    marks = np.column_stack([
        times_s,
        (place - view[:2]).clip(inset, (view.width - inset, view.height - inset)),
        size,
        score.clip(0.1, 0.95),
        sureness * np.sin(angle),
        -sureness * np.cos(angle),
        openness + doubt * (0.45 - openness) + wander(0.06 + 0.12 * poor),
        carried + wander(0.05 + 0.1 * poor) + 0.3 * rng.random() * (speed + ride < 0.08),
    ])  # fmt: skip
    is_inside = ((centre > view[:2]) & (centre < view[2:])).all(axis=1)
    miss = np.where(is_inside, poor * (0.05 + 0.25 * speed) + 0.02 * speed, 1)
    is_findable = (speed + ride > 0.08) | (noise.random(len(at)) < 0.1)
    is_findable &= is_inside & (marks[:, 6] < rng.uniform(RAISED, 1))
    for life in _lives(rng, marks, miss, is_findable, 0.6 - 0.3 * poor):
        if rng.random() < 0.1 + 0.4 * poor:
            _slip(rng, life, np.array(_FACE) * (rng.choice((-1, 1)), 1) - view[:2])
        if rng.random() < 0.6:
            _keep_while_still(life)
        trail = Observed(life, (view.width, view.height), None if is_junk else performance, view)
        yield trail
        last = rng.randrange(len(life))
        is_between = not any(
            -0.1 < life[last, 0] - span.times_s[0] < np.ptp(span.times_s) + 0.6
            for span in performance.spans
        )
        if last > 2 and is_between:
            yield _strayed(rng, trail, last)


def _lives(
    rng: Random, marks: Floats, miss: Floats, is_findable: Floats, find: float
) -> Iterator[Floats]:
    """A track begins when a raised hand is found, and ends when it has hung, or been lost."""
    first, seen_s, kept_until_s = None, 0.0, 0.0
    for index, time_s in enumerate(marks[:, 0].tolist()):
        if first is None:
            if is_findable[index] and rng.random() < find:
                first, seen_s, kept_until_s = index, time_s, time_s + RISING_LIFE_S
            continue
        if rng.random() < max(miss[index], 0 if marks[index - 1, 4] else 0.5):
            marks[index, 1:], marks[index, 4] = marks[index - 1, 1:], 0
        else:
            seen_s = time_s
            if marks[index, 6] < RAISED:
                kept_until_s = time_s + LOWERED_LIFE_S
        mishap = 0.004 if marks[index, 6] < RAISED else 0.03
        if time_s > min(seen_s + LOST_LIFE_S, kept_until_s) or rng.random() < mishap:
            yield marks[first : index + 1]
            first = None
    if first is not None:
        yield marks[first:]


def _strayed(rng: Random, trail: Observed, last: int) -> Observed:
    """The hand is hidden, and the follower stumbles over whatever is left, or rests on it."""
    marks = trail.marks[max(last - 30, 0) : last + 12].copy()
    first, level, way = (
        min(last, 30),
        rng.uniform(0.25, 0.58),
        heading(rng.choice((90, 270, 0, 180))),
    )
    if (step := math.dist(marks[first - 1, 1:3], marks[first - 2, 1:3])) > 0.15:
        way = (marks[first - 1, 1:3] - marks[first - 2, 1:3]) / step * rng.uniform(1, 2.5)
    for index in range(first, len(marks)):
        marks[index, 1:] = marks[index - 1, 1:]
        if rng.random() < (0.8 if index < first + 3 else 0.25):
            way = 0.6 * way + 0.6 * heading(rng.uniform(0, 360))
            marks[index, 1:3] += way * rng.uniform(0.1, 1.3) * marks[index, 3]
            marks[index, 3] *= math.exp(rng.gauss(0, 0.25))
            marks[index, 4] = max(rng.gauss(level, 0.1), 0.15)
            marks[index, 5:] = (
                *(heading(rng.gauss(0, 70)) * rng.random()),
                rng.random(),
                rng.random() / 2,
            )
        elif rng.random() < 0.3:
            marks[index, 4] = 0
    return trail._replace(marks=marks, performance=None, asked_from_s=marks[first, 0])


def _keep_while_still(marks: Floats) -> None:
    """A hand whose pixels have hardly changed is not looked at."""
    for index in range(6, len(marks)):
        if np.abs(marks[index - 6 : index, 1:3] - marks[index, 1:3]).max() < 0.13:
            marks[index, 1:] = marks[index - 1, 1:]


def _slip(rng: Random, marks: Floats, face: Floats) -> None:
    """Now and then the follower jumps to something near, such as the face, and back."""
    for _ in range(math.ceil(len(marks) / 60)):
        first = rng.randrange(len(marks))
        slipped = marks[first : first + round(log_uniform(rng, 1, 12))]
        if math.dist(slipped[0, 1:3], face) < 1.5 and rng.random() < 0.5:
            slipped[:, 1:3] = face
        else:
            slipped[:, 1:3] += np.array([rng.gauss(0, 1), rng.gauss(0, 1)]) * rng.uniform(0.3, 1.3)
        slipped[:, 4] = np.minimum(slipped[:, 4], rng.uniform(0.12, 0.6))
        slipped[:, 7] = rng.uniform(0.1, 0.5)

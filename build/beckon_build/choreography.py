"""Made-up performances: the gestures that the real arm tracks lack, and all that is no gesture.

This is where the gestures' definitions are put to the motion head, by example.
"""

import math
from random import Random

import numpy as np

from beckon_backend.picture import Floats
from beckon_build.compose import log_uniform
from beckon_build.labels import CIRCLE, SWIPE_DOWN, SWIPE_LEFT, SWIPE_RIGHT, SWIPE_UP, WAVE
from beckon_build.performance import (
    RATE_HZ,
    SLOW_WAVE,
    SLOWISH_WAVE,
    Performance,
    Span,
    finger_degrees,
    gesturing_openness,
    idle_openness,
)
from beckon_build.puppet import heading

_FOREARM = 1.3
_PEAK_SPEED = 1.875
"""Of a minimum-jerk stroke, as a multiple of its mean speed."""
_BRISK, _SLOW = 4.5, 3.0
"""Peak hand lengths a second: above the first a stroke is a swipe, and below the second, not."""
_LONGEST_ACT_S = 25


def improvise(rng: Random, duration_s: float) -> Performance:
    mime = _Mime(rng, duration_s + _LONGEST_ACT_S)
    acts = {
        mime.swipe: 17,
        mime.sweep: 8,
        mime.flick: 11,
        mime.swipe_upright: 8,
        mime.wave: 15,
        mime.circle: 9,
        mime.show: 12,
        mime.fidget: 16,
        mime.talk: 14,
        mime.flex: 6,
        mime.drift: 8,
        mime.scratch: 3,
        mime.stretch: 4,
        mime.dangle: 5,
        mime.walk: 5,
        mime.shake: 5,
    }
    while mime.now_s < duration_s:
        rng.choices(list(acts), list(acts.values()))[0]()
        if rng.random() < 0.65:
            mime.rest()
        else:
            mime.wait(1.2, 3)
    return mime.performance()


def _eased(share: Floats) -> Floats:
    """The minimum-jerk profile, which is how people move from one place to another."""
    eased: Floats = share**3 * (10 - 15 * share + 6 * share**2)
    return eased


class _Mime:
    """Adds up strokes, so that one which begins before the last has ended blends into it.

    The arm is on the right of the image: x grows away from the body.
    """

    def __init__(self, rng: Random, longest_s: float) -> None:
        self._rng, self.now_s = rng, rng.uniform(0, 0.5)
        self._times_s = np.arange(0, longest_s, 1 / RATE_HZ)
        is_seated = rng.random() < 0.25
        self._home = np.array((rng.uniform(-0.8, 0.6), 2.3) if is_seated else (0.35, 3.0))
        # Wrist x and y, the wrist's own turn, openness, shoulder x and y, and curl.
        self._channels = np.tile([*self._home, 0, 0.3, 0, 0, 0], (len(self._times_s), 1))
        self._spans: list[Span] = []

    def performance(self) -> Performance:
        rng, channels = self._rng, self._channels[: round(self.now_s * RATE_HZ)]
        wrist, turn, openness, shoulder, curl = np.split(channels, (2, 3, 4, 6), axis=1)
        elbow = (0.3, 1.65) + rng.uniform(0, 0.3) * (wrist - self._home)
        reach = np.linalg.norm(wrist - elbow, axis=1, keepdims=True)
        elbow += (wrist - elbow) * np.maximum(1 - _FOREARM / (reach + 1e-6), 0)
        degrees = finger_degrees(rng, elbow, wrist) + turn[:, 0]
        curled = (curl + rng.uniform(0.1, 0.45) * (1 - openness)).clip(0, 0.6)
        return Performance(
            wrist, elbow, degrees, openness[:, 0], curled[:, 0], shoulder, self._spans
        )

    def wait(self, least_s: float, most_s: float) -> None:
        self.now_s += self._rng.uniform(least_s, most_s)

    def rest(self) -> None:
        self._go(self._home, self._rng.uniform(0.4, 1.1), openness=self._rng.choice((0.3, None)))
        self.wait(0.1, 1.6)

    def swipe(self) -> None:
        rng = self._rng
        way, length = rng.choice((-1, -1, 1)), rng.uniform(1.3, rng.choice((2.6, 4.5)))
        start = (rng.uniform(0, 0.9) - way * length / 2, rng.uniform(-0.7, 1.4))
        if rng.random() < 0.5:
            self.rest()
        self._get_ready(start, gesturing_openness(rng))
        self.wait(*rng.choice(((-0.12, 0.1), (0.1, 0.9))))
        if rng.random() < 0.2:  # a wind-up
            self._stroke((-way * rng.uniform(0.2, 0.7), 0), rng.uniform(0.25, 0.5))
        stroke_s = max(_PEAK_SPEED * length / log_uniform(rng, 4, 22), 0.18)
        step = length * heading(way * 90 + rng.gauss(0, 10))
        self._mark(SWIPE_LEFT if way > 0 else SWIPE_RIGHT, stroke_s, length)
        turn = way * rng.choice((0, rng.uniform(0, 50)))
        self._stroke(step, stroke_s, turn)
        self._maybe_return(step, stroke_s, turn)

    def sweep(self) -> None:
        """A swipe in one flowing movement: up from rest, across, and down again."""
        rng = self._rng
        self._go(self._home, 0.8 if self._wrist[1] < 2.2 else 0.1)
        way, length = rng.choice((-1, -1, -1, 1)), rng.uniform(1.8, 4.5)
        start = (rng.uniform(-0.2, 0.6) - way * length / 2, rng.uniform(0.1, 1.4))
        rise_s = rng.uniform(0.35, 0.75)
        self._go(start, rise_s, gesturing_openness(rng))
        self.wait(-0.55 * rise_s, 0)
        stroke_s = max(_PEAK_SPEED * length / log_uniform(rng, 7, 26), 0.22)
        self._mark(SWIPE_LEFT if way > 0 else SWIPE_RIGHT, stroke_s, length)
        self._stroke(length * heading(way * 90 + rng.gauss(0, 8)), stroke_s)
        self.wait(-0.05, 0.4)
        self._go(self._home, rng.uniform(0.5, 1.1))

    def flick(self) -> None:
        """A short swipe that is much of it the wrist's, and that often throws the hand open."""
        rng = self._rng
        way, length = rng.choice((-1, 1)), rng.uniform(0.6, 1.5)
        before = rng.choice((rng.uniform(0, 0.3), gesturing_openness(rng)))
        self._get_ready((rng.uniform(-0.6, 1.2), rng.uniform(-0.3, 1.1)), before)
        self.wait(0.1, 1.2)
        stroke_s, turn = rng.uniform(0.18, 0.55), way * rng.uniform(25, 95)
        step = length * heading(way * (90 + rng.gauss(4, 14)))
        self._mark(SWIPE_LEFT if way > 0 else SWIPE_RIGHT, stroke_s, length + 0.65)
        self._stroke(step, stroke_s, turn, max(gesturing_openness(rng), 0.35))
        self._maybe_return(step, stroke_s, turn, before)

    def swipe_upright(self) -> None:
        rng = self._rng
        way, length = rng.choice((-1, 1)), rng.uniform(1.4, 2.8)
        low = rng.uniform(0.3, 1.4)
        start = (rng.uniform(-0.3, 1.6), low if way < 0 else low - length)
        self._get_ready(start, gesturing_openness(rng))
        self.wait(0.4, 1.5)
        stroke_s = max(_PEAK_SPEED * length / log_uniform(rng, 5.5, 20), 0.18)
        step = length * heading(90 + way * 90 + rng.gauss(0, 9))
        self._mark(SWIPE_DOWN if way > 0 else SWIPE_UP, stroke_s, length)
        self._stroke(step, stroke_s)
        self.wait(0.3, 0.5)
        self._maybe_return(step, stroke_s, 0)

    def wave(self) -> None:
        rng, is_slow = self._rng, self._rng.random() < 0.45
        degrees = rng.choices((90, 0, rng.uniform(0, 180)), (60, 25, 15))[0] + rng.gauss(0, 10)
        length = rng.uniform(0.9, 3.2) if is_slow else log_uniform(rng, 0.4, 2.0)
        stroke_s = (
            rng.uniform(0.1, 1.8) + 0.33 * length
            if is_slow
            else rng.uniform(0.14, 0.35) + 0.1 * length
        )
        strokes = rng.randint(3, 4 if is_slow else 12)
        ends_s = np.cumsum([0, *(stroke_s * rng.uniform(0.85, 1.15) for _ in range(strokes))])
        ends = np.array([(-1) ** n * rng.uniform(0.42, 0.58) for n in range(strokes + 1)])
        ends[0] *= rng.random() < (0.8 if is_slow else 0.35)
        times_s = np.arange(0, ends_s[-1], 1 / RATE_HZ)
        progress = np.interp(times_s, ends_s, np.arange(strokes + 1))
        whole, part = np.divmod(progress, 1)
        even = rng.uniform(0, 0.9) if stroke_s > 1 else 0
        eased = _eased(part) if rng.random() < 0.3 else (1 - np.cos(np.pi * part)) / 2
        part = even * part + (1 - even) * eased
        swing = np.interp(whole + part, np.arange(strokes + 1), ends) * rng.choice((-1, 1))
        bow = rng.uniform(-0.15, 0.5) * swing**2 + rng.gauss(0, 0.05) * np.sin(np.pi * progress)
        path = length * (np.outer(swing, heading(degrees)) + np.outer(bow, heading(degrees + 90)))
        path += np.outer(progress / strokes, [rng.gauss(0, 0.25), rng.gauss(0, 0.25)])
        turn = swing * heading(degrees)[0] * rng.uniform(0, 70)
        middle = (rng.uniform(0.3, 1.9), rng.uniform(-1.0, 0.7))
        self._get_ready(middle + path[0], gesturing_openness(rng))
        self.wait(*rng.choice(((-0.2, 0.1), (0.1, 0.7))))
        due = SLOWISH_WAVE if stroke_s > 0.85 else None
        if stroke_s > 1 and length > 1.3 and ends[0]:
            due = SLOW_WAVE
        is_slight = length < (0.85 if is_slow or abs(heading(degrees)[1]) > 0.7 else 0.5)
        self._spans.append(Span(WAVE, self.now_s + times_s, progress, is_slight, due))
        self._add(np.column_stack([path, turn]))
        self.wait(0, 0.2)

    def circle(self) -> None:
        rng = self._rng
        across = log_uniform(rng, 1.0, 4.2)
        period_s = log_uniform(rng, 0.55, 2.0) * across**0.3
        turns = rng.choice((rng.uniform(0.85, 1.25), rng.uniform(1, 3.5)))
        phase, way = rng.uniform(0, 2 * np.pi), rng.choice((-1, 1))
        share = np.linspace(0, 1, round(turns * period_s * RATE_HZ))
        ease = 0.8 / max(turns, 1) ** 2
        progress = turns * ((1 - ease) * share + ease * _eased(share))
        angle = phase + way * 2 * np.pi * progress
        angle += rng.uniform(0, 0.2) * np.sin(2 * angle + rng.uniform(0, 7))
        radius = across / 2 * (1 + rng.uniform(0, 0.2) * np.sin(0.7 * angle + rng.uniform(0, 7)))
        lean = rng.uniform(0, 180)
        path = np.outer(radius * np.cos(angle), heading(lean))
        path += np.outer(radius * np.sin(angle) * rng.uniform(0.6, 1), heading(lean + 90))
        middle = (rng.uniform(0, 1.7), rng.uniform(-0.5, 0.9))
        self._get_ready(middle + path[0], gesturing_openness(rng))
        self.wait(-0.2, 0.6)
        self._spans.append(Span(CIRCLE, self.now_s + share * turns * period_s, progress))
        self._add(path)
        self.wait(-0.1, 0.4)

    def show(self) -> None:
        """Raise a hand, at any speed and perhaps in two goes, and hold a pose or change it."""
        rng = self._rng
        place = np.array((rng.uniform(-0.9, 2), rng.uniform(-1.8, 1)))
        if rng.random() < 0.3 and self._wrist[1] > 2:
            self._go((place + self._wrist) / 2 + (0, 0.4), rng.uniform(0.3, 0.6))
            self.wait(-0.1, 0.12)
        self._get_ready(place, rng.choice((rng.random(), 1)))
        for _ in range(rng.randint(1, 3)):
            self.wait(0.2, 1.5)
            step = (rng.gauss(0, 0.2), rng.gauss(0, 0.2))
            self._stroke(step, rng.uniform(0.15, 0.5), rng.gauss(0, 20), rng.random())
        self.wait(0, 0.5)
        self._go(self._home, rng.uniform(0.35, 0.9))

    def fidget(self) -> None:
        """Talk with a hand, reach for things, or handle them."""
        rng, openness = self._rng, idle_openness(self._rng)
        reach, level = log_uniform(rng, 0.25, 1.6), rng.uniform(-0.3, 2.4)
        self._get_ready((rng.uniform(-1.2, 1.6), level), openness)
        last = np.zeros(2)
        for _ in range(rng.randint(2, 8)):
            step = np.array([rng.gauss(0, reach), rng.gauss(0, 0.8 * reach)])
            step += 0.3 * ((0.3, level) - self._wrist)
            length = math.hypot(*step)
            stroke_s = rng.uniform(0.2, 0.7) + 0.15 * length
            is_along = max(abs(step)) > 0.85 * length
            if length > 0.9 and is_along and openness > 0.2 and level < 1.7:
                stroke_s = max(stroke_s, _PEAK_SPEED * length / _SLOW)
            if step @ last < -0.7 * length * math.hypot(*last):  # or it would be a wave
                self.wait(0.2, 0.9)
            shape = min(max(openness + rng.gauss(0, 0.15), 0), 1)
            self._stroke(step, stroke_s, rng.gauss(0, 20), shape, bow=0.2)
            self.wait(*rng.choice(((-0.12, 0.1), (0.1, 0.8))))
            last = step

    def talk(self) -> None:
        """A hand meanders without a pause: it turns back often, but never evenly or in line."""
        rng = self._rng
        self._get_ready((rng.uniform(-0.9, 1.8), rng.uniform(-0.3, 1.7)), rng.random() ** 0.7)
        reach, pace_s, place = log_uniform(rng, 0.25, 1.1), log_uniform(rng, 0.3, 1), np.zeros(2)
        last = heading(rng.uniform(0, 360))
        for _ in range(rng.randint(3, 10)):
            step = np.array([rng.gauss(0, reach), rng.gauss(0, 0.8 * reach)]) - 0.8 * place
            length = math.hypot(*step)
            if step @ last < -0.9 * length * math.hypot(*last) and rng.random() < 0.7:
                step = step * 0.4 + heading(rng.uniform(0, 360)) * 0.4 * length
            stroke_s = pace_s * rng.uniform(0.6, 1.5)
            if length > 0.9 and max(abs(step)) > 0.85 * length:
                stroke_s = max(stroke_s, _PEAK_SPEED * length / (_SLOW + 0.5))
            self._stroke(step, stroke_s, rng.gauss(0, 15), bow=0.15)
            self.wait(-0.35 * stroke_s, 0.1)
            place, last = place + step, step

    def flex(self) -> None:
        """Fingers click, pinch or beckon, which moves the box and not the hand."""
        rng = self._rng
        openness = rng.random()
        self._get_ready((rng.uniform(-0.8, 1.4), rng.uniform(-0.6, 1.2)), openness)
        self.wait(0.1, 1)
        closing = rng.choice((0, -openness, 1 - openness))
        bend = [rng.gauss(0, 0.15), rng.uniform(-0.1, 0.3), rng.gauss(0, 25), closing, 0, 0]
        bend.append(0 if closing > 0 else rng.uniform(0.15, 0.45))
        for _ in range(rng.randint(1, 4)):
            for way in (1, -1):
                self._add(np.outer(_eased(np.linspace(0, 1, rng.randint(7, 20))), bend) * way)
                self.wait(0, rng.choice((0.05, 0.6)))

    def drift(self) -> None:
        """Not quite a gesture: too slow, too short, there and back only, or half a turn."""
        rng = self._rng
        self._get_ready((rng.uniform(-0.5, 1.5), rng.uniform(-0.8, 1.2)), rng.uniform(0.2, 1))
        self.wait(0, 1)
        length = rng.choice((rng.uniform(0.3, 0.85), rng.uniform(0.8, 3)))
        speed = rng.uniform(1, 7 if length < 0.85 else _SLOW)
        step = length * heading(rng.choice((0, 90, 90, 180, 270, 270)) + rng.gauss(0, 15))
        bow = rng.choice((0.05, 0.3))
        self._stroke(step, _PEAK_SPEED * length / speed, rng.gauss(0, 15), rng.random(), bow)
        if rng.random() < 0.6:
            self.wait(-0.1 if length < 1.2 else 0.7, 1.5)
            self._stroke(-step, _PEAK_SPEED * length / speed * rng.uniform(0.9, 1.4))
        self.wait(0.5, 1)

    def scratch(self) -> None:
        rng = self._rng
        self._get_ready((rng.uniform(-1.1, 0), rng.uniform(-1.4, 0.6)), rng.uniform(0, 0.6))
        times_s = np.arange(0, rng.uniform(0.6, 2.5), 1 / RATE_HZ)
        swing = np.sin(times_s * rng.uniform(8, 28)) * rng.uniform(0.03, 0.16)
        self._add(np.outer(swing, heading(rng.uniform(0, 180))))

    def stretch(self) -> None:
        """A straight arm swings out and up, as far as overhead, stays, and comes back that way."""
        rng = self._rng
        self._go(self._home, 0.8 if self._wrist[1] < 2.2 else 0.1, idle_openness(rng))
        angle = rng.uniform(0.8, 3.6) * _eased(np.linspace(0, 1, rng.randint(30, 90)))
        reach = 3 - rng.uniform(0, 1.5) * (angle / angle[-1]) ** 2
        arc = np.column_stack([reach * np.sin(angle) * rng.uniform(0.3, 1), reach * np.cos(angle)])
        self._add(arc)
        self.wait(0.1, 2)
        self._add(arc[::-1])

    def dangle(self) -> None:
        """A lowered arm swings, or sways with its body."""
        rng = self._rng
        self._go(self._home, 0.8, rng.random())
        times_s = np.arange(0, rng.uniform(1.5, 5), 1 / RATE_HZ)
        swing = np.sin(times_s * rng.uniform(2.5, 9)) * np.sin(np.pi * times_s / times_s[-1])
        swing *= log_uniform(rng, 0.2, 2.2)
        self._add(np.column_stack([swing, -rng.uniform(0.1, 0.25) * swing**2]))

    def walk(self) -> None:
        """With a swinging arm or a raised one, for a step or for many, and back."""
        rng = self._rng
        if is_raised := rng.random() < 0.55:
            self._get_ready((rng.uniform(-0.8, 1.2), rng.uniform(-0.6, 1.7)), rng.random())
            self.wait(-0.3, 1)
        else:
            self._go(self._home, 0.7)
        times_s = np.arange(0, rng.uniform(0.8, 4), 1 / RATE_HZ)
        underway = np.minimum(np.minimum(times_s, times_s[::-1]) / 0.5, 1)
        stride = 2 * np.pi * times_s * rng.uniform(0.7, 1.1)
        path = np.zeros((len(times_s), 6))
        path[:, 0] = underway * np.sin(stride) * rng.uniform(0, 0.15 if is_raised else 1.3)
        path[:, 4] = underway.cumsum() / RATE_HZ * rng.uniform(-8, 8)
        path[:, 5] = underway * np.sin(2 * stride) * rng.uniform(0.05, 0.2)
        self._add(path)
        self.wait(0, 1.5)
        self._add(path[::-1])

    def shake(self) -> None:
        """The camera is knocked or sways, while a hand is up."""
        rng = self._rng
        self._get_ready((rng.uniform(-0.8, 1.6), rng.uniform(-1, 1.2)), rng.choice((0.2, 1, 1)))
        self.wait(0.2, 1)
        times_s = np.arange(0, rng.uniform(1, 4), 1 / RATE_HZ)
        path, rate = np.zeros((len(times_s), 6)), log_uniform(rng, 4, 35)
        for axis in (4, 5):
            angle = times_s * rate * rng.choice((1, rng.uniform(0.6, 1.5))) + rng.uniform(0, 7)
            path[:, axis] = np.sin(angle) * rng.uniform(0, 3.2) / rate**0.5
        self._add(path)

    @property
    def _wrist(self) -> Floats:
        wrist: Floats = self._channels[-1, :2].copy()
        return wrist

    def _get_ready(self, place: Floats | tuple[float, float], openness: float) -> None:
        """From rest at any speed, but from one raised place to another only slowly."""
        length = math.dist(place, self._wrist)
        stroke_s = log_uniform(self._rng, 0.1, 0.7) + 0.06 * length
        if self._wrist[1] < 2:
            stroke_s = max(stroke_s, _PEAK_SPEED * length / _SLOW)
        self._go(place, stroke_s, openness)

    def _go(
        self, place: Floats | tuple[float, float], stroke_s: float, openness: float | None = None
    ) -> None:
        step = place - self._wrist
        if abs(step[0]) > max(1.1 * abs(step[1]), 0.9):  # or it would be a swipe
            stroke_s = max(stroke_s, _PEAK_SPEED * abs(step[0]) / _SLOW)
        # A hand may well go up or down in a wide arc, as the forearm swings round the elbow.
        is_swung = abs(step[1]) > 1.5 and self._rng.random() < 0.4
        outwards = math.copysign(self._rng.uniform(0.12, 0.4), -step[1]) * is_swung
        self._stroke(step, stroke_s, -self._channels[-1, 2], openness, 0.1, outwards)

    def _maybe_return(
        self, step: Floats, stroke_s: float, turn: float, openness: float | None = None
    ) -> None:
        rng = self._rng
        self.wait(*rng.choice(((-0.05, 0.25), (0.2, 1.4))))
        if rng.random() < 0.55:
            back = -step * rng.uniform(0.6, 1.1) + (0, rng.gauss(0.1, 0.25))
            self._stroke(back, stroke_s * rng.uniform(1.1, 1.9) + 0.15, -turn, openness)

    def _mark(self, label: str, stroke_s: float, length: float) -> None:
        share = np.linspace(0.12, 0.88, 20)
        is_marginal = length < 1.35 or _PEAK_SPEED * length / stroke_s < _BRISK
        self._spans.append(Span(label, self.now_s + share * stroke_s, _eased(share), is_marginal))

    def _stroke(
        self,
        step: Floats | tuple[float, float],
        stroke_s: float,
        turn: float = 0.0,
        openness: float | None = None,
        bow: float = 0.07,
        arc: float = 0.0,
    ) -> None:
        share = np.linspace(0, 1, max(round(stroke_s * RATE_HZ), 2))
        done = _eased(share ** self._rng.uniform(0.8, 1.2))
        opening = 0 if openness is None else openness - self._channels[-1, 3]
        path = np.outer(done, [*step, turn, opening])
        path[:, :2] += np.outer(np.sin(np.pi * done), [-step[1], step[0]]) * self._rng.gauss(
            arc, bow
        )
        self._add(path)

    def _add(self, path: Floats) -> None:
        """Move the first channels along a path, and leave them where it ends."""
        first, path = max(round(self.now_s * RATE_HZ), 0), path - path[0]
        channels = self._channels[first:, : path.shape[1]]
        channels[: len(path)] += path[: len(channels)]
        channels[len(path) :] += path[-1]
        self.now_s = min(self.now_s + len(path) / RATE_HZ, self._times_s[-1])
